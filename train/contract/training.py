"""The names in a training graph. BUILD.md lists each signature's inputs and outputs."""

from typing import Any

FEED = "feed"
METRICS = "metrics"
STATE = "state"
# With a trunk that learns:
TRAIN = "train"
EVALUATE = "evaluate"
# With a frozen one:
EMBED = "embed"
FIT = "fit"

# Name scopes that XLA may compile, each as one cluster.
CLUSTERS_COLLECTION = "towerline/clusters"

# The stored graph is float32 throughout. This node attribute lists those of the node's type
# attributes that become bfloat16 on hardware that is fast at it.
NARROW_ATTRIBUTE = "_bfloat16"

# Each of these names a function in the graph's library that does the node's work faster in that case.
FLOAT32_CPU_SUBSTITUTE = "_float32_cpu_substitute"
BFLOAT16_XLA_SUBSTITUTE = "_bfloat16_xla_substitute"


def retype(node: Any, dtype: Any) -> None:
    """Give `dtype` to all that the NodeDef `node` lists under NARROW_ATTRIBUTE."""
    import tensorflow.compat.v1 as tf

    for name in node.attr[NARROW_ATTRIBUTE].list.s:
        attribute = node.attr[name.decode()]
        if attribute.HasField("tensor"):
            values = tf.make_ndarray(attribute.tensor).astype(dtype.as_numpy_dtype)
            attribute.tensor.CopyFrom(tf.make_tensor_proto(values))
        elif attribute.HasField("list"):
            attribute.list.type[:] = [dtype.as_datatype_enum] * len(attribute.list.type)
        else:
            attribute.type = dtype.as_datatype_enum


def use_substitute(node: Any, attribute: str) -> None:
    """Turn the NodeDef `node` into a call of the function that it names under `attribute`, if any."""
    if attribute in node.attr:
        node.op = node.attr[attribute].s.decode()
        node.ClearField("attr")

"""The names in a training graph. BUILD.md lists each signature's inputs and outputs."""

from collections.abc import Callable
from typing import Any

from train.contract.graph_walk import node_name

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


def use_substitutes(graph_def: Any, attribute: str, applies: Callable[[Any], bool]) -> None:
    """Put the body of the function that a node names under `attribute` in that node's place.

    Not a call of it, which would cut an XLA cluster in two.
    """
    from tensorflow.python.framework.function_def_to_graph import function_def_to_graph_def

    functions = {each.signature.name: each for each in graph_def.library.function}
    for node in [node for node in graph_def.node if attribute in node.attr and applies(node)]:
        function = functions[node.attr[attribute].s.decode()]
        body, flat_names = function_def_to_graph_def(function)
        arguments = dict(zip((each.name for each in function.signature.input_arg), node.input, strict=False))
        scope, controls = f"{node.name}/substitute/", node.input[len(arguments) :]
        for part in body.node:
            if part.name not in arguments:
                inputs = [arguments.get(node_name(each)) or _within(scope, each) for each in part.input]
                part.name, part.device, part.input[:] = scope + part.name, node.device, [*inputs, *controls]
                graph_def.node.append(part)
        (result,) = function.signature.output_arg
        node.op, node.input[:] = "Identity", [scope + flat_names[function.ret[result.name]]]
        node.ClearField("attr")
        node.attr["T"].type = result.type


def _within(scope: str, source: str) -> str:
    return f"^{scope}{source[1:]}" if source.startswith("^") else scope + source

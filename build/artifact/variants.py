"""Marks in a graph the choices that the runner makes once it knows the hardware."""

from typing import Any

from graphs import substitutes
from graphs.lazy import tf
from train.contract import training


def serialize(graph: Any, with_substitutes: bool) -> Any:
    """The GraphDef of `graph`, where each op that has a faster stand-in names that function."""
    offers = {
        training.FLOAT32_CPU_SUBSTITUTE: (substitutes.for_float32_on_cpu, tf.float32),
        training.BFLOAT16_XLA_SUBSTITUTE: (substitutes.for_bfloat16_under_xla, tf.bfloat16),
    }
    functions: dict[str, bytes] = {}
    substitutes_by_op: dict[str, dict[str, bytes]] = {}
    for op in graph.get_operations() if with_substitutes else ():
        for attribute, (choose, dtype) in offers.items():
            if substitute := choose(op):
                inputs = [
                    tf.TensorSpec(each.shape, dtype if each.dtype.is_floating else each.dtype)
                    for each in op.inputs
                ]
                key = repr((substitute, inputs))
                if key not in functions:
                    functions[key] = _traced(substitute, inputs, graph)
                substitutes_by_op.setdefault(op.name, {})[attribute] = functions[key]
    graph_def = graph.as_graph_def(add_shapes=True)
    for node in graph_def.node:
        for attribute, name in substitutes_by_op.get(node.name, {}).items():
            node.attr[attribute].s = name
    return graph_def


def _traced(substitute: substitutes.Substitute, inputs: list[Any], graph: Any) -> bytes:
    """Add `substitute` to the library of `graph`, and return its name there."""
    with tf.Graph().as_default():
        function = tf.function(substitute, autograph=False).get_concrete_function(*inputs)
    function.add_to_graph(graph)
    return function.name


def store_as_float32(graph_def: Any) -> None:
    """Store as float32 what was emitted as bfloat16, and mark it, so that the runner can choose."""
    narrow = tf.bfloat16.as_datatype_enum
    for node in graph_def.node:
        names = [
            name.encode()
            for name, value in node.attr.items()
            if narrow in (value.type, value.tensor.dtype, *value.list.type)
        ]
        if names:
            node.attr[training.NARROW_ATTRIBUTE].list.s.extend(sorted(names))
            training.retype(node, tf.float32)

"""Cuts out the part of a graph that lies between some tensors."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from train.contract.graph_walk import ancestors, node_name


def cut(graph_def: Any, inputs: Mapping[str, Any], outputs: Sequence[str]) -> tuple[Any, list[str]]:
    """The part, and the names of its variables. They and the typed `inputs` become placeholders."""
    import tensorflow.compat.v1 as tf

    needed = ancestors(graph_def, outputs, fed=inputs)
    types = {node_name(tensor): dtype.as_datatype_enum for tensor, dtype in inputs.items()}
    part, variables = tf.GraphDef(versions=graph_def.versions), []
    for node in map(
        copy.copy, (each for each in graph_def.node if each.name in needed or each.name in types)
    ):
        if node.name in types:
            shape = node.attr["_output_shapes"].list.shape[0]
            attributes = {"dtype": tf.AttrValue(type=types[node.name]), "shape": tf.AttrValue(shape=shape)}
            node = tf.NodeDef(name=node.name, op="Placeholder", attr=attributes)
        elif node.op == "VarHandleOp":
            variables.append(node.name)
            attributes = {key: node.attr[key] for key in ("dtype", "shape")}
            node = tf.NodeDef(name=node.name, op="Placeholder", attr=attributes)
        elif node.op == "ReadVariableOp":
            node = tf.NodeDef(name=node.name, op="Identity", input=node.input, attr={"T": node.attr["dtype"]})
        part.node.append(node)
    # The library holds the image decoders, which are slow to copy.
    if any(value.HasField("func") for node in part.node for value in node.attr.values()):
        part.library.CopyFrom(graph_def.library)
    return part, variables


def set_values(part: Any, values: Iterable[tuple[str, Any]]) -> None:
    """Turns the placeholders of these names into constants."""
    import tensorflow.compat.v1 as tf

    nodes = {node.name: node for node in part.node}
    for name, value in values:
        nodes[name].op = "Const"
        del nodes[name].attr["shape"]
        nodes[name].attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))

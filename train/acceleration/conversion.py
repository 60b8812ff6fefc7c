"""Turns the network after the pictures into an OpenVINO model."""

import copy
import tempfile
from pathlib import Path
from typing import Any

from train.acceleration import runtime
from train.contract.graph_walk import ancestors, node_name
from train.contract.inference import PICTURES_TENSOR, stored_values


def convert_network(graph_def: Any, checkpoint: Path, output: str) -> Any:
    """From the inference graph's pictures to `output`. Raises RuntimeError if OpenVINO lacks an op."""
    import tensorflow.compat.v1 as tf

    openvino, passes = map(runtime.import_without_telemetry, ("openvino", "openvino.passes"))
    network, variables = _with_variables_as_inputs(graph_def, output, tf)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "network.pb")
        path.write_bytes(network.SerializeToString())
        model = runtime.core().read_model(path)
    # The values go in only now, which spares them three copies on the way through a file.
    inputs = {node_name(each.get_friendly_name()): each for each in model.get_parameters()}
    for name, value in stored_values(checkpoint, [name for name in variables if name in inputs]):
        inputs.pop(name).output(0).replace(openvino.opset13.constant(value).output(0))
    model = openvino.Model(model.get_results(), list(inputs.values()), "network")
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(model)
    return model


def _with_variables_as_inputs(graph_def: Any, output: str, tf: Any) -> tuple[Any, list[str]]:
    needed, pictures = ancestors(graph_def, [output], fed=[PICTURES_TENSOR]), node_name(PICTURES_TENSOR)
    network, variables = tf.GraphDef(versions=graph_def.versions), []
    for node in map(
        copy.copy, (each for each in graph_def.node if each.name in needed or each.name == pictures)
    ):
        if node.name == pictures:
            (shape,) = node.attr["_output_shapes"].list.shape
            attributes = {"dtype": node.attr["T"], "shape": tf.AttrValue(shape=shape)}
            node = tf.NodeDef(name=node.name, op="Placeholder", attr=attributes)
        elif node.op == "VarHandleOp":
            variables.append(node.name)
            attributes = {key: node.attr[key] for key in ("dtype", "shape")}
            node = tf.NodeDef(name=node.name, op="Placeholder", attr=attributes)
        elif node.op == "ReadVariableOp":
            node = tf.NodeDef(name=node.name, op="Identity", input=node.input, attr={"T": node.attr["dtype"]})
        network.node.append(node)
    # Otherwise the library holds only the image decoders, which are slow to copy.
    if any(value.HasField("func") for node in network.node for value in node.attr.values()):
        network.library.CopyFrom(graph_def.library)
    return network, variables

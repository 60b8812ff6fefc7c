"""Turns the network after the pictures into an OpenVINO model."""

import tempfile
from pathlib import Path
from typing import Any

from train.acceleration import runtime
from train.acceleration.cutting import cut
from train.contract.graph_walk import node_name
from train.contract.inference import PICTURES_TENSOR, stored_values


def convert_network(graph_def: Any, checkpoint: Path, output: str) -> Any:
    """From the inference graph's pictures to `output`. Raises RuntimeError if OpenVINO lacks an op."""
    import tensorflow.compat.v1 as tf

    openvino, passes = map(runtime.import_without_telemetry, ("openvino", "openvino.passes"))
    network, variables = cut(graph_def, {PICTURES_TENSOR: tf.uint8}, [output])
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

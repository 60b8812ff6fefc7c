"""Turns the network between the pictures and the logits into an OpenVINO model."""

import io
import logging
import tempfile
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf

from serve import accelerator
from serve.graph_walk import node_name
from serve.server.tensors import Array
from train.contract.inference import LOGITS_TENSOR, PICTURES_TENSOR


def convert_network(session: Any) -> Any:
    """A model of one picture, with the session's weights. Raises RuntimeError if OpenVINO lacks an op."""
    graph_def = session.graph.as_graph_def()
    (pictures,) = (node for node in graph_def.node if node.name == node_name(PICTURES_TENSOR))
    shape = [1, *session.graph.get_tensor_by_name(PICTURES_TENSOR).shape[1:]]
    with tf.Graph().as_default():
        pictures.CopyFrom(tf.placeholder(tf.uint8, shape, pictures.name).op.node_def)
    outputs = [node_name(LOGITS_TENSOR)]
    network = tf.graph_util.extract_sub_graph(graph_def, outputs)
    for node in network.node:
        node.attr.pop("_output_shapes", None)  # they would bring the open batch size back
    if not any(value.HasField("func") for node in network.node for value in node.attr.values()):
        network.ClearField("library")  # it holds only the image decoders then, which are slow to copy
    frozen = tf.graph_util.convert_variables_to_constants(session, network, outputs)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "network.pb")
        path.write_bytes(frozen.SerializeToString())
        return accelerator.core().read_model(path)


def quantize(model: Any, pictures: Iterable[Array]) -> Any:
    """`model` in int8, with ranges from `pictures`."""
    batches = [picture[None] for picture in pictures]
    with redirect_stdout(io.StringIO()):  # NNCF draws bars whether or not there is a terminal
        nncf = accelerator.import_without_telemetry("nncf")
        nncf.set_log_level(logging.ERROR)
        # The head is a sliver of the work, but in int8 it causes most of the error in the logits.
        head = nncf.IgnoredScope(names=_after_last_convolution(model), validate=False)
        return nncf.quantize(model, nncf.Dataset(batches), subset_size=len(batches), ignored_scope=head)


def _after_last_convolution(model: Any) -> list[str]:
    ops = model.get_ordered_ops()
    convolutions = [index for index, op in enumerate(ops) if op.get_type_name().endswith("Convolution")]
    return [op.get_friendly_name() for op in ops[max(convolutions, default=len(ops)) + 1 :]]


def save_network(model: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    accelerator.import_without_telemetry("openvino").save_model(model, path, compress_to_fp16=False)

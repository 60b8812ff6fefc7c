"""Writes the standard SavedModel and its warm-up records."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image
from tensorflow.core.framework.variable_pb2 import VariableDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from serve.runtime.arrays import Array
from serve.server.protocol.tensors import fill_proto
from serve.versions import GRAPH_FILE, WARMUP_FILE
from train.contract import inference
from train.contract.graph_walk import ancestors, node_name


def write_saved_model(session: Any, signatures: dict[str, Any], folder: Path) -> None:
    with session.graph.as_default():
        # A layer that leads nowhere has variables too, which no server should have to load.
        outputs = [tensor.name for signature in signatures.values() for tensor in signature.outputs.values()]
        needed = ancestors(session.graph.as_graph_def(), outputs)
        variables = tf.get_collection_ref(tf.GraphKeys.GLOBAL_VARIABLES)
        variables[:] = [variable for variable in variables if variable.op.name in needed]
        builder = tf.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            [tf.saved_model.SERVING],
            signatures,
            clear_devices=True,
            strip_default_attrs=True,
            saver=tf.train.Saver(name="export"),  # the graph's own leaves out the temperature
        )
        builder.save()
    saved = read_saved_model(folder)
    _trim(saved.meta_graphs[0])
    (folder / GRAPH_FILE).write_bytes(saved.SerializeToString(deterministic=True))


def read_saved_model(folder: Path) -> Any:
    return SavedModel.FromString((folder / GRAPH_FILE).read_bytes())


def _trim(meta_graph: Any) -> None:
    """Keep what answers or restores. The random initial values, which no server runs, become zeros."""
    graph, saver = meta_graph.graph_def, meta_graph.saver_def
    nodes = {node.name: node for node in graph.node}
    roots = [saver.restore_op_name, saver.save_tensor_name]
    for signature in meta_graph.signature_def.values():
        roots += [tensor.name for tensor in (*signature.inputs.values(), *signature.outputs.values())]
    for key in set(meta_graph.collection_def) - {tf.GraphKeys.GLOBAL_VARIABLES}:
        del meta_graph.collection_def[key]
    variables = meta_graph.collection_def[tf.GraphKeys.GLOBAL_VARIABLES].bytes_list.value
    for index, variable in enumerate(map(VariableDef.FromString, list(variables))):
        declared = nodes[node_name(variable.variable_name)]
        zeros = graph.node.add(name=f"{declared.name}/zeros_until_restored", op="Const")
        zeros.attr["dtype"].type = zeros.attr["value"].tensor.dtype = declared.attr["dtype"].type
        zeros.attr["value"].tensor.tensor_shape.CopyFrom(declared.attr["shape"].shape)
        nodes[node_name(variable.initializer_name)].input[1] = zeros.name
        variable.initial_value_name = f"{zeros.name}:0"
        variables[index] = variable.SerializeToString()
        roots += [variable.initializer_name, variable.snapshot_name]
    needed = ancestors(graph, roots)
    for index in reversed(range(len(graph.node))):
        if graph.node[index].name not in needed:
            del graph.node[index]


def write_warmup(signatures: dict[str, Any], name: str, folder: Path) -> None:
    """A record for each signature, since each is compiled when it is first used."""
    (folder / WARMUP_FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as records:
        for key, signature in signatures.items():
            entry = PredictionLog()
            ((input_name, declared),) = signature.inputs.items()
            if key == inference.EXAMPLES:
                request = entry.classify_log.request
                request.input.example_list.examples.add().ParseFromString(sample_input(key, 1)[0])
            else:
                request = entry.predict_log.request
                fill_proto(request.inputs[input_name], sample_input(key, 1), declared.dtype)
            request.model_spec.name, request.model_spec.signature_name = name, key
            records.write(entry.SerializeToString())


def drawn_pictures(count: int, size: tuple[int, int]) -> Array:
    """An export holds none of the user's own."""
    blotches = np.random.default_rng(0).integers(256, size=(count, 6, 8, 3), dtype=np.uint8)
    return np.stack([np.asarray(Image.fromarray(pixels).resize(size)) for pixels in blotches])


def sample_input(signature: str, rows: int) -> Array:
    """Drawn pictures, in the form that `signature` takes."""
    pictures = drawn_pictures(rows, (128, 96))
    if signature == inference.PIXELS:
        return pictures
    files = [_jpeg(Image.fromarray(picture)) for picture in pictures]
    return np.array(
        list(map(inference.example_of, files)) if signature == inference.EXAMPLES else files, object
    )


def _jpeg(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG")
    return file.getvalue()

"""Brings a SavedModel's graph and variables into a session."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.saved_model.loader_impl import SavedModelLoader

from serve.runtime.errors import IncompleteModelError
from serve.versions import CHECKPOINT, GRAPH_FILE
from train.acceleration.cutting import cut, set_values
from train.contract.inference import PICTURES_TENSOR, stored_values
from train.host.checkpoint_paths import restorable

_VARIABLE_OPS = {"Variable", "VariableV2", "VarHandleOp"}


def read_meta_graph(folder: Path, tags: Sequence[str]) -> tuple[Any, Any]:
    """The SavedModel's loader, and its MetaGraphDef with those `tags`."""
    if not tf.saved_model.contains_saved_model(str(folder)):
        raise IncompleteModelError(f"it has no {GRAPH_FILE}")
    loader = SavedModelLoader(str(folder))
    if not any(set(graph.meta_info_def.tags) == set(tags) for graph in loader.saved_model.meta_graphs):
        raise IncompleteModelError(f"it has no MetaGraph tagged {','.join(tags)}")
    meta_graph = loader.get_meta_graph_def_from_tags(tags)
    if not _has_checkpoint(folder) and any(node.op in _VARIABLE_OPS for node in meta_graph.graph_def.node):
        raise IncompleteModelError(f"it has no {CHECKPOINT}.index")
    return loader, meta_graph


def restore(session: Any, folder: Path, loader: Any, tags: Sequence[str]) -> None:
    with session.graph.as_default():
        saver, _ = loader.load_graph(session.graph, tags)
        if saver and _has_checkpoint(folder):
            with restorable(folder / CHECKPOINT) as checkpoint:
                saver.restore(session, str(checkpoint))
        loader.run_init_ops(session, tags)


def restore_around_network(session: Any, folder: Path, meta_graph: Any, signature: Any, output: str) -> None:
    """Only what an export's `signature` does before the pictures, and after the network's `output`."""
    inputs = {each.name: tf.as_dtype(each.dtype) for each in signature.inputs.values()} | {output: tf.float32}
    outputs = [PICTURES_TENSOR, *(each.name for each in signature.outputs.values())]
    part, variables = cut(meta_graph.graph_def, inputs, outputs)
    set_values(part, stored_values(folder / CHECKPOINT, variables))
    with session.graph.as_default():
        tf.import_graph_def(part, name="")


def _has_checkpoint(folder: Path) -> bool:
    return (folder / f"{CHECKPOINT}.index").is_file()

"""Checksums of what shapes a vector. They come from the ops and values themselves, so none is forgotten."""

import copy
import hashlib
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from train.contract import inference, training
from train.contract.artifact import Artifact
from train.contract.graph_walk import ancestors, node_name


def trunk_digest(artifact: Artifact, checkpoint: Path) -> str:
    """Of the decoders, the view, the trunk's ops and its weights; not of the classes or the batch."""
    graph_def = artifact.inference_graph.graph_def
    (encoded,) = artifact.inference_graph.signature_def[inference.DEFAULT].inputs.values()
    trunk = ancestors(graph_def, [inference.VECTORS_TENSOR], fed=[encoded.name])
    digest = hashlib.sha256(graph_digest(graph_def, trunk).encode())
    # Training has a decoder of its own, which crops to boxes.
    probe = artifact.training_graph.signature_def[training.FEED].outputs["probe"].name
    digest.update(graph_digest(artifact.training_graph.graph_def, [node_name(probe)], wiring=False).encode())
    variables = [node.name for node in graph_def.node if node.op == "VarHandleOp" and node.name in trunk]
    for _, value in inference.stored_values(checkpoint, variables):
        digest.update(value)
    return digest.hexdigest()


def graph_digest(graph_def: Any, names: Collection[str], wiring: bool = True) -> str:
    """Of the nodes `names` and the functions that they call, whose own names differ from build to build."""
    functions = {function.signature.name: function for function in graph_def.library.function}

    @cache
    def of_function(name: str) -> str:
        return of_nodes(functions[name].node_def) + repr(sorted(functions[name].ret.items()))

    def of_nodes(nodes: Iterable[Any]) -> str:
        digest = hashlib.sha256()
        for node in sorted(map(copy.copy, nodes), key=lambda node: node.name):
            node.attr.pop("_output_shapes", None)
            node.ClearField("experimental_debug_info")
            for value in node.attr.values():
                for call in [value.func] if value.HasField("func") else value.list.func:
                    call.name = of_function(call.name)
            digest.update(node.SerializeToString(deterministic=True))
        return digest.hexdigest()

    chosen = [node for node in graph_def.node if node.name in names]
    return of_nodes(chosen if wiring else (type(node)(op=node.op, attr=node.attr) for node in chosen))

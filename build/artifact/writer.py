"""Writes a compiled graph, its manifest and its initial checkpoint."""

import hashlib
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from build.artifact.compiler import Compiled
from build.datasets import Auto
from graphs.lazy import tf
from graphs.metrics import StandardMetric
from train.contract import training
from train.contract.artifact import MANIFEST_COLLECTION, checkpoint_digest
from train.contract.manifest import FORMAT_VERSION, Manifest, PixelScaling
from train.contract.settings import RUN_SETTINGS
from train.host.commands import UserError
from train.host.scratch import scratch_folder

# A run can go on under a graph that differs in these: they change how it runs, not what it computes.
_RUN_TIME = {field.name for kind in RUN_SETTINGS.values() for field in fields(kind)} - {"epochs"}
_OUTSIDE_IDENTITY = _RUN_TIME | {
    "MODEL.trunk",  # its two kinds have different settings anyway, and version 1 did not record it
    "SPEED",
    "plugins",
    # How the data is found and read: the data's fingerprint has what came of it.
    *(
        f"DATASET.{key}"
        for key in ("root", *(field.name for field in fields(Auto) if field.name != "first_label"))
    ),
    "MODEL.class_frequencies",  # the offsets have what came of it
    "MODEL.pretrained",
}


def write_artifact(compiled: Compiled, path: Path, arguments: Sequence[str]) -> Manifest:
    """Write the initial checkpoint and then the graph, each by rename."""
    with scratch_folder(path.parent, ".build-") as scratch:
        draft = scratch / path.name
        _write_initial_checkpoint(compiled, draft.with_suffix(""))
        checksum = checkpoint_digest(draft.with_suffix(""))
        manifest = Manifest(
            FORMAT_VERSION,
            compiled.config.resolved,
            list(arguments),
            compiled.dataset,
            PixelScaling(*compiled.architecture.scaling),
            compiled.layers,
            compiled.topology.towers,
            compiled.topology.workers,
            compiled.topology.rows_per_worker(compiled.config.data.batch_size),
            checksum,
            _identity(compiled),
            compiled.fit,
            [str(each) for each in compiled.config.settings.METRIC if isinstance(each, StandardMetric)],
            compiled.offsets,
        )
        collection = compiled.meta_graph.collection_def[MANIFEST_COLLECTION]
        collection.bytes_list.value[:] = [msgspec.json.encode(manifest)]
        draft.write_bytes(compiled.meta_graph.SerializeToString(deterministic=True))
        for file in sorted(scratch.iterdir(), key=lambda file: file == draft):
            file.replace(path.parent / file.name)
    return manifest


def _write_initial_checkpoint(compiled: Compiled, prefix: Path) -> None:
    graph, meta_graph, weights = compiled.graph, compiled.meta_graph, compiled.weights
    # Fed in place of the random start, the pretrained values never become part of the graph.
    loaded = {
        each.initializer.inputs[1]: compiled.loaded[each.op.name]
        for each in weights
        if each.op.name in compiled.loaded
    }
    options = tf.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
    options.graph_options.place_pruned_graph = True
    options.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Session(graph=graph, config=options) as session:
        session.run([each.initializer for each in [*weights, tf.train.get_global_step(graph)]], loaded)
        session.run(meta_graph.signature_def[training.STATE].outputs["reset_optimizer"].name)
        saver = meta_graph.saver_def
        try:
            session.run(saver.save_tensor_name, {saver.filename_tensor_name: str(prefix)})
        except tf.errors.ResourceExhaustedError:
            raise UserError(f"{prefix.parent.parent}: no space is left on the disk") from None


def _identity(compiled: Compiled) -> dict[str, str]:
    # Not the initial checkpoint, whose computed values may round otherwise on another machine.
    start = hashlib.sha256(
        msgspec.json.encode([compiled.layers, PixelScaling(*compiled.architecture.scaling)])
    )
    for values in compiled.loaded.values():
        start.update(values)
    return {
        "data set": compiled.dataset.fingerprint[:12],
        **_flattened(compiled.config.resolved),
        **({"MODEL.class_frequencies": "equal"} if compiled.offsets else {}),
        "the network's initial state": start.hexdigest()[:12],
    }


def _flattened(section: dict[str, Any], prefix: str = "") -> dict[str, str]:
    settings: dict[str, str] = {}
    for key, value in section.items():
        if prefix + key in _OUTSIDE_IDENTITY:
            continue
        if isinstance(value, dict):
            settings |= _flattened(value, f"{prefix}{key}.")
        else:
            settings[prefix + key] = msgspec.json.encode(value, order="sorted").decode()
    return settings

"""Emits the training and inference graphs for a configuration, and writes them as one artifact."""

import hashlib
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec

from build import signatures
from build.config import Config
from build.layers import check_frozen_before, pretrained_values, summarize_layers
from build.weights import Pretrained
from graphs.classifier import Classifier
from graphs.inference import inference_graph
from graphs.lazy import tf
from graphs.parameters import Parameters
from graphs.towers import Method
from graphs.training import HOME, Layout, TrainingGraph, training_graph
from train.contract import training
from train.contract.artifact import INFERENCE_COLLECTION, MANIFEST_COLLECTION
from train.contract.commands import UserError
from train.contract.manifest import FORMAT_VERSION, Dataset, LayerSummary, Manifest, PixelScaling
from train.contract.settings import RunSettings

_FROM_SCRATCH = PixelScaling("RGB", (127.5, 127.5, 127.5), (64.0, 64.0, 64.0))

# A run can go on under a graph that differs in these: they change how it runs, not what it computes.
_OUTSIDE_IDENTITY = {field.name for field in fields(RunSettings)} - {"epochs"} | {
    "SPEED",
    "plugins",
    "DATASET.root",
    "MODEL.pretrained",
}


@dataclass(frozen=True)
class Compiled:
    config: Config
    dataset: Dataset
    layout: Layout
    scaling: PixelScaling
    graph: TrainingGraph
    layers: list[LayerSummary]
    loaded: dict[str, Any]  # pretrained values, by variable name
    meta_graph: Any


def compile_graph(
    config: Config, dataset: Dataset, pretrained: Pretrained | None, layout: Layout
) -> Compiled:
    settings = config.settings
    model, pipeline = settings.MODEL, settings.PIPELINE
    scaling = model.scaling or (pretrained.scaling if pretrained else _FROM_SCRATCH)
    classifier = Classifier(
        model.backbone, model.head, dataset.classes, scaling, pipeline.size, pipeline.valid.transform
    )
    batch_size = config.data.batch_size
    method = Method(
        pipeline.train.transform, model.loss, settings.OPTIMIZER, batch_size, settings.seed, settings.SPEED
    )
    steps = settings.epochs * math.ceil(len(dataset.splits["train"]) / batch_size)
    parameters = Parameters(
        seed=settings.seed, pretrained=bool(pretrained), frozen_before=model.frozen_before, device=HOME
    )
    with tf.Graph().as_default():
        try:
            graph = training_graph(classifier, method, parameters, layout, steps)
            inference = _inference_meta_graph(classifier)
        except ValueError as error:
            raise UserError(f"the graph cannot be built: {error}") from None
        layers = summarize_layers(graph.towers[0])
        check_frozen_before(model.frozen_before, layers)
        named = signatures.training_signatures(graph)
        named[training.METRICS] = signatures.metrics_signature(settings.METRIC, len(dataset.classes))
        named[training.STATE] = signatures.state_signature(
            graph, parameters.variables("frozen", "pretrained", "new")
        )
        tf.add_to_collection(tf.GraphKeys.TRAIN_OP, graph.update.step)
        tf.add_to_collection(INFERENCE_COLLECTION, inference.SerializeToString(deterministic=True))
        for scope in [*(tower.scope for tower in graph.towers), graph.update.scope]:
            tf.add_to_collection(training.CLUSTERS_COLLECTION, scope)
        meta_graph = _export(tf.train.Saver(), named)
    _widen(meta_graph.graph_def)
    loaded = pretrained_values(parameters.variables("frozen", "pretrained"), pretrained) if pretrained else {}
    return Compiled(config, dataset, layout, scaling, graph, layers, loaded, meta_graph)


def write_artifact(compiled: Compiled, path: Path, arguments: Sequence[str]) -> None:
    """Write the initial checkpoint and then the graph, each by rename."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".build-") as scratch:
        draft = Path(scratch) / path.name
        _write_initial_checkpoint(compiled, draft.with_suffix(""))
        checksum = hashlib.sha256(draft.with_suffix(".index").read_bytes()).hexdigest()
        manifest = Manifest(
            FORMAT_VERSION,
            compiled.config.resolved,
            list(arguments),
            compiled.dataset,
            compiled.scaling,
            compiled.layers,
            compiled.layout.towers,
            compiled.layout.workers,
            compiled.layout.rows_per_worker(compiled.config.data.batch_size),
            checksum,
            identity={
                "data set": compiled.dataset.fingerprint[:12],
                "initial weights": checksum[:12],
                **_flattened(compiled.config.resolved),
            },
        )
        collection = compiled.meta_graph.collection_def[MANIFEST_COLLECTION]
        collection.bytes_list.value[:] = [msgspec.json.encode(manifest)]
        draft.write_bytes(compiled.meta_graph.SerializeToString(deterministic=True))
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file == draft):
            file.replace(path.parent / file.name)


def _inference_meta_graph(classifier: Classifier) -> Any:
    with tf.Graph().as_default():
        graph = inference_graph(classifier)
        return _export(tf.train.Saver(graph.weights), signatures.inference_signatures(graph))


def _export(saver: Any, named: dict[str, Any]) -> Any:
    meta_graph = tf.train.export_meta_graph(saver_def=saver.saver_def)
    for name, signature in named.items():
        meta_graph.signature_def[name].CopyFrom(signature)
    return meta_graph


def _widen(graph_def: Any) -> None:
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


def _write_initial_checkpoint(compiled: Compiled, prefix: Path) -> None:
    graph, meta_graph = compiled.graph.feed.graph, compiled.meta_graph
    weights = compiled.graph.towers[0].net.parameters.variables("frozen", "pretrained", "new")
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


def _flattened(section: dict[str, Any], prefix: str = "") -> dict[str, str]:
    settings = {}
    for key, value in section.items():
        if prefix + key in _OUTSIDE_IDENTITY:
            continue
        if isinstance(value, dict):
            settings |= _flattened(value, f"{prefix}{key}.")
        else:
            settings[prefix + key] = msgspec.json.encode(value, order="sorted").decode()
    return settings

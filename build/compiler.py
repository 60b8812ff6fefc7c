"""Emits the training and inference graphs for a configuration."""

import math
from dataclasses import dataclass
from typing import Any

from build import signatures
from build.config import Config
from build.layers import check_frozen_before, pretrained_values, summarize_layers
from build.marks import serialize, widen
from build.weights import Pretrained
from graphs.classifier import Classifier
from graphs.inference import inference_graph
from graphs.lazy import tf
from graphs.parameters import Parameters
from graphs.training.learning import HOME, Layout, TrainingGraph, training_graph
from graphs.training.towers import Method
from train.contract import training
from train.contract.artifact import INFERENCE_COLLECTION
from train.contract.commands import UserError
from train.contract.manifest import Dataset, LayerSummary, PixelScaling

_FROM_SCRATCH = PixelScaling("RGB", (127.5, 127.5, 127.5), (64.0, 64.0, 64.0))


@dataclass(frozen=True)
class Compiled:
    config: Config
    dataset: Dataset
    layout: Layout
    scaling: PixelScaling
    classifier: Classifier
    method: Method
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
        meta_graph = _export(tf.train.Saver(), named, settings.SPEED.substitutes)
    widen(meta_graph.graph_def)
    loaded = pretrained_values(parameters.variables("frozen", "pretrained"), pretrained) if pretrained else {}
    return Compiled(config, dataset, layout, scaling, classifier, method, graph, layers, loaded, meta_graph)


def _inference_meta_graph(classifier: Classifier) -> Any:
    with tf.Graph().as_default():
        graph = inference_graph(classifier)
        return _export(tf.train.Saver(graph.weights), signatures.inference_signatures(graph))


def _export(saver: Any, named: dict[str, Any], with_substitutes: bool = False) -> Any:
    graph_def = serialize(tf.get_default_graph(), with_substitutes)
    meta_graph = tf.train.export_meta_graph(graph_def=graph_def, saver_def=saver.saver_def)
    for name, signature in named.items():
        meta_graph.signature_def[name].CopyFrom(signature)
    return meta_graph

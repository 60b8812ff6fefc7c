"""Emits the training and inference graphs for a configuration."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from build.artifact import signatures
from build.artifact.anchor import has_text_tower, read_class_names
from build.artifact.architecture import architecture_of, class_offsets, task_of
from build.artifact.layers import (
    check_frozen_before,
    check_nothing_is_left,
    pretrained_values,
    summarize_layers,
)
from build.artifact.saving import saver_with
from build.artifact.variants import serialize, store_as_float32
from build.config.resolving import Config
from build.config.schema import FrozenSchema, LearningSchema
from build.weights import Pretrained
from graphs.architecture import LOGITS_LAYER, Architecture
from graphs.inference import inference_graph
from graphs.lazy import Variable, tf
from graphs.network import Network
from graphs.parameters import Parameters
from graphs.training.frozen import frozen_graph
from graphs.training.learning import learning_graph
from graphs.training.spread import HOME, Spread, Topology
from graphs.training.towers import LearningPlan
from graphs.weight_sets import weight_sets
from train.contract import training
from train.contract.artifact import INFERENCE_COLLECTION
from train.contract.expectations import Expectations
from train.contract.manifest import Dataset, FitPlan, LayerSummary, PixelScaling
from train.host.commands import UserError


@dataclass(frozen=True)
class Compiled:
    config: Config
    dataset: Dataset
    topology: Topology
    architecture: Architecture
    offsets: list[float]
    plan: LearningPlan | None  # how a trunk learns
    fit: FitPlan | None  # or how the head of a frozen one is fitted
    picture_shape: Any  # of what one tower's network takes in training
    layers: list[LayerSummary]
    graph: Any
    weights: list[Variable]
    loaded: dict[str, Any]  # pretrained values, by path
    meta_graph: Any


class _Emitted(NamedTuple):
    """What the rest of the build needs of either kind of training graph."""

    net: Network  # the first tower's
    reached: Collection[str]  # the paths of the parameters that training changes
    signatures: dict[str, Any]
    clusters: list[str]
    plan: LearningPlan | None = None
    fit: FitPlan | None = None


def compile_graph(
    config: Config, dataset: Dataset, pretrained: Pretrained | None, topology: Topology
) -> Compiled:
    settings, parameters = config.settings, new_parameters(config, HOME)
    if not dataset.has_labels and not (
        isinstance(settings, FrozenSchema) and has_text_tower(pretrained) and any(settings.FIT.anchor_weights)
    ):
        raise UserError(
            "photos without labels need a frozen trunk with a text tower; use the default, siglip2"
        )
    offsets = class_offsets(dataset, settings.MODEL.class_frequencies)
    architecture = architecture_of(settings, task_of(dataset, offsets), pretrained)
    with tf.Graph().as_default() as graph:
        try:
            spread = Spread(topology, config.data.batch_size, architecture.size)
            if isinstance(settings, FrozenSchema):
                emitted = _emit_frozen(settings, architecture, parameters, spread, pretrained)
            else:
                batch_size = config.data.batch_size
                steps = settings.epochs * math.ceil(len(dataset.splits["train"]) / batch_size)
                emitted = _emit_learning(settings, architecture, parameters, spread, batch_size, steps)
            inference = _inference_meta_graph(architecture)
        except ValueError as error:
            raise UserError(f"the graph cannot be built: {error}") from None
        named = emitted.signatures | {
            training.FEED: signatures.feed_signature(spread),
            training.METRICS: signatures.metrics_signature(settings.METRIC, architecture.task),
            training.STATE: signatures.state_signature(spread, parameters.variables()),
        }
        tf.add_to_collection(INFERENCE_COLLECTION, inference.SerializeToString(deterministic=True))
        for scope in emitted.clusters:
            tf.add_to_collection(training.CLUSTERS_COLLECTION, scope)
        saver = saver_with(Expectations.of(dataset, PixelScaling(*architecture.scaling), config.resolved))
        meta_graph = _export(saver, named, settings.SPEED.substitutes)
    store_as_float32(meta_graph.graph_def)
    layers = summarize_layers(emitted.net, emitted.reached)
    check_frozen_before(_cut(config), layers)
    loaded = pretrained_values(parameters.having("frozen", "pretrained"), pretrained) if pretrained else {}
    if pretrained and pretrained.weight_set and pretrained.weight_set in weight_sets(architecture.backbone):
        check_nothing_is_left(layers, pretrained, pretrained.weight_set.spare)
    return Compiled(
        config,
        dataset,
        topology,
        architecture,
        offsets,
        emitted.plan,
        emitted.fit,
        emitted.net.get_output("data").shape,
        layers,
        graph,
        parameters.variables(),
        loaded,
        meta_graph,
    )


def new_parameters(config: Config, device: str = "") -> Parameters:
    pretrained = config.weights_source is not None
    return Parameters(
        seed=config.settings.seed, pretrained=pretrained, frozen_before=_cut(config), device=device
    )


def _cut(config: Config) -> str | None:
    settings = config.settings
    return LOGITS_LAYER if isinstance(settings, FrozenSchema) else settings.MODEL.frozen_before


def _emit_learning(
    settings: LearningSchema,
    architecture: Architecture,
    parameters: Parameters,
    spread: Spread,
    batch_size: int,
    steps: int,
) -> _Emitted:
    augmentation, loss = settings.PIPELINE.train.transform, settings.MODEL.loss
    plan = LearningPlan(augmentation, loss, settings.OPTIMIZER, batch_size, settings.seed, settings.SPEED)
    graph = learning_graph(architecture, plan, parameters, spread, steps)
    tf.add_to_collection(tf.GraphKeys.TRAIN_OP, graph.update.step)
    clusters = [*(tower.scope for tower in graph.towers), graph.update.scope]
    first = graph.towers[0]
    return _Emitted(first.net, first.gradients, signatures.learning_signatures(graph), clusters, plan=plan)


def _emit_frozen(
    settings: FrozenSchema,
    architecture: Architecture,
    parameters: Parameters,
    spread: Spread,
    pretrained: Pretrained | None,
) -> _Emitted:
    anchor = read_class_names(architecture.task.classes, pretrained, settings) if pretrained else None
    graph = frozen_graph(architecture, settings.SPEED, parameters, spread, anchor)
    new = parameters.having("new")
    if stray := next((each.layer for each in new if each.layer != LOGITS_LAYER), None):
        raise ValueError(f"{stray} is a new layer, and would stay as it starts; use -o MODEL.trunk=learning")
    net, clusters = graph.towers[0].forward.net, [tower.scope for tower in graph.towers]
    reached = [each.path for each in new]
    return _Emitted(net, reached, signatures.frozen_signatures(graph), clusters, fit=settings.FIT)


def _inference_meta_graph(architecture: Architecture) -> Any:
    with tf.Graph().as_default():
        graph = inference_graph(architecture)
        return _export(tf.train.Saver(graph.weights), signatures.inference_signatures(graph))


def _export(saver: Any, named: dict[str, Any], with_substitutes: bool = False) -> Any:
    graph_def = serialize(tf.get_default_graph(), with_substitutes)
    meta_graph = tf.train.export_meta_graph(graph_def=graph_def, saver_def=saver.saver_def)
    for name, signature in named.items():
        meta_graph.signature_def[name].CopyFrom(signature)
    return meta_graph

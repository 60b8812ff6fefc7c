"""Gives the emitted tensors and ops the names under which the runner and the exporter know them."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphs.inference import InferenceGraph
from graphs.lazy import Variable, tf
from graphs.metrics import Metric, StandardMetric
from graphs.tasks import Task
from graphs.training.frozen import FrozenGraph
from graphs.training.learning import LearningGraph
from graphs.training.spread import HOST, Spread
from train.contract import inference, training

_PREDICT = "tensorflow/serving/predict"
_CLASSIFY = "tensorflow/serving/classify"


def feed_signature(spread: Spread) -> Any:
    queue = spread.queue
    outputs = {"feed": spread.feed, "read": queue.read, "close": queue.close, "probe": queue.probe}
    return _signature(queue.examples._asdict(), outputs)


def frozen_signatures(graph: FrozenGraph) -> dict[str, Any]:
    outputs = dict(vars(graph.fit))
    inputs = {name: outputs.pop(name) for name in ("inputs", "labels", "head")}
    return {
        training.EMBED: _signature(
            {"stop_vote": graph.stop_vote},
            {"vectors": graph.vectors, "stop_votes": graph.stop_votes, "pictures": graph.pictures},
        ),
        training.FIT: _signature(inputs, outputs),
    }


def learning_signatures(graph: LearningGraph) -> dict[str, Any]:
    update = graph.update
    return {
        training.TRAIN: _signature(
            {
                "total_steps": update.total_steps,
                "learning_rate": update.pretrained.peak_rate,
                "new_learning_rate": update.new.peak_rate,
                "stop_vote": graph.stop_vote,
            },
            {
                "step": update.step,
                "train_pretrained": update.pretrained.train,
                "train_new": update.new.train,
                "totals": graph.totals,
                "pretrained_rate": update.pretrained.rate,
                "new_rate": update.new.rate,
                "augmented": graph.augmented,
            },
        ),
        training.EVALUATE: _signature({}, {"logits": graph.logits, "vectors": graph.vectors}),
    }


def metrics_signature(metrics: Sequence[Metric], task: Task) -> Any:
    with tf.device(HOST), tf.name_scope("metrics"):
        logits = tf.placeholder(tf.float32, [None, len(task.classes)], "logits")
        labels = tf.placeholder(tf.int32, [None], "labels")
        own = [metric for metric in metrics if not isinstance(metric, StandardMetric)]
        emitted = [metric(logits, task.truth(labels)) for metric in own]
        values = {name: value for each in emitted for name, value in each.items()}
    return _signature({"logits": logits, "labels": labels}, values)


def state_signature(spread: Spread, weights: list[Variable]) -> Any:
    is_chief, copy_from_chief = spread.copy_from_chief()
    global_step = tf.train.get_global_step()
    fixed = {variable.name for variable in [*weights, global_step]}
    slots = [variable for variable in tf.global_variables() if variable.name not in fixed]
    with tf.name_scope("state"):
        weights_saver = tf.train.Saver(weights, name="load_weights").saver_def
        finite = tf.reduce_all([tf.reduce_all(tf.is_finite(variable)) for variable in weights])
        step = tf.placeholder(tf.int64, [], "step")
        element = tf.get_default_graph().as_graph_element
        return _signature(
            {
                "checkpoint": element(weights_saver.filename_tensor_name),
                "step": step,
                "is_chief": is_chief,
            },
            {
                "global_step": global_step.read_value(),
                "set_step": global_step.assign(step, read_value=False),
                "finite": finite,
                "load_weights": element(weights_saver.restore_op_name),
                "reset_optimizer": tf.variables_initializer(slots, "reset_optimizer"),
                "copy_from_chief": copy_from_chief,
            },
        )


def inference_signatures(graph: InferenceGraph) -> dict[str, Any]:
    encoded, best = {"image_bytes": graph.image_bytes}, graph.best._asdict()
    answer = {"probabilities": graph.probabilities, **best, **graph.verdicts}
    explanation = {"picture": graph.picture, "activation_map": graph.activation_map, **best, **graph.verdicts}
    return {
        inference.DEFAULT: _signature(encoded, answer, _PREDICT),
        inference.PIXELS: _signature({"pixels": graph.pixels}, answer, _PREDICT),
        inference.EXAMPLES: _signature({"inputs": graph.examples}, best, _CLASSIFY),
        inference.RANKING: _signature(encoded, graph.ranking._asdict() | graph.verdicts, _PREDICT),
        inference.EXPLAIN: _signature(encoded, explanation, _PREDICT),
        inference.EMBEDDING: _signature(encoded, {"embedding": graph.embedding}, _PREDICT),
    }


def _signature(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method: str | None = None) -> Any:
    def described(elements: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: tf.saved_model.build_tensor_info(each)
            if tf.is_tensor(each)
            else tf.TensorInfo(name=each.name)
            for key, each in elements.items()
        }

    return tf.saved_model.build_signature_def(described(inputs), described(outputs), method)

"""The training graph of a trunk that learns: towers, reduction, update and evaluation."""

from dataclasses import dataclass

from graphs.architecture import Architecture, flattened
from graphs.lazy import Tensor, tf
from graphs.parameters import Parameters
from graphs.training.spread import HOME, Spread
from graphs.training.towers import LearningPlan, Tower, tower
from graphs.training.updates import Update, update


@dataclass(frozen=True)
class LearningGraph:
    towers: list[Tower]
    update: Update
    stop_vote: Tensor  # may be fed; workers stop together by summing it
    totals: Tensor  # over all workers: the loss, the right answers and the votes to stop
    logits: Tensor  # of the global batch, by slot
    vectors: Tensor  # likewise
    augmented: Tensor  # this worker's images as the network sees them, uint8


def learning_graph(
    architecture: Architecture, plan: LearningPlan, parameters: Parameters, spread: Spread, steps: int
) -> LearningGraph:
    towers = spread.on_each_tower(
        lambda pictures: tower(pictures, architecture, plan, parameters, spread.step)
    )
    with tf.device(HOME):
        with tf.name_scope("reduce"):
            stop_vote = tf.placeholder_with_default(0.0, [], "stop_vote")
            local_totals = tf.concat([tf.add_n([each.totals for each in towers]), [stop_vote]], 0)
            # Last layers first: their gradients are ready first.
            names = list(reversed(towers[0].gradients))
            local = [
                tf.add_n([tf.cast(each.gradients[name], tf.float32) for each in towers]) for name in names
            ]
            totals, *gradients = spread.all_reduce.sum([local_totals, *local])
        step_update = update(
            plan.optimizer, parameters, dict(zip(names, gradients, strict=True)), spread.step, steps
        )
        with tf.name_scope("gather"):
            evaluations = [each.evaluation for each in towers]
            local_logits = spread.by_slot([each.logits for each in evaluations])
            local_vectors = spread.by_slot([flattened(each.vectors) for each in evaluations])
            logits, vectors = spread.all_reduce.sum([local_logits, local_vectors])
            augmented = tf.saturate_cast(tf.concat([each.augmented.pixels for each in towers], 0), tf.uint8)
    return LearningGraph(towers, step_update, stop_vote, totals, logits, vectors, augmented)

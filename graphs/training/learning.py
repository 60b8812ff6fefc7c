"""The whole training graph: input, towers, reduction, update and evaluation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from graphs.classifier import Classifier
from graphs.lazy import Operation, Tensor, Variable, tf
from graphs.parameters import Parameters
from graphs.training.inputs import InputQueue, Pictures, input_queue, stage
from graphs.training.reduction import AllReduce
from graphs.training.towers import Method, Tower, tower
from graphs.training.updates import Update, update

HOST = "/cpu:0"
HOME = "/gpu:0"  # of the variables and their updates, so that neither passes through the host


@dataclass(frozen=True)
class Layout:
    towers: int = 1
    workers: int = 1

    def rows_per_worker(self, batch_size: int) -> int:
        """Rounded up to whole pairs for each tower, as CutMix needs."""
        return self.towers * 2 * math.ceil(batch_size / (2 * self.towers * self.workers))


@dataclass(frozen=True)
class TrainingGraph:
    queue: InputQueue
    feed: Operation  # queues one batch and stages it on the towers
    towers: list[Tower]
    update: Update
    stop_vote: Tensor  # may be fed; workers stop together by summing it
    totals: Tensor  # over all workers: the loss, the right answers and the votes to stop
    logits: Tensor  # of the global batch, by slot
    augmented: Tensor  # this worker's images as the network sees them, uint8
    is_chief: Tensor
    copy_from_chief: Operation


def training_graph(
    classifier: Classifier, method: Method, parameters: Parameters, layout: Layout, steps: int
) -> TrainingGraph:
    rows = layout.rows_per_worker(method.batch_size)
    all_reduce = AllReduce(layout.workers)
    with tf.device(HOST):
        global_step = tf.train.create_global_step()
        with tf.name_scope("global_step/"):
            step = global_step.read_value()
        with tf.name_scope("input"):
            queue = input_queue(rows, classifier.size)
            columns = (tf.split(column, layout.towers) for column in queue.batch)
            shares = [Pictures(*share) for share in zip(*columns, strict=True)]

    towers, puts, slots = [], [], []
    for index, share in enumerate(shares):
        with tf.device(f"/gpu:{index}"), tf.name_scope(f"tower_{index}"):
            put, pictures = stage(share)
            towers.append(tower(pictures, classifier, method, parameters, step))
        puts.append(put)
        slots.append(pictures.slots)

    with tf.device(HOME):
        with tf.name_scope("reduce"):
            stop_vote = tf.placeholder_with_default(0.0, [], "stop_vote")
            local_totals = tf.concat([tf.add_n([each.totals for each in towers]), [stop_vote]], 0)
            # Last layers first: their gradients are ready first.
            names = list(reversed(towers[0].gradients))
            local = [
                tf.add_n([tf.cast(each.gradients[name], tf.float32) for each in towers]) for name in names
            ]
            totals, *gradients = all_reduce.sum([local_totals, *local])
        step_update = update(
            method.optimizer, parameters, dict(zip(names, gradients, strict=True)), step, steps
        )
        with tf.name_scope("gather"):
            local_logits = tf.concat([each.evaluation_logits for each in towers], 0)
            shape = [rows * layout.workers, len(classifier.classes)]
            (logits,) = all_reduce.sum([tf.scatter_nd(tf.concat(slots, 0)[:, None], local_logits, shape)])
            augmented = tf.saturate_cast(tf.concat([each.augmented.pixels for each in towers], 0), tf.uint8)
        with tf.name_scope("copy_from_chief"):
            is_chief = tf.placeholder_with_default(1.0, [], "is_chief")
            shared = [variable for variable in tf.global_variables() if variable.dtype == tf.float32]
            copy = _copy_from_chief(shared if layout.workers > 1 else [], is_chief, all_reduce)

    feed = tf.group(queue.enqueue, *puts, name="feed")
    return TrainingGraph(
        queue, feed, towers, step_update, stop_vote, totals, logits, augmented, is_chief, copy
    )


def _copy_from_chief(variables: Sequence[Variable], is_chief: Tensor, all_reduce: AllReduce) -> Operation:
    """Only the chief has the run folder, so the others get their variables as a sum with zeros."""
    values = all_reduce.sum([variable * is_chief for variable in variables])
    pairs = zip(variables, values, strict=True)
    return tf.group([variable.assign(value, read_value=False) for variable, value in pairs])

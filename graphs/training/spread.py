"""How a batch is spread over towers and workers, and how their parts come together again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from graphs.lazy import Operation, Tensor, tf
from graphs.training.inputs import InputQueue, Pictures, input_queue, stage
from graphs.training.reduction import AllReduce

HOST = "/cpu:0"
HOME = "/gpu:0"  # of the variables and their updates, so that neither passes through the host


@dataclass(frozen=True)
class Topology:
    towers: int = 1
    workers: int = 1

    def rows_per_worker(self, batch_size: int) -> int:
        """Rounded up to whole pairs for each tower, as CutMix needs."""
        return self.towers * 2 * math.ceil(batch_size / (2 * self.towers * self.workers))


class Spread:
    """The queue, the towers' shares of it and the workers' reductions, which every training graph has."""

    def __init__(self, topology: Topology, batch_size: int, size: int) -> None:
        self.all_reduce = AllReduce(topology.workers)
        self._workers = topology.workers
        self._rows = topology.rows_per_worker(batch_size)
        self._staged: list[Pictures] = []
        puts = []
        with tf.device(HOST):
            global_step = tf.train.create_global_step()
            with tf.name_scope("global_step/"):
                self.step: Tensor = global_step.read_value()
            with tf.name_scope("input"):
                self.queue: InputQueue = input_queue(self._rows, size)
                columns = [tf.split(column, topology.towers) for column in self.queue.batch]
        for index, share in enumerate(zip(*columns, strict=True)):
            with tf.device(f"/gpu:{index}"), tf.name_scope(f"tower_{index}/"):
                put, pictures = stage(Pictures(*share))
            puts.append(put)
            self._staged.append(pictures)
        self.feed: Operation = tf.group(self.queue.enqueue, *puts, name="feed")  # queues and stages a batch

    def on_each_tower[Emitted](self, emit: Callable[[Pictures], Emitted]) -> list[Emitted]:
        emitted = []
        for index, pictures in enumerate(self._staged):
            with tf.device(f"/gpu:{index}"), tf.name_scope(f"tower_{index}/"):
                emitted.append(emit(pictures))
        return emitted

    def by_slot(self, rows: Sequence[Tensor]) -> Tensor:
        """The towers' `rows` at their places in the global batch. The other workers' rows are zeros."""
        slots = tf.concat([pictures.slots for pictures in self._staged], 0)
        shape = [self._rows * self._workers, rows[0].shape[1]]
        return tf.scatter_nd(slots[:, None], tf.concat(list(rows), 0), shape)

    def copy_from_chief(self) -> tuple[Tensor, Operation]:
        """Only the chief has the run folder, so the others get their variables as a sum with zeros."""
        with tf.device(HOME), tf.name_scope("copy_from_chief"):
            is_chief = tf.placeholder_with_default(1.0, [], "is_chief")
            shared = [
                each for each in tf.global_variables() if each.dtype == tf.float32 and self._workers > 1
            ]
            pairs = zip(shared, self.all_reduce.sum([each * is_chief for each in shared]), strict=True)
            return is_chief, tf.group([variable.assign(value, read_value=False) for variable, value in pairs])

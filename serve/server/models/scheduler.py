"""A bounded queue in front of one servable, and the threads that merge, split and run its tasks."""

import asyncio
import heapq
import itertools
import threading
import time
from dataclasses import dataclass, field

from grpc import StatusCode

from serve.runtime.arrays import Arrays, join_rows, slice_rows
from serve.runtime.servable import Servable, Task
from serve.server import metrics
from serve.server.config_files import Batching
from serve.server.errors import ServingError, as_serving_error, invalid
from train.host.cpu import core_count


@dataclass(order=True)
class _Job:
    """A task, or as many of its rows as one run takes."""

    turn: tuple[int, int]  # the round in which it runs, and its request's number
    task: Task = field(compare=False)
    rows: int
    future: asyncio.Future[Arrays | ServingError]
    queued_at: float = field(default_factory=time.monotonic)

    def merges_with(self, other: _Job) -> bool:
        ours, theirs = self.task, other.task
        return (ours.signature, ours.outputs) == (theirs.signature, theirs.outputs) and all(
            array.shape[1:] == theirs.inputs[name].shape[1:] for name, array in ours.inputs.items()
        )

    def settle(self, outcome: Arrays | ServingError) -> None:
        if not self.future.done():
            self.future.set_result(outcome)

    async def answer(self) -> Arrays:
        outcome = await self.future
        if isinstance(outcome, ServingError):
            raise as_serving_error(outcome)
        return outcome


class Scheduler:
    """Without `batching`, a task runs just as it came, and its tensors need no batch dimension."""

    def __init__(self, servable: Servable, batching: Batching | None, max_requests: int) -> None:
        self._servable = servable
        self._batching = batching
        self._max_requests = max_requests
        self._requests = 0  # admitted and not yet answered; only the event loop touches it
        self._queue: list[_Job] = []  # a heap
        # A request has one job in each round, so a long one cannot hold up the others.
        self._round, self._numbers = 0, itertools.count()
        self._queued_rows = 0
        self._changed = threading.Condition()
        self._closing = False
        count = batching.num_batch_threads if batching else 2 * core_count()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    async def run(self, task: Task) -> Arrays:
        """Cancelling this, as a passed deadline does, drops whatever part of the task has not started."""
        rows = self.count_rows(task)
        if self._is_full(rows):
            raise ServingError(StatusCode.UNAVAILABLE, "the server's queue is full; try again shortly")
        loop = asyncio.get_running_loop()
        number, pieces = next(self._numbers), enumerate(self._split(task, rows), self._round + 1)
        jobs = [_Job((turn, number), part, count, loop.create_future()) for turn, (part, count) in pieces]
        with self._changed:
            for job in jobs:
                heapq.heappush(self._queue, job)
            self._queued_rows += rows
            self._changed.notify(len(jobs))
        self._requests += 1
        try:
            parts = [await job.answer() for job in jobs]
        except BaseException:
            self._withdraw(jobs)
            raise
        finally:
            self._requests -= 1
        return parts[0] if len(parts) == 1 else join_rows(parts)

    def count_rows(self, task: Task) -> int:
        """Raises a ServingError if the task could never be run."""
        return count_rows(task, self._batching) if self._batching else 1

    def close(self) -> None:
        """Blocks until every queued task has run."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _is_full(self, rows: int) -> bool:
        limits = self._batching
        # Among others, a request leaves as much room as it takes, so large ones cannot shut out the small.
        needed = self._queued_rows + 2 * rows - 1 if self._queued_rows else rows
        if limits and needed > limits.max_enqueued_batches * limits.max_batch_size:
            return True
        return self._requests >= self._max_requests

    def _split(self, task: Task, rows: int) -> list[tuple[Task, int]]:
        step = self._batching.max_execution_batch_size if self._batching else rows
        if rows <= step:
            return [(task, rows)]
        return [
            (task._replace(inputs=slice_rows(task.inputs, start, step)), min(step, rows - start))
            for start in range(0, rows, step)
        ]

    def _withdraw(self, jobs: list[_Job]) -> None:
        for job in jobs:
            job.future.cancel()
        with self._changed:
            self._queue = sorted(job for job in self._queue if not job.future.cancelled())
            self._queued_rows = sum(job.rows for job in self._queue)

    def _work(self) -> None:
        while batch := self._next_batch():
            for job in batch:
                metrics.queuing_latency.observe((time.monotonic() - job.queued_at) * 1e6)
            self._run_batch(batch)
            del batch, job  # or an idle thread would keep the request's memory

    def _next_batch(self) -> list[_Job]:
        with self._changed:
            while not self._closing and (wait := self._seconds_to_wait()) != 0:
                self._changed.wait(wait)
            if not self._queue:
                return []
            batch = [heapq.heappop(self._queue)]
            self._round = max(self._round, batch[0].turn[0])
            room = self._batching.max_execution_batch_size - batch[0].rows if self._batching else 0
            while self._queue and self._queue[0].rows <= room and self._queue[0].merges_with(batch[0]):
                room -= self._queue[0].rows
                batch.append(heapq.heappop(self._queue))
            self._queued_rows -= sum(job.rows for job in batch)
            return batch

    def _seconds_to_wait(self) -> float | None:
        """Until the next batch is due; None while there is nothing to run."""
        if not self._queue:
            return None
        if not self._batching or self._queued_rows >= self._batching.max_execution_batch_size:
            return 0
        return max(0, self._queue[0].queued_at + self._batching.batch_timeout_micros / 1e6 - time.monotonic())

    def _run_batch(self, batch: list[_Job]) -> None:
        outcomes: list[Arrays | ServingError]
        try:
            outcomes = [*self._compute(batch)]
        except Exception as error:
            if len(batch) > 1:
                # Halving finds the request at fault, and the others get their answers.
                self._run_batch(batch[: len(batch) // 2])
                self._run_batch(batch[len(batch) // 2 :])
                return
            outcomes = [as_serving_error(error)]
        for job, outcome in zip(batch, outcomes, strict=True):
            job.future.get_loop().call_soon_threadsafe(job.settle, outcome)

    def _compute(self, batch: list[_Job]) -> list[Arrays]:
        task = batch[0].task
        if not self._batching:
            return [self._servable.run(task)]
        rows = sum(job.rows for job in batch)
        metrics.batch_size.observe(rows)
        padded = next((size for size in self._batching.allowed_batch_sizes if size >= rows), rows)
        parts = [job.task.inputs for job in batch] + [slice_rows(task.inputs, 0, 1)] * (padded - rows)
        outputs = self._servable.run(task if len(parts) == 1 else task._replace(inputs=join_rows(parts)))
        for name, array in outputs.items():
            if array.shape[:1] != (padded,):
                message = f"batching needs a row of output {name!r} for each row of input"
                raise ServingError(StatusCode.FAILED_PRECONDITION, message)
        answers, start = [], 0
        for job in batch:
            answers.append(slice_rows(outputs, start, job.rows))
            start += job.rows
        return answers


def count_rows(task: Task, batching: Batching) -> int:
    leading = {array.shape[:1] for array in task.inputs.values()}
    if len(leading) != 1 or () in leading:
        raise invalid("every input needs the batch as its first dimension, of one size in all")
    ((rows,),) = leading
    if not 0 < rows <= batching.max_batch_size:
        raise invalid(
            f"the request has {rows} rows; send from 1 to {batching.max_batch_size} (max_batch_size)"
        )
    return rows

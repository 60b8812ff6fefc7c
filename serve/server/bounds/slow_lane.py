"""Runs the decoding of large pictures beside the ordinary work, within one budget of memory."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from grpc import StatusCode

from serve.server.bounds.picture_costs import Cost
from serve.server.errors import ServingError, as_serving_error, settled
from train.host.cpu import core_count

_WORK_A_SECOND = 2e8


class Chore(NamedTuple):
    cost: Cost
    run: Callable[[], Any]


class SlowLane:
    """Chores start in the order in which they would end if each request had a core to itself."""

    def __init__(self, memory: int) -> None:
        self._limit = self._free_memory = memory
        self._free_threads = core_count()
        self._pool = ThreadPoolExecutor(self._free_threads)
        self._waiting: list[tuple[float, int, Chore, asyncio.Future[Any]]] = []
        self._numbers = itertools.count()

    async def run(self, chores: Sequence[Chore]) -> list[Any]:
        """One request's chores. Cancelling it, or the failure of one, drops those that have not started."""
        if (needed := max(chore.cost.memory for chore in chores)) > self._limit:
            raise ServingError(
                StatusCode.RESOURCE_EXHAUSTED,
                f"decoding the picture would take {needed} bytes, which is over the budget of {self._limit}; "
                "send it smaller or as a baseline JPEG, or raise --max_decoding_bytes",
            )
        due, futures = time.monotonic(), [asyncio.get_running_loop().create_future() for _ in chores]
        for chore, future in zip(chores, futures, strict=True):
            due += chore.cost.work / _WORK_A_SECOND
            heapq.heappush(self._waiting, (due, next(self._numbers), chore, future))
        self._start_what_fits()
        try:
            results = []
            for future in futures:
                if isinstance(result := await future, ServingError):
                    raise as_serving_error(result)
                results.append(result)
            return results
        finally:
            if any([future.cancel() for future in futures]):  # noqa: C419  (each must be cancelled)
                self._waiting = sorted(entry for entry in self._waiting if not entry[-1].done())
                self._start_what_fits()

    def _start_what_fits(self) -> None:
        while self._waiting and self._free_threads and self._waiting[0][2].cost.memory <= self._free_memory:
            _, _, chore, future = heapq.heappop(self._waiting)
            self._free_threads -= 1
            self._free_memory -= chore.cost.memory
            running = asyncio.get_running_loop().run_in_executor(self._pool, _outcome, chore.run)
            running.add_done_callback(partial(self._finish, chore.cost.memory, future))

    def _finish(self, memory: int, future: asyncio.Future[Any], running: asyncio.Future[Any]) -> None:
        self._free_threads += 1
        self._free_memory += memory
        if not future.done():
            future.set_result(running.result())
        self._start_what_fits()


def _outcome(run: Callable[[], Any]) -> Any:
    try:
        return run()
    except Exception as error:
        return settled(error)

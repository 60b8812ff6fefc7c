"""Keeps the graph's input queue fed, a little ahead of the steps."""

import os
import queue
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from train.contract import training
from train.contract.manifest import Example, Manifest
from train.contract.photos import Photos
from train.host import cpu
from train.host.commands import BrokenFileError
from train.session.program import Program, cause
from train.session.run_config import RunConfig

_BATCHES_AHEAD = 2
_WHOLE_IMAGE = (0.0, 0.0, 0.0, 0.0)
_PADDING_LABEL = -1

type Examples = Sequence[Example]


class Feeder:
    """Runs the reader threads, and stages this worker's share of each batch on the towers."""

    def __init__(
        self, program: Program, manifest: Manifest, photos: Photos, config: RunConfig, worker: int = 0
    ) -> None:
        self._program = program
        self._photos, self._label_of = photos, manifest.dataset.queued_label
        self._slots = range(worker * manifest.rows_per_worker, (worker + 1) * manifest.rows_per_worker)
        self._cache_keys: dict[tuple[object, ...], int] = {}
        picture_bytes = 3 * manifest.picture_size**2
        self._cache_capacity = config.cache_megabytes * 2**20 // picture_bytes
        self._room = threading.Semaphore(_BATCHES_AHEAD)
        self._reader_failure: Exception | None = None
        self._threads: list[threading.Thread] = []
        for _ in range(config.settings.reader_threads or cpu.core_count()):
            self._start(self._read)

    def stream(self, batches: Sequence[Examples], cache: bool = True) -> Iterator[Examples]:
        """Yield each batch once it is staged. The caller then runs one step, which takes it."""
        staged: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        self._start(self._feed, batches, cache, staged)
        for batch in batches:
            if failure := staged.get():
                raise failure
            yield batch
            self._room.release()

    def picture(self, example: Example) -> Any:
        """Decode one example, outside the queues."""
        import tensorflow.compat.v1 as tf

        try:
            return self._program.run(training.FEED, "probe", **self._files([example] * len(self._slots)))[0]
        except tf.errors.OpError as error:
            raise BrokenFileError(
                self._photos.readable(example), f"is no longer readable ({cause(error)})"
            ) from None

    def close(self) -> None:
        self._program.run(training.FEED, "close")
        self._room.release(_BATCHES_AHEAD)
        for thread in self._threads:
            thread.join()

    def _start(self, work: Any, *arguments: object) -> None:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        self._threads.append(threading.Thread(target=work, args=arguments, daemon=True))
        self._threads[-1].start()

    def _read(self) -> None:
        try:
            while True:
                self._program.run(training.FEED, "read")
        except Exception as error:
            self._reader_failure = self._reader_failure or error
            # Closing the queues wakes whoever waits for this reader's pictures.
            self._program.run(training.FEED, "close")

    def _feed(
        self, batches: Sequence[Examples], cache: bool, staged: queue.SimpleQueue[Exception | None]
    ) -> None:
        try:
            for batch in batches:
                self._room.acquire()
                self._stage(batch, cache)
                staged.put(None)
        except Exception as error:
            staged.put(error)

    def _stage(self, batch: Examples, cache: bool) -> None:
        import tensorflow.compat.v1 as tf

        # Every step has one shape, so a short batch is padded with rows that count for nothing.
        rows = [batch[min(slot, len(batch) - 1)] for slot in self._slots]
        labels = [
            self._label_of(batch[slot]) if slot < len(batch) else _PADDING_LABEL for slot in self._slots
        ]
        # Asking for a file's digest also stops the run if it has been replaced.
        photos = [(self._photos.digest(row), row.box) for row in rows]
        keys = [self._cache_key(photo) if cache else 0 for photo in photos]
        try:
            self._program.run(
                training.FEED,
                "feed",
                label=labels,
                slot=list(self._slots),
                cache_key=keys,
                **self._files(rows),
            )
        except tf.errors.OpError as error:
            if self._reader_failure is None:
                raise
            self._blame(rows)
            raise self._reader_failure from error

    def _blame(self, rows: Examples) -> None:
        import tensorflow.compat.v1 as tf

        if isinstance(self._reader_failure, tf.errors.OutOfRangeError | tf.errors.CancelledError):
            return
        for row in rows:
            self.picture(row)

    def _files(self, rows: Examples) -> dict[str, Any]:
        return {
            "path": [os.fsencode(self._photos.readable(row)) for row in rows],
            "mask": [row.mask for row in rows],
            "box": [row.box or _WHOLE_IMAGE for row in rows],
        }

    def _cache_key(self, photo: tuple[object, ...]) -> int:
        if len(self._cache_keys) < self._cache_capacity:
            return self._cache_keys.setdefault(photo, len(self._cache_keys) + 1)
        return self._cache_keys.get(photo, 0)


def batched(examples: Sequence[Example], size: int) -> list[Examples]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]


def epoch_batches(examples: Sequence[Example], size: int, seed: int, epoch: int) -> list[Examples]:
    """Every example once, in an order that depends only on the seed and the epoch."""
    import numpy as np

    # RandomState, because NumPy promises that its stream never changes.
    order = np.random.RandomState([seed, epoch]).permutation(len(examples))
    return batched([examples[index] for index in order], size)

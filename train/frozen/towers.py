"""Takes photos through the graph's own towers, on every worker. The chief says which photos."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from train.contract import training
from train.contract.manifest import Example
from train.runner.worker import Stopped, Worker
from train.session.feeder import batched
from train.vectors.memory import Form
from train.vectors.store import Array


class Towers:
    def __init__(self, worker: Worker) -> None:
        import tensorflow.compat.v1 as tf

        self._worker, self._rounds = worker, itertools.count()
        manifest, hardware = worker.artifact.manifest, worker.program.hardware
        self._examples = manifest.dataset.examples
        self._numbers = {example: number for number, example in enumerate(self._examples)}
        precisions = sorted(set(worker.cluster.share("precision", hardware.precision)))
        arithmetic = repr((tf.__version__, precisions, hardware.has_gpu, manifest.config["SPEED"]))
        self.form = Form(f"TensorFlow {' and '.join(precisions)}", arithmetic, self._lead)

    def follow(self) -> None:
        """What the other workers do, until the chief releases them."""
        while (order := self._share(None)) is not None:
            if order == "stop":
                self._stop()
            for _ in self._embed([self._examples[number] for number in order]):
                pass
        self._worker.cluster.leave()

    def release(self) -> None:
        self._share(None)
        self._worker.cluster.leave()

    def stop_if_asked(self) -> None:
        """For the chief, between passes."""
        if self._worker.stop.number:
            self._share("stop")
            self._stop()

    def pictures(self, examples: Sequence[Example]) -> Iterator[Array]:
        """From the queue, for another runtime. A worker sees only its own share, so it must be alone."""
        worker = self._worker
        for batch in worker.feeder.stream(batched(examples, worker.artifact.manifest.batch_size)):
            self.stop_if_asked()
            yield from worker.program.run(training.EMBED, "pictures")[0][: len(batch)]

    def _lead(self, examples: Sequence[Example]) -> Iterator[Array]:
        self._share([self._numbers[example] for example in examples])
        return self._embed(examples)

    def _embed(self, examples: Sequence[Example]) -> Iterator[Array]:
        worker = self._worker
        for batch in worker.feeder.stream(batched(examples, worker.artifact.manifest.batch_size)):
            vote = float(worker.stop.number)
            vectors, votes = worker.program.run(training.EMBED, "vectors", "stop_votes", stop_vote=vote)
            yield from vectors[: len(batch)]
            if votes:
                self._stop()

    def _share(self, order: object) -> Any:
        # The others wait for as long as the chief takes to fit.
        return self._worker.cluster.share(f"order {next(self._rounds)}", order, patient=True)[0]

    def _stop(self) -> NoReturn:
        self._worker.cluster.leave()
        raise Stopped(self._worker.stop.number)

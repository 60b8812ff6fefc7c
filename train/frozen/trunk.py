"""The chief's source of vectors: the store, and for new photos the quickest form of the trunk."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from train.contract import inference
from train.contract.manifest import Example
from train.contract.results import Calibration
from train.evaluation.close_calls import settle_close_calls
from train.evaluation.predictions import Predictions
from train.frozen.choice import Choice
from train.frozen.solver import assigned_logits
from train.frozen.towers import Towers
from train.runner.progress import log, tracked
from train.runner.worker import Worker
from train.vectors.digests import trunk_digest
from train.vectors.forms import exact_form
from train.vectors.memory import Memory
from train.vectors.store import Array, Store


class Trunk:
    """The trunk whose weights are in `checkpoint`, and in the worker's session."""

    def __init__(self, worker: Worker, towers: Towers, checkpoint: Path) -> None:
        self._worker, self._towers = worker, towers
        settings, digest = worker.config.frozen, trunk_digest(worker.artifact, checkpoint)
        track = partial(tracked, interval=settings.log_interval * worker.artifact.manifest.batch_size)
        self._memory = Memory(
            Store(settings.store_megabytes), digest, worker.photos, track, settings.save_seconds
        )
        self._choice = Choice(worker, towers, self._memory, checkpoint)

    def vectors(self, examples: Sequence[Example], title: str) -> tuple[Array, str]:
        """A row for each example, and the name of the form that made them."""
        form = self._choice.quickest(examples)
        new = len(self._memory.missing(form.arithmetic, examples))
        log.info(f"{title}: {new:,} to embed, {len(examples) - new:,} known already; {form.name}")
        return self._memory.vectors(form, examples, "embedding"), form.name

    def predict(
        self, examples: Sequence[Example], title: str, checkpoint: Path, calibration: Calibration
    ) -> Predictions:
        """With the answers that the float32 SavedModel of `checkpoint` will give."""
        worker = self._worker
        if not examples:
            return Predictions([], np.empty((0, len(worker.artifact.manifest.dataset.classes)), np.float32))

        def pictures(chosen: Sequence[Example]) -> Iterator[Array]:
            for example in chosen:
                self._towers.stop_if_asked()
                yield worker.picture(example, checkpoint)

        exact = exact_form(lambda: worker.inference(checkpoint), inference.VECTORS_TENSOR, pictures)
        rough = assigned_logits(worker.program, vectors := self.vectors(examples, title)[0])
        self._memory.missing(exact.arithmetic, examples)  # one search of the store serves all the close calls
        log.info("Settling the close calls in float32")

        def settle(rows: list[int]) -> Array:
            return assigned_logits(
                worker.program, self._memory.vectors(exact, [examples[row] for row in rows])
            )

        return Predictions(examples, settle_close_calls(rough, settle, worker.task, calibration), vectors)

    def close(self) -> None:
        self._memory.close()

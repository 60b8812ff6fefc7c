"""The chief's source of vectors: the store, and for new photos the quickest form of the trunk."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from train.acceleration.conversion import convert_network
from train.contract import cpu, inference
from train.contract.manifest import Example
from train.frozen.solver import assigned_logits
from train.frozen.towers import Towers
from train.predictions import Predictions
from train.progress import log, tracked
from train.vectors import int8
from train.vectors.digests import trunk_digest
from train.vectors.forms import MAX_NOISE, exact_form, noise, openvino_form, settle_close_calls
from train.vectors.memory import Form, Memory, shuffled
from train.vectors.store import Array, Store
from train.worker import Worker

# One core does about this many FLOPs in bfloat16 while int8 is being calibrated.
_CALIBRATION_FLOPS = 5e12
_CHECKED_PHOTOS = 32


class Trunk:
    """The trunk whose weights are in `checkpoint`, and in the worker's session."""

    def __init__(self, worker: Worker, towers: Towers, checkpoint: Path) -> None:
        self._worker, self._towers, self._checkpoint = worker, towers, checkpoint
        self._training = worker.artifact.manifest.dataset.splits["train"]
        settings, digest = worker.config.frozen, trunk_digest(worker.artifact, checkpoint)
        track = partial(tracked, interval=settings.log_interval * worker.config.batch_size)
        self._memory = Memory(
            Store(settings.store_megabytes), digest, worker.data_root, track, settings.save_seconds
        )
        self._refused_int8 = False

    def vectors(self, examples: Sequence[Example], title: str) -> tuple[Array, str]:
        """A row for each example, and the name of the form that made them."""
        form = self._quickest_form(examples)
        new = len(self._memory.missing(form.arithmetic, examples))
        log.info(f"{title}: {new:,} to embed, {len(examples) - new:,} known already; {form.name}")
        return self._memory.vectors(form, examples, "embedding"), form.name

    def predict(self, examples: Sequence[Example], title: str, checkpoint: Path) -> Predictions:
        """With the classes that the float32 SavedModel of `checkpoint` will give."""
        worker = self._worker
        if not examples:
            return Predictions([], np.empty((0, len(worker.artifact.manifest.dataset.classes)), np.float32))

        def pictures(chosen: Sequence[Example]) -> Iterator[Array]:
            for example in chosen:
                self._towers.stop_if_asked()
                yield worker.picture(example, checkpoint)

        exact = exact_form(lambda: worker.inference(checkpoint), inference.VECTORS_TENSOR, pictures)
        rough = assigned_logits(worker.program, self.vectors(examples, title)[0])
        self._memory.missing(exact.arithmetic, examples)  # one search of the store serves all the close calls
        log.info("Settling the close calls in float32")

        def settle(rows: list[int]) -> Array:
            return assigned_logits(
                worker.program, self._memory.vectors(exact, [examples[row] for row in rows])
            )

        return Predictions(examples, settle_close_calls(rough, settle))

    def close(self) -> None:
        self._memory.close()

    def _quickest_form(self, examples: Sequence[Example]) -> Form:
        worker, floating = self._worker, self._towers.form
        settings, manifest = worker.config.settings, worker.artifact.manifest
        if not worker.may_use_int8 or self._refused_int8:
            return floating
        # Costs are in photos at the speed of the towers.
        int8_cost = 1 / 2 if worker.program.hardware.bfloat16 else 1 / 3
        float_cost = len(self._memory.missing(floating.arithmetic, examples))
        if not float_cost and not settings.int8:
            return floating
        if self._int8:
            cost = int8_cost * len(self._memory.missing(self._int8.arithmetic, examples))
        else:
            flops = max(sum(layer.flops for layer in manifest.layers), 1)
            cost = int8_cost * (len(examples) + 2 * _CALIBRATION_FLOPS * cpu.core_count() / flops)
        if cost >= float_cost and not settings.int8:
            return floating
        try:
            self._int8 = self._int8 or self._calibrated()
            sample = shuffled(self._training)[:_CHECKED_PHOTOS]
            error = noise(self._memory.vectors(self._int8, sample), self._memory.vectors(floating, sample))
            fault = f"its error is {error:.0%} of the photos' variance" if error > MAX_NOISE else None
        except RuntimeError as error:
            fault = f"OpenVINO cannot run this trunk: {' '.join(str(error).split())[-300:]}"
        if fault or not self._int8:
            self._refused_int8 = True
            log.info("int8 is not used: %s", fault)
            return floating
        return self._int8

    @cached_property
    def _int8(self) -> Form | None:
        stored = int8.stored_trunk(self._memory, self._training)
        return openvino_form(stored, True, self._towers.pictures) if stored else None

    def _calibrated(self) -> Form:
        log.info("Calibrating an int8 trunk on the training photos")
        graph_def = self._worker.artifact.inference_graph.graph_def
        model = convert_network(graph_def, self._checkpoint, inference.VECTORS_TENSOR)
        network = int8.calibrated_trunk(self._memory, self._training, model, self._towers.pictures)
        return openvino_form(network, True, self._towers.pictures)

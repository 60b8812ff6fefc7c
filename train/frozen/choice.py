"""Chooses the form of a trunk that gives some photos' vectors soonest: the towers, or OpenVINO."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from train.acceleration import runtime
from train.acceleration.conversion import convert_network
from train.acceleration.runtime import BulkNetwork, ModelFiles
from train.contract import inference
from train.contract.manifest import Example
from train.frozen.towers import Towers
from train.host import cpu
from train.runner.progress import log
from train.runner.worker import Worker
from train.vectors import int8
from train.vectors.forms import MAX_NOISE, float_form, int8_form, noise
from train.vectors.memory import Form, Memory, shuffled

# What a core could do instead: in float32 while a trunk is converted, and in int8 while it is calibrated.
_CONVERSION_FLOPS, _CALIBRATION_FLOPS = 3e11, 1e13
_FLOAT32_COST = 0.75  # of a photo on OpenVINO, against the towers; in bfloat16 the two are level
_CHECKED_PHOTOS = 32


class _Offer(NamedTuple):
    cost: float  # in photos, at the speed of the towers
    prepare: Callable[[], Form | None]  # None: the form is not faithful


class Choice:
    def __init__(self, worker: Worker, towers: Towers, memory: Memory, checkpoint: Path) -> None:
        self._worker, self._towers, self._memory, self._checkpoint = worker, towers, memory, checkpoint
        self._training = worker.artifact.manifest.dataset.splits["train"]
        self._refused: list[Callable[[], Form | None]] = []

    def quickest(self, examples: Sequence[Example]) -> Form:
        for offer in sorted(self._offers(examples), key=lambda offer: offer.cost):
            try:
                if offer.prepare not in self._refused and (form := offer.prepare()):
                    return form
            except RuntimeError as error:
                log.info("OpenVINO cannot run this trunk: %s", " ".join(str(error).split())[-300:])
            self._refused.append(offer.prepare)
        raise AssertionError("the towers are always on offer")

    def _offers(self, examples: Sequence[Example]) -> Iterator[_Offer]:
        worker, settings = self._worker, self._worker.config.settings
        manifest, hardware = worker.artifact.manifest, worker.program.hardware

        def new(form: Form) -> int:
            return len(self._memory.missing(form.arithmetic, examples))

        on_towers = new(self._towers.form)
        padding = -on_towers % worker.artifact.manifest.batch_size
        yield _Offer(on_towers + padding, lambda: self._towers.form)
        # Not beside other workers, whose CPUs may compute it otherwise.
        if manifest.workers > 1 or hardware.has_gpu or not runtime.is_installed():
            return
        if settings.int8 and int8.is_possible():
            yield _Offer(-1, self._checked_int8)
        if not on_towers or settings.precision != "auto" or hardware.xla:
            return
        if not hardware.bfloat16:
            if photos := new(self._float32):
                yield _Offer(_FLOAT32_COST * photos + self._worth(_CONVERSION_FLOPS), self._converted)
            else:
                yield _Offer(0, lambda: self._float32)
        if settings.int8 is None and int8.may_pay(manifest):
            share = 1 / 3 if cpu.has_int8() and not hardware.bfloat16 else 1 / 2
            work = new(self._int8) if self._int8 else len(examples) + self._worth(_CALIBRATION_FLOPS)
            yield _Offer(share * work, self._checked_int8)

    def _worth(self, flops_of_a_core: float) -> float:
        """In photos."""
        layers = self._worker.artifact.manifest.layers
        return flops_of_a_core * cpu.core_count() / max(sum(layer.flops for layer in layers), 1)

    def _model(self) -> Any:
        graph_def = self._worker.artifact.inference_graph.graph_def
        return convert_network(graph_def, self._checkpoint, inference.VECTORS_TENSOR)

    @cached_property
    def _float32(self) -> Form:
        return float_form(lambda: self._float32_network, runtime.FLOAT32, self._towers.pictures)

    @cached_property
    def _float32_network(self) -> BulkNetwork:
        return BulkNetwork(ModelFiles.of(self._model()), runtime.FLOAT32)

    def _converted(self) -> Form:
        self._float32_network.compile()
        return self._float32

    @cached_property
    def _int8(self) -> Form | None:
        stored = int8.stored_trunk(self._memory, self._training)
        return int8_form(stored, self._towers.pictures) if stored else None

    def _checked_int8(self) -> Form | None:
        memory, pictures = self._memory, self._towers.pictures
        if not self._int8:
            log.info("Calibrating an int8 trunk on the training photos")
            self._int8 = int8_form(
                int8.calibrated_trunk(memory, self._training, self._model(), pictures), pictures
            )
        sample = shuffled(self._training)[:_CHECKED_PHOTOS]
        error = noise(memory.vectors(self._int8, sample), memory.vectors(self._towers.form, sample))
        if error > MAX_NOISE:
            log.info(f"int8 is not used: its error is {error:.0%} of the photos' variance")
            return None
        return self._int8

"""What a run has found out, as `result.json` holds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

KEEP_KNOWN = 0.95  # the share of images of known classes that an export does not flag, by default


@dataclass(frozen=True)
class Calibration:
    temperature: float = 1.0
    images: int | None = 0  # that it was fitted on; None: not known
    thresholds: Sequence[float] = ()  # with several labels, the score over which each is given

    def of_classes(self, kept: Sequence[int]) -> Calibration:
        return replace(self, thresholds=[self.thresholds[label] for label in kept if self.thresholds])


class Trial(msgspec.Struct):
    """How one setting did on photos that its heads had not seen."""

    penalty: float
    anchor_weight: float
    top1: float
    log_loss: float


class Fit(msgspec.Struct):
    """How the head of a frozen trunk was fitted."""

    penalty: float
    anchor_weight: float
    iterations: int
    temperature: float
    scored_photos: int  # out of fold, or of the validation split; 0: the settings are fixed ones
    trials: list[Trial]
    trunk: str = ""  # the runtime and the precision that gave the training vectors
    thresholds: list[float] = []
    score: float | None = None  # the task's, on the scored photos

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.temperature, self.scored_photos, self.thresholds)

    def __str__(self) -> str:
        if not self.penalty:
            return "With no labels, the head is the text tower's reading of the class names"
        setting = f"Penalty {self.penalty:g}, weight of the class names {self.anchor_weight:g}"
        if self.scored_photos:
            return f"{setting}: chosen and calibrated on {self.scored_photos:,} photos out of fold"
        return f"{setting}: fixed settings, as there are too few different photos for folds"


class Unknown(msgspec.Struct):
    """What the export's `unknown` will do, at its default share."""

    held_out_images: int  # that its threshold comes from
    flagged: int | None = None  # of the test images; None: too few were held out, so it flags nothing
    flagged_mistakes: int = 0  # those of them whose answer is wrong


class RunResult(msgspec.Struct):
    """The test evaluation that ends a run."""

    top1: float | None  # None: no test images. With several labels, the share that get just the right ones.
    top5: float | None
    images: int
    steps: int
    train_seconds: float
    checkpoint: str  # the one that was evaluated, by its name in the run folder
    temperature: float
    metrics: dict[str, float]  # the configuration's METRIC section
    calibration_images: int | None = None  # that the temperature was fitted on; version 1 does not say
    fit: Fit | None = None
    repeated_images: int = 0  # test images that are near copies of training or validation images
    top1_without_repeats: float | None = None  # None: there are no repeats, or nothing else
    thresholds: list[float] = []  # one for each class, if an image may have several labels
    unknown: Unknown | None = None  # None: the graph has format 1
    findings: dict[str, int] = {}  # the audit's rows of each kind
    held_out_score: float | None = None  # top-1 or mean average precision, out of fold or in validation

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.temperature, self.calibration_images, self.thresholds)

    def __str__(self) -> str:
        return "\n".join([*self._limits(), *self._scores()])

    def _limits(self) -> Iterator[str]:
        if self.findings:
            kinds = ", ".join(f"{kind} {count:,}" for kind, count in self.findings.items())
            yield f"Audit: the report and audit.csv have findings about training images: {kinds}"
        if self.unknown and self.unknown.flagged is None:
            yield "No answer will be flagged as unknown, as too few images could be held out to set that"

    def _scores(self) -> Iterator[str]:
        measure = "all labels right" if self.thresholds else "top-1"
        if self.top1 is None:
            yield "Test: accuracy is not measured, as no labelled image could be spared for it"
        else:
            top5 = "" if self.top5 is None else f", top-5 {self.top5:.2%}"
            others = "".join(f", {name} {value:.4f}" for name, value in self.metrics.items())
            yield f"Test: {measure} {self.top1:.2%}{top5} on {self.images} images{others}"
        if self.repeated_images:
            rest = self.top1_without_repeats
            yield f"Test images that repeat training images: {self.repeated_images:,}; " + (
                "that is all of them" if rest is None else f"without them, {measure} is {rest:.2%}"
            )
        if self.calibration_images == 0:
            yield "Scores are not calibrated, as no image could be held out for that"

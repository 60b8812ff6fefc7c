"""What the Python interface returns."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Answer:
    """For one image. One that could not be read has an `error`, and no label."""

    path: str | None  # None for an image that was given in memory
    ranking: tuple[tuple[str, float], ...]  # classes and their scores, best first
    error: str | None = None
    unknown: bool = False  # the image may be of none of the classes
    labels: tuple[str, ...] | None = None  # those that it is given, if an image may have several

    @property
    def label(self) -> str | None:
        return self.ranking[0][0] if self.ranking else None

    @property
    def score(self) -> float | None:
        return self.ranking[0][1] if self.ranking else None


@dataclass(frozen=True)
class Score:
    top1: float | None  # None without images
    images: int
    interval: tuple[float, float] | None  # Wilson's, at 95%


@dataclass(frozen=True)
class Evaluation:
    model: str
    top1: float
    images: int
    interval: tuple[float, float]
    unknown: int  # the images that it flags so
    # The images in two parts. Both are None if the export does not say which photos it was trained on.
    unseen: Score | None
    trained_on: Score | None
    # The images that were not scored.
    other_classes: dict[str, int]  # their number, for each class that the model lacks
    unreadable: dict[str, str]  # the reason, by path
    # With one class an image:
    top5: float | None = None
    mean_class_accuracy: float | None = None
    calibration_error: float | None = None
    # With several labels:
    mean_average_precision: float | None = None
    mean_f1: float | None = None

    @classmethod
    def of(cls, model: str, record: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            name: record[name] and Score(**record[name]) for name in ("unseen", "trained_on")
        }
        return cls(model, **record | parts)

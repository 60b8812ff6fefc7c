"""What every task offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from train.contract.manifest import Dataset, Example
from train.contract.results import Calibration
from train.evaluation.predictions import Flags, Floats, Integers, Predictions


class Task(ABC):
    sections: ClassVar[Sequence[str]]  # of the report, on the test images
    measure: ClassVar[str]  # what `score` is

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @abstractmethod
    def groups(self, examples: Sequence[Example]) -> Integers:
        """The one class that each example stands for; the number after the last class, if none."""

    @abstractmethod
    def calibrate(self, held_out: Predictions) -> Calibration: ...

    @abstractmethod
    def log_losses(self, held_out: Predictions, temperature: float) -> Floats:
        """The surprise at each example's label."""

    @abstractmethod
    def chosen(self, logits: Floats, calibration: Calibration) -> Flags:
        """[examples, classes]: the classes that each answer gives."""

    @abstractmethod
    def leads(self, logits: Floats, chosen: Flags, calibration: Calibration) -> Floats:
        """By how much each row of `logits` gives just the `chosen` classes; below 0, it does not."""

    @abstractmethod
    def margins(self, logits: Floats) -> Floats:
        """As the graph's `margin`."""

    @abstractmethod
    def confidence(self, predictions: Predictions, calibration: Calibration) -> Floats:
        """The chance that each answer is right, by its scores."""

    @abstractmethod
    def logits_of(self, scores: Floats) -> Floats:
        """Those that give `scores`, at a temperature of 1."""

    @abstractmethod
    def metrics(self, test: Predictions, calibration: Calibration, names: Sequence[str]) -> dict[str, float]:
        """The task's own, and those of the standard `names` that apply to it."""

    @abstractmethod
    def discriminant(
        self, places: Floats, centres: Floats, examples: Sequence[Example]
    ) -> tuple[Floats, Floats]:
        """A linear classifier in closed form. `places` scatter about `centres` alike in all directions."""

    @abstractmethod
    def score(self, predictions: Predictions) -> float:
        """The one figure by which to choose between models."""

    def truth(self, examples: Sequence[Example]) -> Flags:
        """[examples, classes]"""
        truth = np.zeros((len(examples), len(self.dataset.classes)), bool)
        for row, example in enumerate(examples):
            truth[row, list(self.dataset.classes_of(example))] = True
        return truth

    def right(self, predictions: Predictions, calibration: Calibration) -> Flags:
        return (self.chosen(predictions.logits, calibration) == self.truth(predictions.examples)).all(axis=1)

    def confident_mistakes(self, test: Predictions, calibration: Calibration) -> list[int]:
        """The places of the wrong answers, most confident first."""
        order = np.argsort(-self.confidence(test, calibration), kind="stable")
        return order[~self.right(test, calibration)[order]].tolist()

    def names(self, row: Flags) -> list[str]:
        return [self.dataset.classes[label] for label in np.flatnonzero(row)]

"""What a model answered on one split, and `predictions.csv`."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from train.contract.manifest import Example

type Floats = NDArray[np.floating]
type Integers = NDArray[np.intp]

_LEAST_PROBABILITY = 1e-6  # so that one wrong label cannot outweigh all the right ones
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True, eq=False)
class Predictions:
    examples: Sequence[Example]
    logits: NDArray[np.float32]  # [examples, classes], before the temperature

    @cached_property
    def labels(self) -> Integers:
        return np.array([example.label for example in self.examples], np.intp)

    @cached_property
    def predicted(self) -> Integers:
        return self.logits.argmax(axis=1)

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        return self.predicted == self.labels

    def top_k(self, k: int) -> float:
        """The share of examples whose label is among the `k` best classes. The lower class wins a tie."""
        classes, labels = self.logits.shape[1], self.labels[:, None]
        own = np.take_along_axis(self.logits, labels, axis=1)
        beaten = (self.logits < own) | ((self.logits == own) & (np.arange(classes) > labels))
        return float(np.mean(beaten.sum(axis=1) >= classes - k))

    @property
    def mean_class_accuracy(self) -> float:
        """With the same weight for every class that has examples."""
        totals = np.bincount(self.labels)
        return float(np.mean(np.bincount(self.labels, self.correct)[totals > 0] / totals[totals > 0]))

    def metric(self, name: str) -> float:
        """One of a manifest's `metrics`."""
        return self.top_k(int(name.removeprefix("top"))) if name.startswith("top") else getattr(self, name)

    def probabilities(self, temperature: float) -> Floats:
        weights = self._relative_weights(temperature)
        return weights / weights.sum(axis=1, keepdims=True)

    def confidence(self, temperature: float) -> Floats:
        """The top score of each example."""
        return 1 / self._relative_weights(temperature).sum(axis=1, dtype=np.float64)

    def log_losses(self, temperature: float) -> Floats:
        """The surprise at each example's label."""
        own = np.take_along_axis(self.probabilities(temperature), self.labels[:, None], axis=1)[:, 0]
        return -np.log(own.astype(np.float64) + _LEAST_PROBABILITY)

    def confident_mistakes(self, count: int, temperature: float = 1.0) -> list[int]:
        """The indices of up to `count` wrong answers, most confident first."""
        order = np.argsort(-self.confidence(temperature), kind="stable")
        return order[~self.correct[order]][:count].tolist()

    def _relative_weights(self, temperature: float) -> Floats:
        weights = self.logits - self.logits.max(axis=1, keepdims=True)
        weights /= temperature
        return np.exp(weights, out=weights)


def predictions_csv(predictions: Predictions, classes: Sequence[str], temperature: float) -> str:
    """One row for each example."""
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["path", "label", "predicted", "confidence", "correct"])
    answers = zip(
        predictions.examples, predictions.predicted, predictions.confidence(temperature), strict=True
    )
    for example, predicted, confidence in answers:
        names = map(_as_text, (example.path, classes[example.label], classes[predicted]))
        writer.writerow([*names, f"{confidence:.6f}", int(predicted == example.label)])
    return table.getvalue()


def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell

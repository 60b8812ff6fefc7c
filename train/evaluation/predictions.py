"""What a model answered on one split. Its methods take each image to have one class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from train.contract.manifest import Example

type Floats = NDArray[np.floating]
type Flags = NDArray[np.bool_]
type Integers = NDArray[np.intp]

LEAST_PROBABILITY = 1e-6  # so that one wrong label cannot outweigh all the right ones


@dataclass(frozen=True, eq=False)
class Predictions:
    examples: Sequence[Example]
    logits: NDArray[np.float32]  # [examples, classes], before the temperature
    vectors: NDArray[np.float32] | None = None  # that the logits come from, where they are at hand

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
        return -np.log(own.astype(np.float64) + LEAST_PROBABILITY)

    def _relative_weights(self, temperature: float) -> Floats:
        weights = self.logits - self.logits.max(axis=1, keepdims=True)
        weights /= temperature
        return np.exp(weights, out=weights)

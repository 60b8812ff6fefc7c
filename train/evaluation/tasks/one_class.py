"""Each image is of one class."""

from collections.abc import Sequence

import numpy as np

from train.contract.manifest import Dataset, Example
from train.contract.results import Calibration
from train.evaluation.calibration import expected_calibration_error, fit_temperature
from train.evaluation.predictions import Flags, Floats, Integers, Predictions
from train.evaluation.tasks.task import Task

_OVERCONFIDENCE = 4.0  # of a Gaussian model; it brings the temperature within its range


class OneClass(Task):
    sections = ("summary", "classes", "confusion", "mistakes", "calibration")
    measure = "top-1"

    def __init__(self, dataset: Dataset, offsets: Sequence[float] = ()) -> None:
        super().__init__(dataset)
        self._offsets = np.array(offsets or 0, np.float32)

    def groups(self, examples: Sequence[Example]) -> Integers:
        return np.array([example.label for example in examples], np.intp)

    def calibrate(self, held_out: Predictions) -> Calibration:
        shifted = self._at_training_frequencies(held_out)
        return Calibration(fit_temperature(shifted.correct, shifted.confidence), len(held_out.examples))

    def log_losses(self, held_out: Predictions, temperature: float) -> Floats:
        return self._at_training_frequencies(held_out).log_losses(temperature)

    def chosen(self, logits: Floats, calibration: Calibration) -> Flags:
        return logits.argmax(axis=1)[:, None] == np.arange(logits.shape[1])

    def leads(self, logits: Floats, chosen: Flags, calibration: Calibration) -> Floats:
        return logits[chosen] - logits.max(axis=1, where=~chosen, initial=-np.inf)

    def margins(self, logits: Floats) -> Floats:
        return logits.max(axis=1) - logits.mean(axis=1)

    def confidence(self, predictions: Predictions, calibration: Calibration) -> Floats:
        return predictions.confidence(calibration.temperature)

    def logits_of(self, scores: Floats) -> Floats:
        return np.log(np.maximum(scores, np.finfo(np.float32).tiny))

    def metrics(self, test: Predictions, calibration: Calibration, names: Sequence[str]) -> dict[str, float]:
        error = expected_calibration_error(test, calibration.temperature)
        return {name: test.metric(name) for name in names} | {"calibration_error": error}

    def score(self, predictions: Predictions) -> float:
        return predictions.top_k(1)

    def discriminant(
        self, places: Floats, centres: Floats, examples: Sequence[Example]
    ) -> tuple[Floats, Floats]:
        of_classes = centres[:-1] / _OVERCONFIDENCE
        return of_classes.T, -np.sum(of_classes * centres[:-1], axis=1) / 2

    def _at_training_frequencies(self, held_out: Predictions) -> Predictions:
        """Held-out images come in those, whatever the served scores assume."""
        return Predictions(held_out.examples, held_out.logits + self._offsets)

"""Each image has any number of labels, and each label is given over a threshold of its own."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy.special import expit, logit

from train.contract.manifest import Example
from train.contract.results import Calibration
from train.evaluation.calibration import fit_temperature
from train.evaluation.predictions import LEAST_PROBABILITY, Flags, Floats, Integers, Predictions
from train.evaluation.tasks.task import Task

_CANDIDATES = np.linspace(0.05, 0.95, 19)
_FEWEST_POSITIVES = 5  # to move a threshold from one half
_RIDGE = 2.0
_PRECISION = 1e-7  # of float32, near 1


class SeveralLabels(Task):
    sections = ("labels", "mistakes")
    measure = "mean average precision"

    def groups(self, examples: Sequence[Example]) -> Integers:
        """The rarest of each one's labels."""
        counts = self.dataset.training_images
        sets = self.dataset.label_sets or ()
        rarest = [min(each, key=counts.__getitem__, default=len(counts)) for each in sets]
        return np.array([rarest[example.label] for example in examples], np.intp)

    def calibrate(self, held_out: Predictions) -> Calibration:
        logits, truth = held_out.logits, self.truth(held_out.examples)
        temperature = fit_temperature(
            ((logits > 0) == truth).ravel(), lambda by: expit(abs(logits).ravel() / by)
        )
        thresholds = list(map(_best_threshold, expit(logits / temperature).T, truth.T, strict=True))
        return Calibration(temperature, len(logits), thresholds)

    def log_losses(self, held_out: Predictions, temperature: float) -> Floats:
        chances = _chances(held_out.logits / temperature, self.truth(held_out.examples))
        return -np.log(chances + LEAST_PROBABILITY).sum(axis=1)

    def chosen(self, logits: Floats, calibration: Calibration) -> Flags:
        return logits > _cuts(calibration)

    def leads(self, logits: Floats, chosen: Flags, calibration: Calibration) -> Floats:
        return (np.where(chosen, 1, -1) * (logits - _cuts(calibration))).min(axis=1)

    def margins(self, logits: Floats) -> Floats:
        return np.zeros(len(logits), np.float32)

    def confidence(self, predictions: Predictions, calibration: Calibration) -> Floats:
        logits = predictions.logits
        return _chances(logits / calibration.temperature, self.chosen(logits, calibration)).prod(axis=1)

    def logits_of(self, scores: Floats) -> Floats:
        return logit(np.clip(scores, np.finfo(np.float32).tiny, 1 - _PRECISION))

    def metrics(self, test: Predictions, calibration: Calibration, names: Sequence[str]) -> dict[str, float]:
        """Means over the labels that some image has."""
        truth, chosen = self.truth(test.examples), self.chosen(test.logits, calibration)
        if not (present := np.flatnonzero(truth.any(axis=0)).tolist()):
            return {}
        precisions = [average_precision(test.logits[:, label], truth[:, label]) for label in present]
        return {
            "mean_average_precision": fmean(precisions),
            "mean_f1": float(_f1(chosen, truth)[present].mean()),
        }

    def score(self, predictions: Predictions) -> float:
        return self.metrics(predictions, Calibration(), ()).get("mean_average_precision", 0.0)

    def discriminant(
        self, places: Floats, centres: Floats, examples: Sequence[Example]
    ) -> tuple[Floats, Floats]:
        """A ridge regression on each label, scaled as the log odds of two Gaussians would be."""
        truth = self.truth(examples).astype(np.float32)
        shares = (truth.sum(axis=0) + 0.5) / (len(truth) + 1)
        ridge = places.T @ places + _RIDGE * places.shape[1] * np.eye(places.shape[1], dtype=np.float32)
        weights = np.linalg.solve(ridge, places.T @ (truth - shares))
        explained = np.mean((places @ weights) * (truth - shares), axis=0) / (shares * (1 - shares))
        slopes = 1 / (shares * (1 - shares) * np.maximum(1 - explained, 0.05))
        return weights * slopes, logit(shares) - slopes * explained * (0.5 - shares)


def average_precision(scores: Floats, truth: Flags) -> float:
    """The mean, over the images that have the label, of the precision among all that score as high."""
    found = len(scores) - np.searchsorted(np.sort(scores), scores[truth])
    hits = truth.sum() - np.searchsorted(np.sort(scores[truth]), scores[truth])
    return float(np.mean(hits / found))


def _chances(logits: Floats, outcomes: Flags) -> Floats:
    return expit(np.where(outcomes, logits, -logits).astype(np.float64))


def _cuts(calibration: Calibration) -> Floats:
    """The thresholds, as logits."""
    return calibration.temperature * logit(np.array(calibration.thresholds or 0.5))


def _f1(chosen: Flags, truth: Flags) -> Floats:
    return 2 * (chosen & truth).sum(axis=0) / np.maximum(chosen.sum(axis=0) + truth.sum(axis=0), 1)


def _best_threshold(scores: Floats, truth: Flags) -> float:
    """Of those whose F1 is within one image of the best, the nearest to one half."""
    if truth.sum() < _FEWEST_POSITIVES:
        return 0.5
    f1 = _f1(scores[:, None] > _CANDIDATES, truth[:, None])
    good = _CANDIDATES[f1 > f1.max() - 0.5 / truth.sum()]
    return round(float(min(good, key=lambda threshold: abs(threshold - 0.5))), 2)

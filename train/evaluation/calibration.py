"""Make the top score mean what it says, and measure how well it does."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from train.evaluation.predictions import Floats, Predictions

BINS = 15
MAX_FACTOR = 16.0  # the temperature stays between this and its reciprocal

_PRECISION = 0.005  # as a share of the temperature
_MARGIN = 1e-7  # float32 scores reach 1
_PULL_TO_ONE = 0.001  # decides only where the data does not


@dataclass(frozen=True)
class ReliabilityBin:
    """The answers whose top score is above `low` and at most `high`."""

    low: float
    high: float
    images: int
    confidence: float  # their mean top score
    accuracy: float


def fit_temperature(correct: NDArray[np.bool_], confidence: Callable[[float], Floats]) -> float:
    """The divisor of the logits under which `confidence` best predicts which answers are right."""
    if not correct.size:
        return 1.0
    # Platt's targets: n right answers out of n are evidence for (n + 1) / (n + 2), not for certainty.
    right = int(correct.sum())
    targets = np.where(correct, (right + 1) / (right + 2), 1 / (correct.size - right + 2))

    def loss(log_temperature: float) -> float:
        # A log loss, because a squared error charges too little for a score that is sure and wrong.
        scores = confidence(math.exp(log_temperature)).astype(np.float64).clip(_MARGIN, 1 - _MARGIN)
        surprise = -(targets @ np.log(scores) + (1 - targets) @ np.log1p(-scores))
        return float(surprise) + _PULL_TO_ONE * log_temperature**2

    # The loss need not be convex, so a coarse grid picks the valley.
    limit = math.log(MAX_FACTOR)
    grid, step = np.linspace(-limit, limit, 9, retstep=True)
    best = min(grid, key=loss)
    valley = max(best - step, -limit), min(best + step, limit)
    found = minimize_scalar(loss, bounds=valley, options={"xatol": _PRECISION}).x
    return math.exp(min(best, found, key=loss))


def reliability_bins(predictions: Predictions, temperature: float) -> list[ReliabilityBin]:
    """Those of the `BINS` equal ranges of the top score that hold an answer, lowest first."""
    confidence = predictions.confidence(temperature)
    positions = np.ceil(confidence * BINS) - 1
    return [
        ReliabilityBin(
            low=position / BINS,
            high=(position + 1) / BINS,
            images=int(members.sum()),
            confidence=float(confidence[members].mean()),
            accuracy=float(predictions.correct[members].mean()),
        )
        for position in range(BINS)
        if (members := positions == position).any()
    ]


def expected_calibration_error(predictions: Predictions, temperature: float) -> float:
    """The gap between top score and accuracy in each bin, averaged over the images."""
    bins = reliability_bins(predictions, temperature)
    return sum(each.images * abs(each.accuracy - each.confidence) for each in bins) / len(
        predictions.examples
    )

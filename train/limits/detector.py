"""Fits the part of the exported graph that tells an unknown image, and applies it as the graph will."""

import numpy as np

from train.contract.limits import Array, Detector
from train.contract.results import KEEP_KNOWN, Unknown
from train.evaluation.outcome import Outcome
from train.evaluation.tasks import Task
from train.limits.clusters import Clusters

_MARGIN_SHARE = 0.5  # against the distance, when each is measured by its own spread


def fit_detector(clusters: Clusters, distances: Array, margins: Array) -> Detector:
    """From images that were new to both the clusters and the model."""
    weight = _MARGIN_SHARE * distances.std() / margins.std() if margins.size and margins.std() else 0
    parts = clusters._asdict() | {"margin_weight": np.array(weight, np.float32)}
    return Detector(parts, np.sort(distances - weight * margins))


def strangeness(detector: Detector, vectors: Array, margins: Array) -> Array:
    clusters = Clusters(*(detector.parts[name] for name in Clusters._fields))
    return clusters.distances(clusters.places(vectors)) - detector.parts["margin_weight"] * margins


def unknown_among(outcome: Outcome, detector: Detector, task: Task) -> Unknown:
    test, held_out = outcome.test, len(detector.held_out)
    if (threshold := detector.threshold(KEEP_KNOWN)) is None:
        return Unknown(held_out)
    if test.vectors is None:
        return Unknown(held_out, 0)
    flagged = strangeness(detector, test.vectors, task.margins(test.logits)) > threshold
    wrong = ~task.right(test, outcome.result.calibration)
    return Unknown(held_out, int(flagged.sum()), int((flagged & wrong).sum()))

"""One pass over the vectors, out of fold, gives both the audit and the detector of unknown images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from train.contract.limits import Array, Limits
from train.evaluation.folds import ENOUGH_SCORED
from train.evaluation.predictions import Integers, Predictions
from train.evaluation.tasks import Task
from train.limits import audit
from train.limits.clusters import Clusters
from train.limits.detector import fit_detector

_PARTS = 4


def study(task: Task, vectors: Array, folds: Sequence[Integers], rows: Integers, logits: Array) -> Limits:
    """`vectors` are those of the training and then the validation images, and `folds` divide the first.

    The model gave `logits` for the `rows` of them without having learnt from those.
    """
    examples, learnt = task.dataset.examples[: len(vectors)], np.arange(len(task.dataset.splits["train"]))
    groups, count = task.groups(examples), len(task.dataset.classes) + 1
    final = Clusters.of(vectors[learnt], groups[learnt], count)
    distances = np.full(len(vectors), np.nan, np.float32)
    doubts = np.full(len(vectors), np.nan, np.float32)
    suggested: dict[int, list[int]] = {}
    parts = [np.concatenate(folds[start::_PARTS]) for start in range(min(_PARTS, len(folds)))]
    for held in filter(np.size, [*parts, np.arange(len(learnt), len(vectors))]):
        rest = np.setdiff1d(learnt, held)
        clusters = final if len(rest) == len(learnt) else Clusters.of(vectors[rest], groups[rest], count)
        known = [examples[row] for row in rest]
        weights, biases = task.discriminant(clusters.places(vectors[rest]), clusters.centres, known)
        for chunk in _samples(held):
            places = clusters.places(vectors[chunk])
            answers = Predictions([examples[row] for row in chunk], (places @ weights + biases).astype("f4"))
            distances[chunk], (doubts[chunk], chosen) = clusters.distances(places), _doubts(task, answers)
            for row in audit.suspects(doubts[chunk]):
                suggested[int(chunk[row])] = np.flatnonzero(chosen[row]).tolist()
    detector = fit_detector(final, distances[rows], task.margins(logits))
    return Limits(detector, audit.findings(task.dataset, doubts, suggested, distances))


def _samples(rows: Integers) -> list[Integers]:
    """Parts that bound the memory. Each is a fair sample, to calibrate on."""
    count = 1 + len(rows) // ENOUGH_SCORED
    return [rows[start::count] for start in range(count)]


def _doubts(task: Task, answers: Predictions) -> tuple[Array, Array]:
    """The log odds against each label, and the classes that would be given instead."""
    calibration = replace(task.calibrate(answers), thresholds=())
    leads = task.leads(answers.logits, task.truth(answers.examples), calibration)
    return -leads / calibration.temperature, task.chosen(answers.logits, calibration)

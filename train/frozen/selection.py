"""Chooses the penalty and the anchor's weight on photos that a head has not seen, and fits the head."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from train.contract.manifest import Example, FitPlan
from train.contract.results import Calibration, Fit, Trial
from train.evaluation.folds import ENOUGH_SCORED, enough_of
from train.evaluation.predictions import Integers, Predictions
from train.evaluation.tasks import Task
from train.frozen.solver import Setting, Solver
from train.vectors.store import Array

_FOLD_TOLERANCE, _FINAL_TOLERANCE = 2e-4, 2e-6
# Names count if, alone, they make the labels e^5 times likelier than a blind guess does, which chance gives
# less than once in a hundred times. A few photos cannot show that, so a share of the most they could will do.
_TELLING_NATS, _TELLING_SHARE = 5.0, 0.4


class HeadChoice(NamedTuple):
    fit: Fit
    rows: Integers  # of the examples that were scored out of fold
    logits: Array  # of those


@dataclass(frozen=True)
class _Scored:
    predictions: Predictions
    calibration: Calibration
    losses: Array  # of each photo, after the temperature
    last_head: Array | None


def fit_head(
    solver: Solver, task: Task, examples: Sequence[Example], learnt: int, folds: list[Array], plan: FitPlan
) -> HeadChoice:
    """Assigns the head. The first `learnt` of `examples` are learnt from; any others are only scored."""
    everything = np.arange(learnt)
    held_out = [rows for rows in (*enough_of(folds), np.arange(learnt, len(examples))) if rows.size]
    scored_rows = np.concatenate([everything[:0], *held_out])
    trials: list[Trial] = []

    @cache
    def scored(setting: Setting) -> _Scored:
        logits, head = [solver.logits(everything[:0], solver.anchor)], None
        for rows in held_out:
            # Not from another fold's head, which has seen these photos.
            head = solver.fit(np.setdiff1d(everything, rows), setting, _FOLD_TOLERANCE).head
            logits.append(solver.logits(rows, head))
        predictions = Predictions([examples[row] for row in scored_rows], np.concatenate(logits))
        calibration = task.calibrate(predictions)
        losses = task.log_losses(predictions, calibration.temperature)
        if held_out:
            trials.append(
                Trial(*setting, float(task.right(predictions, calibration).mean()), float(losses.mean()))
            )
        return _Scored(predictions, calibration, losses, head)

    setting = _first_setting(solver, task, examples[:learnt], plan)
    while held_out and (better := next(_better(setting, plan, scored), None)):
        setting = better
    best = scored(setting)
    fitted = solver.fit(everything, setting, _FINAL_TOLERANCE, best.last_head)
    solver.assign(fitted.head)
    temperature, thresholds = best.calibration.temperature, list(best.calibration.thresholds)
    fit = Fit(*setting, fitted.iterations, temperature, len(scored_rows), trials, thresholds=thresholds)
    if held_out:
        fit.score = task.score(best.predictions)
    return HeadChoice(fit, scored_rows, best.predictions.logits)


def _first_setting(solver: Solver, task: Task, examples: Sequence[Example], plan: FitPlan) -> Setting:
    """The names have seen no photo, so whether they mean anything shows even without folds."""
    rows = np.arange(0, len(examples), math.ceil(len(examples) / ENOUGH_SCORED))
    by_names = Predictions([examples[row] for row in rows.tolist()], solver.logits(rows, solver.anchor))
    blind = float(task.log_losses(replace(by_names, logits=np.zeros_like(by_names.logits)), 1).sum())
    gain = blind - min(float(task.log_losses(by_names, temperature).sum()) for temperature in (1, 2, 4))
    telling = gain > min(_TELLING_NATS, _TELLING_SHARE * blind)
    return Setting(plan.penalties[0], plan.anchor_weights[0] if telling else min(plan.anchor_weights))


def _better(setting: Setting, plan: FitPlan, scored: Callable[[Setting], _Scored]) -> Iterator[Setting]:
    """The neighbours of `setting` that beat it by more than the luck of the sample."""
    neighbours = [setting._replace(penalty=each) for each in _beside(setting.penalty, plan.penalties)]
    weights = _beside(setting.anchor_weight, plan.anchor_weights)
    for neighbour in [*neighbours, *(setting._replace(anchor_weight=each) for each in weights)]:
        gains = scored(setting).losses - scored(neighbour).losses
        if gains.mean() > 2 * gains.std() / math.sqrt(len(gains)):
            yield neighbour


def _beside(value: float, choices: list[float]) -> list[float]:
    ordered = sorted(set(choices))
    place = ordered.index(value)
    return ordered[max(place - 1, 0) : place] + ordered[place + 1 : place + 2]

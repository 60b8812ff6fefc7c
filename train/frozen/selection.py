"""Chooses the penalty and the anchor's weight on photos that a head has not seen, and fits the head."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from train.contract.manifest import Example, FitPlan
from train.contract.runs import Fit, Trial
from train.evaluation.calibration import fit_temperature
from train.evaluation.predictions import Predictions
from train.frozen.folds import ENOUGH_SCORED
from train.frozen.solver import Setting, Solver
from train.vectors.store import Array

_FOLD_TOLERANCE, _FINAL_TOLERANCE = 2e-4, 2e-6
# Names count if, alone, they make the labels e^5 times likelier than a blind guess does, which chance gives
# less than once in a hundred times. A few photos cannot show that, so a share of the most they could will do.
_TELLING_NATS, _TELLING_SHARE = 5.0, 0.4


@dataclass(frozen=True)
class _Scored:
    predictions: Predictions
    temperature: float
    losses: Array  # of each photo, after the temperature
    last_head: Array


def fit_head(
    solver: Solver, examples: Sequence[Example], learnt: int, folds: list[Array], plan: FitPlan
) -> Fit:
    """Assigns the head. The first `learnt` of `examples` are learnt from; any others are only scored."""
    everything = np.arange(learnt)
    held_out = [*folds, np.arange(learnt, len(examples))] if len(examples) > learnt else folds
    trials: list[Trial] = []

    @cache
    def scored(setting: Setting) -> _Scored:
        logits, head = [], None
        for rows in held_out:
            # Not from another fold's head, which has seen these photos.
            head = solver.fit(np.setdiff1d(everything, rows), setting, _FOLD_TOLERANCE).head
            logits.append(solver.logits(rows, head))
        predictions = Predictions([examples[row] for row in np.concatenate(held_out)], np.concatenate(logits))
        temperature = fit_temperature(predictions)
        losses = predictions.log_losses(temperature)
        trials.append(Trial(*setting, predictions.top_k(1), float(losses.mean())))
        return _Scored(predictions, temperature, losses, np.asarray(head))

    setting = _first_setting(solver, examples[:learnt], plan)
    while held_out and (better := next(_better(setting, plan, scored), None)):
        setting = better
    best = scored(setting) if held_out else None
    fitted = solver.fit(everything, setting, _FINAL_TOLERANCE, best.last_head if best else None)
    solver.assign(fitted.head)
    temperature, photos = (best.temperature, len(best.losses)) if best else (1.0, 0)
    return Fit(*setting, fitted.iterations, temperature, photos, trials)


def _first_setting(solver: Solver, examples: Sequence[Example], plan: FitPlan) -> Setting:
    """The names have seen no photo, so whether they mean anything shows even without folds."""
    rows = np.arange(0, len(examples), math.ceil(len(examples) / ENOUGH_SCORED))
    by_names = Predictions([examples[row] for row in rows.tolist()], solver.logits(rows, solver.anchor))
    blind = len(rows) * math.log(solver.anchor.shape[1])
    gain = blind - min(by_names.log_losses(temperature).sum() for temperature in (1, 2, 4))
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

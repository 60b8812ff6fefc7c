"""Gets a slow network's answers from a quick one, by asking the slow one only where they might differ."""

from collections.abc import Callable

import numpy as np

from train.contract.results import Calibration
from train.evaluation.predictions import Floats
from train.evaluation.tasks import Task

_AT_ONCE, _FEWEST_SETTLED = 8, 16
_DEVIATIONS = 3.0  # the shifts are close to normal, so a lead this wide is all but never overturned


def settle_close_calls[Logits: Floats](
    rough: Logits, exact: Callable[[list[int]], Logits], task: Task, calibration: Calibration
) -> Logits:
    """`rough` logits, with `exact` ones in the rows whose answer rounding might have changed.

    It goes from the closest call outwards, until leads lie well beyond the shifts that it has seen.
    """
    logits, chosen = rough.copy(), task.chosen(rough, calibration)
    before = task.leads(rough, chosen, calibration)
    order, shifts = np.argsort(before, kind="stable"), np.empty(0)
    for start in range(0, len(order), _AT_ONCE):
        rows = order[start : start + _AT_ONCE]
        if start >= _FEWEST_SETTLED and before[rows[0]] > _DEVIATIONS * np.sqrt(np.mean(shifts**2)):
            break
        logits[rows] = exact(rows.tolist())
        shifts = np.append(shifts, task.leads(logits[rows], chosen[rows], calibration) - before[rows])
    return logits

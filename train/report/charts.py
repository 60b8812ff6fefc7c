"""The geometry of the charts, in percentages: a chart fits any width while its text keeps its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from train.folder.history import HistoryRow

_MOST_POINTS = 300
_MOST_INTERVALS = 5

type Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """A linear scale from 0 to `end`."""

    end: float
    step: float
    style: str  # a format specification for the ticks

    def position(self, value: float) -> float:
        return round(100 * value / self.end, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = (index * self.step for index in range(math.floor(self.end / self.step + 1e-6) + 1))
        return [(self.position(value), format(value, self.style)) for value in values]


SHARE_AXIS = Axis(1.0, 0.25, ".0%")
SCORE_AXIS = Axis(1.0, 0.25, "g")


@dataclass(frozen=True)
class Curve:
    name: str
    points: list[Point]
    last: float  # before any averaging


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    curves: list[Curve]
    style: str  # a format specification for the curves' values


def history_charts(history: Sequence[HistoryRow]) -> list[Chart]:
    if not history:
        return []
    last_epoch = history[-1].epoch or 1.0
    epochs = Axis(last_epoch, _round_step(last_epoch), "g")

    def chart(title: str, style: str, y: Axis | None = None, **fields: str) -> Chart:
        curves = [curve for name, field in fields.items() if (curve := _curve(name, history, field))]
        highest = max((value for curve in curves for _, value in curve.points), default=0.0)
        return Chart(title, epochs, y or _axis_up_to(highest), curves, style)

    return [
        chart("Loss", ".3g", training="loss"),
        chart("Accuracy", ".1%", SHARE_AXIS, training="accuracy", validation="valid_top1"),
        chart("Learning rate of the pretrained layers", ".2g", rate="pretrained_rate"),
        chart("Learning rate of the new layers", ".2g", rate="new_rate"),
    ]


def _curve(name: str, history: Sequence[HistoryRow], field: str) -> Curve | None:
    """`field` by epoch. In a long run each point is the mean of neighbouring rows."""
    values = np.array([getattr(row, field) for row in history], float)  # None becomes NaN
    points = np.column_stack([[row.epoch for row in history], values])[np.isfinite(values)]
    if not len(points):
        return None
    groups = np.array_split(points, min(len(points), _MOST_POINTS))
    return Curve(name, [tuple(group.mean(axis=0).tolist()) for group in groups], float(points[-1, 1]))


def _axis_up_to(highest: float) -> Axis:
    if highest <= 0:
        return Axis(1.0, 1.0, "g")
    step = _round_step(highest)
    return Axis(math.ceil(highest / step - 1e-6) * step, step, "g")


def _round_step(span: float) -> float:
    """The smallest 1, 2 or 5 times a power of ten that cuts `span` into few enough intervals."""
    power = 10.0 ** math.floor(math.log10(span / _MOST_INTERVALS))
    return next(
        factor * power for factor in (1, 2, 5, 10) if span / (factor * power) <= _MOST_INTERVALS + 1e-6
    )

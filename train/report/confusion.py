"""The confusion matrix in two views, both linear in size: a map of every class, and a grid with names."""

import math
from collections import defaultdict
from dataclasses import dataclass

from train.report.scores import Scores

GRID_CLASSES = 16  # as many as fit with their names and counts
_SHADES = 4
_NAMED_ROWS = 14
_FINEST_MARK = 1 / 160  # of the map's side; a cell of its own would be invisible among thousands


@dataclass(frozen=True)
class ShadedCells:
    """The map's marks of one colour, as the data of an SVG path."""

    right: bool
    shade: int
    path: str


@dataclass(frozen=True)
class ConfusionMap:
    layers: list[ShadedCells]
    mark_size: float  # in cells
    named_rows: range
    cells: list[tuple[int, int, int]]  # label, answer, images


def shade(scores: Scores, label: int, answer: int) -> int:
    """From 0 for an empty cell to `_SHADES`, by the cell's share of its row."""
    count = scores.cells[label, answer]
    if not count:
        return 0
    share = count / scores.classes[label].accuracy.total
    # Mistakes are mostly small shares, which the root spreads over the shades.
    return math.ceil(_SHADES * (share if label == answer else math.sqrt(share)))


def grid_classes(scores: Scores) -> list[int]:
    """Every class if all fit; otherwise those of the most confused pairs, partners side by side."""
    if len(scores.names) <= GRID_CLASSES:
        return list(range(len(scores.names)))
    chosen: list[int] = []
    for pair in scores.pairs:
        known = [label for label in (pair.first, pair.second) if label in chosen]
        new = [label for label in (pair.first, pair.second) if label not in chosen]
        if len(chosen) + len(new) > GRID_CLASSES:
            break
        place = chosen.index(known[0]) + 1 if known else len(chosen)
        chosen[place:place] = new
    return chosen


def confusion_map(scores: Scores) -> ConfusionMap | None:
    """None when the grid already shows every class."""
    classes = len(scores.names)
    if classes <= GRID_CLASSES:
        return None
    marks = defaultdict(list)
    for label, answer in scores.cells:
        marks[label != answer, shade(scores, label, answer)].append(f"M{answer} {label}h0")
    return ConfusionMap(
        # In this order, the worst mistakes are drawn on top.
        layers=[
            ShadedCells(not wrong, level, "".join(path)) for (wrong, level), path in sorted(marks.items())
        ],
        mark_size=round(max(1.0, classes * _FINEST_MARK), 2),
        named_rows=range(0, classes, math.ceil(classes / _NAMED_ROWS)),
        cells=[(label, answer, count) for (label, answer), count in scores.cells.items()],
    )

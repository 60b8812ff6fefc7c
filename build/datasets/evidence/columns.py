"""Decides which column of a table holds what, from its header or else from its cells."""

import re
from dataclasses import dataclass

from build.datasets.evidence.delimited import MAX_TITLE_ROWS, SAMPLED_ROWS, Row, separate_titles
from build.datasets.evidence.files import has_image_suffix
from build.datasets.listing import SPLIT_WORDS
from build.datasets.readings.classes import whole_number
from train.contract.commands import UserError

PATH_HEADER = re.compile("(image|img|photo|picture|file|f)(file)?(path|name|id)?s?|path|id|name")
LABEL_HEADER = re.compile("(label|class|cls|category|target)(name|id|index|idx)?(e?s)?")
SPLIT_HEADER = re.compile("split|set|subset|dataset|partition")
BOX_HEADERS = (("x1", "y1", "x2", "y2"), ("xmin", "ymin", "xmax", "ymax"), ("left", "top", "right", "bottom"))


@dataclass(frozen=True)
class Table:
    titles: list[Row]
    rows: list[Row]
    width: int
    path: int
    label: int
    split: int | None
    box: list[int]  # four columns, or none


def interpret(rows: list[Row]) -> Table:
    titles, header, rows = _separate_header(rows)
    names = _names(header) if header else []
    if not rows:
        raise UserError(f"{(header or titles[-1]).origin} is a header with no rows below it")
    if rows[0].names_image and not rows[-1].names_image and rows[-1].filled[0].lower() in ("total", "sum"):
        rows = rows[:-1]
    sample = rows[:SAMPLED_ROWS]

    def mostly_filled(column: int) -> bool:
        return 2 * sum(bool(row.cell(column)) for row in sample) >= len(sample)

    width = max(len(row.cells) for row in [header or sample[0], *sample])
    used = [column for column in range(width) if mostly_filled(column) or names[column : column + 1] > [""]]
    path = _path_column(sample, used, names)
    box = next(([names.index(name) for name in box] for box in BOX_HEADERS if set(box) <= set(names)), [])
    others = [column for column in used if column != path and column not in box]
    labels = [column for column in others if column < len(names) and LABEL_HEADER.fullmatch(names[column])]
    split = _split_column(rows, [c for c in others if c not in labels], names) if len(others) > 1 else None
    # Under a header, an unnamed column is the index that pandas writes.
    others = [column for column in others if column != split and (not names or names[column:][:1] != [""])]
    if not header and len(others) == 5 and path < others[0]:
        *box, last = others
        others = [last]
    if not labels and len(others) != 1:
        found = "no label beside the file name" if not others else "several columns that could be the label"
        raise UserError(
            f"{(header or rows[0]).origin}: {found}; give the list a header with columns `path` and `label` "
            "or, if folder names are the labels, add -o DATASET.name=ClassFolders"
        )
    label = _label_column(rows, labels or others, header or rows[0])
    # A first row whose file name has a mistyped suffix looks like a title, but for its label.
    known = {row.cell(label) for row in rows}
    rows = [row for row in titles if row.cell(path) and row.cell(label) in known] + rows
    titles = [row for row in titles if row not in rows[: len(titles)]]
    return Table(titles, rows, len(header.cells) if header else used[-1] + 1, path, label, split, box)


def _names(header: Row) -> list[str]:
    return [re.sub(r"[\W_]|^bbox", "", cell.lower()) for cell in header.cells]


def _separate_header(rows: list[Row]) -> tuple[list[Row], Row | None, list[Row]]:
    titles, body = separate_titles(rows)
    # Without image suffixes to go by, only the words of a header show where the data starts.
    above = titles if body[0].names_image else rows[:MAX_TITLE_ROWS]
    for index, row in reversed(list(enumerate(above))):
        patterns = (PATH_HEADER, LABEL_HEADER) if titles else (PATH_HEADER,)
        if len(row.filled) > 1 and any(pattern.fullmatch(n) for n in _names(row) for pattern in patterns):
            below = body if titles else rows[index + 1 :]
            return rows[:index] + titles[index + 1 :], row, [r for r in below if r.cells != row.cells]
    return titles, None, body


def _path_column(sample: list[Row], used: list[int], names: list[str]) -> int:
    def evidence(column: int) -> tuple[int, bool]:
        named = column < len(names) and PATH_HEADER.fullmatch(names[column]) is not None
        return sum(has_image_suffix(row.cell(column)) for row in sample), named

    return max(used, key=evidence, default=0)


def _split_column(rows: list[Row], candidates: list[int], names: list[str]) -> int | None:
    for column in candidates:
        named = column < len(names) and SPLIT_HEADER.fullmatch(names[column])
        spelled = sum(row.cell(column).lower() in SPLIT_WORDS for row in rows)
        if (named and spelled) or 2 * spelled > len(rows):
            return column
    return None


def _label_column(rows: list[Row], candidates: list[int], header: Row) -> int:
    """Of columns that agree with one another, such as a number and a name, the name."""
    combinations = {tuple(row.cell(column) for column in candidates) for row in rows}
    if any(len(set(values)) != len(combinations) for values in zip(*combinations, strict=True)):
        names = " and ".join(repr(header.cell(column)) for column in candidates)
        raise UserError(f"{header.origin}: columns {names} give different classes; rename all but one")
    return min(candidates, key=lambda column: whole_number(rows[0].cell(column)) is not None)

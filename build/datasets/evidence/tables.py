"""A side file as rows of text, whatever its format."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath

from build.datasets.evidence.headers import is_header_word

SAMPLED_ROWS = 100
MAX_TITLE_ROWS = 10
_TOTAL = re.compile(r"(grand )?(totals?|sum)\W*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    origin: str  # the file and line
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(eq=False)
class Table:
    """Only its start is read until `rows` is asked for, as most large tables turn out to name no picture."""

    file: str
    part: str  # of a file that holds several tables
    read: Callable[[], Iterable[Row]]  # the rows below the header
    header: Row | None = None
    titles: tuple[Row, ...] = ()
    guessed_encoding: str | None = None

    @property
    def name(self) -> str:
        """The words that describe it."""
        return f"{PurePosixPath(self.file).stem} {self.part}".strip()

    @cached_property
    def sample(self) -> list[Row]:
        return list(islice(self.read(), SAMPLED_ROWS))

    @cached_property
    def rows(self) -> list[Row]:
        return list(self.read())

    @cached_property
    def columns(self) -> list[int]:
        """Those that are named, or mostly filled."""
        width = max((len(row.cells) for row in [*self.sample, *filter(None, [self.header])]), default=0)
        return [
            column
            for column in range(width)
            if self.heading(column)
            or 2 * sum(bool(row.cell(column)) for row in self.sample) >= len(self.sample) > 0
        ]

    def heading(self, column: int) -> str:
        return self.header.cell(column) if self.header else ""

    def values(self, column: int) -> list[str]:
        return [row.cell(column) for row in self.rows]


def table_below_titles(
    file: str, part: str, read: Callable[[], Iterable[Row]], names_picture: Callable[[str], bool]
) -> Table:
    """Of rows as people type them: perhaps titles, perhaps a header, the data, and perhaps totals."""
    head = list(islice(read(), SAMPLED_ROWS))
    top = head[: MAX_TITLE_ROWS + 1]
    first = next((index for index, row in enumerate(top) if any(map(names_picture, row.cells))), None)
    # Without pictures to go by, only a header shows where the data starts.
    above = top if first is None else head[:first]
    body = head[1:] if first is None else head[first:]
    headers = [row for row in above if _is_worded(row, body)]
    header = headers[0 if first is None else -1] if headers else None
    if not header and first and _heads_columns(above[-1], body):
        header = above[-1]
    start = (head.index(header) + 1 if header else 0) if first is None else first
    # A first row whose file name is mistyped looks like a title, but for its label.
    known = {place for row in body for place in enumerate(row.cells) if place[1]}
    titles = tuple(
        row for row in head[:start] if row is not header and known.isdisjoint(enumerate(row.cells))
    )

    def data() -> Iterable[Row]:
        for index, row in enumerate(read()):
            is_total = _TOTAL.fullmatch(row.filled[0]) and not any(map(names_picture, row.cells))
            if not (is_total or (header and row.cells == header.cells) or (index < start and row in titles)):
                yield row

    return Table(file, part, data, header, titles)


def _is_worded(row: Row, body: list[Row]) -> bool:
    is_wide = len(row.filled) > 1 or all(len(each.filled) == 1 for each in body)
    repeats = sum(each.cells[1:] == row.cells[1:] != [] and each.cells != row.cells for each in body)
    return is_wide and not repeats and any(map(is_header_word, row.cells))


def _heads_columns(row: Row, body: list[Row]) -> bool:
    """Whether a row could be a header in words that we do not know."""
    is_data = any(cell.isdigit() or "." in cell or "/" in cell for cell in row.cells)
    repeats = any(
        ours == theirs != "" for each in body for ours, theirs in zip(row.cells, each.cells, strict=False)
    )
    return len(row.filled) == len(body[0].filled) > 1 and not is_data and not repeats

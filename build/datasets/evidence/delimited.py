"""Splits a list of images into rows and cells, however a spreadsheet or an editor saved it."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from build.datasets.evidence.files import has_image_suffix, read_text, relative
from train.contract.commands import UserError

DELIMITERS = ",;\t|"
SAMPLED_ROWS = 100
MAX_TITLE_ROWS = 10


@dataclass(frozen=True, slots=True)
class Row:
    origin: str  # the file and line
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def names_image(self) -> bool:
        return any(map(has_image_suffix, self.cells))

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def is_remark(line: str) -> bool:
    """Whether a line is a comment, Excel's note of the delimiter, or a Markdown fence."""
    return line.startswith(("# ", "sep=", "```"))


def read_rows(path: Path, root: Path, width: int, split_at_spaces: Callable[[str], list[str]]) -> list[Row]:
    """The rows of a table of at least `width` columns, without blank rows and comments."""
    text, name = read_text(path, root), relative(path, root)

    def rows(delimiter: str) -> Iterator[Row]:
        for line, cells in _lines(text, name, delimiter, split_at_spaces):
            row = Row(f"{name} line {line}", [cell.strip("\0").strip() for cell in cells])
            if "".join(row.cells).strip(DELIMITERS) and not is_remark(row.cells[0]):
                yield row

    def fit(delimiter: str) -> tuple[int, bool, int]:
        sample = [row for row in islice(rows(delimiter), SAMPLED_ROWS) if len(row.filled) >= width]
        images = sum(row.names_image for row in sample)
        widths = Counter(len(row.cells) for row in sample)
        # Spaces also split a table with tabs, but wrongly, so they lose a tie.
        return images, images > 0 and delimiter != " ", max(widths.values(), default=0)

    return list(rows(max(DELIMITERS + " ", key=fit)))


def _lines(
    text: str, name: str, delimiter: str, split_at_spaces: Callable[[str], list[str]]
) -> Iterator[tuple[int, list[str]]]:
    if delimiter == " ":
        for line, content in enumerate(io.StringIO(text), 1):
            # A spreadsheet quotes a lone cell, and pads it with delimiters.
            cells = [] if is_remark(content) else split_at_spaces(content.strip().rstrip(",;"))
            yield line, [cell.strip('"') for cell in cells]
        return
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{name} line {line}: {error}; is a quotation mark left open?") from None


def separate_titles(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows above the first that names an image, and the rest."""
    first = next((index for index, row in enumerate(rows[: MAX_TITLE_ROWS + 1]) if row.names_image), 0)
    return rows[:first], rows[first:]


def title_notes(titles: list[Row]) -> list[str]:
    return [f"{row.origin} names no image, so it is taken as a title" for row in titles]

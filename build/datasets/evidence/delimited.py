"""Splits a text file into rows and cells, however a spreadsheet or an editor saved it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from build.datasets.evidence.tables import SAMPLED_ROWS, Row
from build.datasets.evidence.words import split_word
from client.pictures import SUFFIXES, has_picture_suffix
from train.host.commands import UserError

DELIMITERS = ",;\t|"
_PATH_THEN_REST = re.compile(rf'(.+(?:{"|".join(map(re.escape, SUFFIXES))})"?)\s+(\S.*)', re.IGNORECASE)
_NUMBERS = re.compile(r"[-\d.\s]+")

type Splitter = Callable[[str], list[str]]
type Dialect = str | Splitter  # a delimiter, or a way to split at spaces


def is_remark(line: str) -> bool:
    """Whether a line is a comment, Excel's note of the delimiter, or a Markdown fence."""
    return line.startswith(("# ", "sep=", "```"))


def _path_first(line: str) -> list[str]:
    if match := _PATH_THEN_REST.fullmatch(line):
        return [match[1], *_rest(match[2])]
    return [line] if has_picture_suffix(line) else line.rsplit(maxsplit=1)


def _word_first(line: str) -> list[str]:
    first, *rest = line.split(maxsplit=1) or [""]
    return [first, *(_rest(rest[0]) if rest else [])]


def _rest(text: str) -> list[str]:
    """Several numbers are columns, while several words are one name."""
    return text.split() if _NUMBERS.fullmatch(text) else [text]


def delimited_rows(
    text: str,
    name: str,
    is_present: Callable[[str], bool],
    splitters: Sequence[Splitter] = (_word_first, _path_first, str.split),
) -> Callable[[], Iterator[Row]]:
    """A reader of the rows, without blank ones and comments. `is_present` knows the pictures' names."""
    start = "".join(islice(io.StringIO(text[: 2**20]), 2 * SAMPLED_ROWS))

    def fit(dialect: Dialect) -> tuple[int, ...]:
        sample = list(islice(_rows(start, name, dialect), SAMPLED_ROWS))
        found = [list(filter(is_present, row.cells[:32])) for row in sample]
        # Any small number may name a picture.
        present = sum(not all(map(str.isdecimal, cells)) for cells in found), sum(map(bool, found))
        wide = [row for row in sample if len(row.filled) > 1]
        named = sum(any(map(has_picture_suffix, row.cells[:32])) for row in wide)
        even = max(Counter(len(row.cells) for row in wide).values(), default=0)
        # Spaces also split a table with tabs, but wrongly, so they lose a tie.
        is_delimited = isinstance(dialect, str) and 2 * len(wide) > len(sample)
        is_whole = named == 0 and all(len(row.filled) == 1 and is_present(row.filled[0]) for row in sample)
        return *present, named, is_delimited or is_whole, dialect is _path_first and named > 0, even

    dialects: list[Dialect] = [each for each in DELIMITERS if each in start] or [","]
    dialect = max([*dialects, *splitters], key=fit)
    if not isinstance(dialect, str) and _ends_in_splits(start):
        dialect = partial(_with_last_word, dialect)
    return partial(_rows, text, name, dialect)


def _ends_in_splits(text: str) -> bool:
    lines = [line.split() for line in text.splitlines() if line.strip()][1:]
    return bool(lines) and all(len(words) > 2 and split_word(words[-1]) for words in lines)


def _with_last_word(split: Splitter, line: str) -> list[str]:
    before, _, last = line.rpartition(" ")
    return [*split(before), last]


def _rows(text: str, name: str, dialect: Dialect) -> Iterator[Row]:
    lines = _at_delimiters(text, name, dialect) if isinstance(dialect, str) else _at_spaces(text, dialect)
    for line, cells in lines:
        row = Row(f"{name} line {line}", [cell.strip("\0").strip() for cell in cells])
        if "".join(row.cells).strip(DELIMITERS) and not is_remark(row.cells[0]):
            yield row


def _at_spaces(text: str, split: Splitter) -> Iterator[tuple[int, list[str]]]:
    for line, content in enumerate(io.StringIO(text), 1):
        # A spreadsheet quotes a lone cell, and pads it with delimiters.
        cells = [] if is_remark(content) else split(content.strip().rstrip(",;"))
        yield line, [cell.strip('"') for cell in cells]


def _at_delimiters(text: str, name: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{name} line {line}: {error}; is a quotation mark left open?") from None

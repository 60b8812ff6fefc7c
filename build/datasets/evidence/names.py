"""Finds the names of classes that are written as numbers."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from build.datasets.evidence import headers
from build.datasets.evidence.delimited import is_remark
from build.datasets.evidence.files import folders_near, relative
from build.datasets.evidence.tables import Table
from build.datasets.evidence.text import read_text
from build.datasets.evidence.words import words_in
from train.host.commands import UserError

NAME_FILES = ("class_names.txt", "classes.txt", "names.csv")
HEADER = re.compile(r"(\w*(id|index|label)\W+)?(class|label|category|(class|label)?.?name)(e?s)?", re.I)
NUMBERED_NAME = re.compile(r"(\d{1,9})[\s,;:]+(.+)")
_NAMING_WORD = re.compile("(class|label|categor|synset|species).*|.*names?|map(ping)?")


@dataclass(frozen=True)
class ClassNames:
    origin: str
    names: list[str]
    numbers: list[int] | None = None  # known if the file gives them
    guessed_encoding: str | None = None


def find_class_names(root: Path, encoding: str | None, depth: int = 1) -> ClassNames | None:
    """From a file that can be nothing else."""
    candidates = (folder / name for folder in folders_near(root, depth) for name in NAME_FILES)
    path = next(filter(Path.is_file, candidates), None)
    return read_class_names(root, relative(path, root), encoding) if path else None


def other_class_names(tables: Iterable[Table], root: Path, encoding: str | None) -> list[ClassNames]:
    """From the tables that name no pictures, but whose names or headings speak of classes."""
    found = []
    for table in tables:
        described = " ".join([table.file.rpartition("/")[2], table.part, *map(table.heading, table.columns)])
        if not any(map(_NAMING_WORD.fullmatch, words_in(described))):
            continue
        if names := names_in(table):
            found.append(names)
        elif table.file.lower().endswith((".txt", ".names")) and not table.header:
            lines = [" ".join(row.filled) for row in table.rows]
            if len(set(lines)) == len(lines):
                found.append(read_class_names(root, table.file, encoding))
        elif len(table.columns) == 1 and (names := _one_a_row(table, table.columns[0], None)):
            found.append(names)
    return found


def names_in(table: Table) -> ClassNames | None:
    """Of a table with a column of numbers and one of names, neither of which repeats."""
    numeric = [
        column for column in table.columns if all(row.cell(column).isdecimal() for row in table.sample)
    ]
    if not numeric or len(table.columns) > 8 or (not table.header and len(table.columns) != 2):
        return None
    numbers = [int(value) for value in table.values(numeric[0]) if value.isdecimal()]
    if len(set(numbers)) < len(table.rows):
        return None

    def doubt(column: int) -> bool:
        heading = headers.plain(table.heading(column))
        return not (heading.endswith("name") or headers.LABEL.fullmatch(heading))

    worded = sorted(set(table.columns) - set(numeric), key=lambda column: (doubt(column), column))
    return _one_a_row(table, worded[0], numbers) if worded else None


def _one_a_row(table: Table, column: int, numbers: list[int] | None) -> ClassNames | None:
    names = list(map(tidy_name, table.values(column)))
    if len(set(names) - {""}) < len(names):
        return None
    if numbers:
        names = [name for _, name in sorted(zip(numbers, names, strict=True))]
    return ClassNames(table.file, names, sorted(numbers) if numbers else None, table.guessed_encoding)


def tidy_name(name: str) -> str:
    """One spelling for names that look the same: composed accents and plain, single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\0", "").split())


def read_class_names(root: Path, origin: str, encoding: str | None) -> ClassNames:
    """One name a line, perhaps after its number."""
    text = read_text(root, origin, encoding)
    lines = enumerate((line.strip().strip(",;").strip() for line in text.content.split("\n")), 1)
    numbered = [(number, line) for number, line in lines if line.strip('",;') and not is_remark(line)]
    if numbered and HEADER.fullmatch(numbered[0][1].replace('"', "")):
        del numbered[0]
    if not numbered:
        raise UserError(f"{origin} is empty; give it one class name a line, or remove it")
    names, numbers = _without_numbers([line for _, line in numbered])
    rows = [next(csv.reader([name])) for name in names]
    if origin.endswith(".csv") and all(len(row) > 1 for row in rows):
        raise UserError(f"{origin} has several columns; keep the names and, before them, any class numbers")
    line_of: dict[str, int] = {}
    for (line, _), written, row in zip(numbered, names, rows, strict=True):
        name = tidy_name(",".join(row) if written.startswith('"') else written)
        if line_of.setdefault(name, line) != line:
            raise UserError(
                f"{origin} line {line}: {name!r} is on line {line_of[name]} too; names must differ"
            )
    order = sorted(zip(numbers or range(len(names)), line_of, strict=True))
    return ClassNames(origin, [name for _, name in order], numbers and sorted(numbers), text.guessed)


def _without_numbers(lines: list[str]) -> tuple[list[str], list[int] | None]:
    """Drop a leading column that only numbers the lines, in any order."""
    matches = [match for line in lines if (match := NUMBERED_NAME.fullmatch(line))]
    numbers, names = [int(match[1]) for match in matches], [match[2] for match in matches]
    for first in (0, 1):
        if sorted(numbers) == list(range(first, first + len(lines))) and len(set(names)) == len(names):
            return names, numbers
    return lines, None

"""Reads a file of class names."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from build.datasets.evidence.delimited import is_remark
from build.datasets.evidence.files import folders_near, read_text, relative
from train.contract.commands import UserError

NAME_FILES = ("class_names.txt", "classes.txt", "names.csv")
HEADER = re.compile(r"(\w*(id|index|label)\W+)?(class|label|category|(class|label)?.?name)(e?s)?", re.I)
NUMBERED_NAME = re.compile(r"(\d{1,9})[\s,;:]+(.+)")


@dataclass(frozen=True)
class ClassNames:
    origin: str
    names: list[str]
    first_label: int | None = None  # known if the file numbers its lines


def find_class_names(root: Path, depth: int = 1) -> ClassNames | None:
    candidates = (folder / name for folder in folders_near(root, depth) for name in NAME_FILES)
    path = next(filter(Path.is_file, candidates), None)
    return _read_class_names(path, root) if path else None


def tidy_name(name: str) -> str:
    """One spelling for names that look the same: composed accents and plain, single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\0", "").split())


def _read_class_names(path: Path, root: Path) -> ClassNames:
    origin = relative(path, root)
    lines = enumerate((line.strip().strip(",;").strip() for line in read_text(path, root).split("\n")), 1)
    numbered = [(number, line) for number, line in lines if line.strip('",;') and not is_remark(line)]
    if numbered and HEADER.fullmatch(numbered[0][1].replace('"', "")):
        del numbered[0]
    if not numbered:
        raise UserError(f"{origin} is empty; give it one class name a line, or remove it")
    names, first_label = _without_numbers([line for _, line in numbered])
    rows = [next(csv.reader([name])) for name in names]
    if path.suffix == ".csv" and all(len(row) > 1 for row in rows):
        raise UserError(f"{origin} has several columns; keep the names and, before them, any class numbers")
    line_of: dict[str, int] = {}
    for (line, _), written, row in zip(numbered, names, rows, strict=True):
        name = tidy_name(",".join(row) if written.startswith('"') else written)
        if line_of.setdefault(name, line) != line:
            raise UserError(
                f"{origin} line {line}: {name!r} is on line {line_of[name]} too; names must differ"
            )
    return ClassNames(origin, list(line_of), first_label)


def _without_numbers(lines: list[str]) -> tuple[list[str], int | None]:
    """Drop a leading column that only counts the lines, and say where it starts."""
    matches = [match for line in lines if (match := NUMBERED_NAME.fullmatch(line))]
    numbers, names = [int(match[1]) for match in matches], [match[2] for match in matches]
    for first in (0, 1):
        if numbers == list(range(first, first + len(lines))) and len(set(names)) == len(names):
            return names, first
    return lines, None

"""Turns labels as they are written, numbers or names, into one list of classes for all splits."""

import csv
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from build.datasets.files import folders_near, read_text, relative
from build.datasets.listing import Entry, Listing, refuse_lines
from train.contract.commands import UserError, suggestion

NAME_FILES = ("class_names.txt", "classes.txt", "names.csv")
NAME_HEADER = re.compile(r"(\w*(id|index|label)\W+)?(class|label|category|(class|label)?.?name)(e?s)?", re.I)
NUMBERED_NAME = re.compile(r"(\d{1,9})[\s,;:]+(.+)")
WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:[.,]0+)?")
MISSING_VALUES = {"n/a", "#n/a", "na", "nan", "null", "-", "?"}


@dataclass(frozen=True)
class ClassNames:
    origin: str
    names: list[str]
    first_label: int | None = None  # known if the file numbers its lines


def find_class_names(root: Path, depth: int = 1) -> ClassNames | None:
    candidates = (folder / name for folder in folders_near(root, depth) for name in NAME_FILES)
    path = next(filter(Path.is_file, candidates), None)
    return _read_class_names(path, root) if path else None


def _read_class_names(path: Path, root: Path) -> ClassNames:
    origin = relative(path, root)
    lines = [line.strip().strip(",;").strip() for line in read_text(path, root).split("\n")]
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip('",;')]
    if numbered and NAME_HEADER.fullmatch(numbered[0][1].replace('"', "")):
        del numbered[0]
    if not numbered:
        raise UserError(f"{origin} is empty; give it one class name a line, or remove it")
    names, first_label = _without_numbers([line for _, line in numbered])
    line_of: dict[str, int] = {}
    for (line, _), name in zip(numbered, map(_unquoted, names), strict=True):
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


def _unquoted(name: str) -> str:
    return _composed(",".join(next(csv.reader([name]))).strip() if name.startswith('"') else name)


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def whole_number(label: str) -> int | None:
    match = WHOLE_NUMBER.fullmatch(label)
    return int(match[1]) if match else None


def name_classes(listing: Listing, known: ClassNames | None, first_label: int | None) -> Listing:
    """`listing` with its classes filled in, and each entry labelled with the name of one."""
    labels = sorted({entry.label for entry in listing.entries})
    numbers = {label: number for label in labels if (number := whole_number(label)) is not None}
    words = [label for label in labels if label not in numbers]
    notes, faults = list(listing.notes), {}
    if known is None and any(word.lower() not in MISSING_VALUES for word in words):
        name_of = {label: _composed(label) for label in labels}
        classes = sorted(set(name_of.values()))
    elif known is None:
        spellings = {numbers[label]: re.split("[.,]", label)[0] for label in sorted(numbers, reverse=True)}
        name_of = {label: spellings[number] for label, number in numbers.items()}
        classes = [spellings[number] for number in sorted(spellings)]
        faults = _out_of_range(numbers, first_label or 0, None)
        faults |= {word: f"{word!r} is not a class number" for word in words}
    else:
        classes, valid = known.names, set(known.names)
        name_of = {label: _composed(label) for label in labels if _composed(label) in valid}
        if len(name_of) < len(labels) and len(numbers) > len(words):
            first = _first_label(set(numbers.values()), known, first_label, notes)
            by_number = dict(enumerate(classes, first))
            name_of |= {label: by_number.get(number, "") for label, number in numbers.items()}
            faults = _out_of_range(numbers, first, known)
        for label in labels:
            if label not in name_of:
                faults[label] = f"{label!r} is not in {known.origin}; {suggestion(label, classes)}"
    refuse_lines([f"{e.origin or e.place}: {faults[e.label]}" for e in listing.entries if e.label in faults])
    entries = [replace(entry, label=name_of[entry.label]) for entry in listing.entries]
    return replace(listing, classes=classes, entries=entries, notes=notes)


def _first_label(numbers: set[int], known: ClassNames, stated: int | None, notes: list[str]) -> int:
    for first in (known.first_label, stated, 0 if 0 in numbers else None):
        if first is not None:
            return first
    if len(known.names) in numbers:
        notes.append(
            f"labels reach {len(known.names)} and none is 0, so 1 is the first name in {known.origin}"
        )
        return 1
    raise UserError(
        f"{known.origin} has {len(known.names)} names and the labels run from {min(numbers)} to "
        f"{max(numbers)}, so the first name could be class 0 or class 1; remove any title from the file, "
        "or say which with -o DATASET.first_label=0 or -o DATASET.first_label=1"
    )


def _out_of_range(numbers: dict[str, int], first: int, known: ClassNames | None) -> dict[str, str]:
    faults = {}
    for label, number in numbers.items():
        if number < first:
            hint = "; if yours count from 0, add -o DATASET.first_label=0" if number == 0 else ""
            faults[label] = f"class {number}, but classes in this format count from {first}{hint}"
        elif known and number > (last := first + len(known.names) - 1):
            hint = "; do some labels count from 1?" if first == 0 and number == last + 1 else ""
            faults[label] = f"class {number}, but {known.origin} names classes {first} to {last}{hint}"
    return faults

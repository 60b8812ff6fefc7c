"""Turns labels as they are written, numbers or names, into one list of classes for all splits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from build.datasets.evidence.names import ClassNames, tidy_name
from build.datasets.listing import Listing, as_label, encoding_note, refuse_lines
from train.host.commands import UserError, suggestion

WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:[.,]0+)?")
MISSING_VALUES = {"n/a", "#n/a", "na", "nan", "null", "-", "?"}
MAX_TITLE_LINES = 3


@dataclass
class _Naming:
    """What each written label turned out to be: a class, or a fault."""

    classes: list[str]
    names: dict[str, str]
    faults: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def whole_number(label: str) -> int | None:
    match = WHOLE_NUMBER.fullmatch(label)
    return int(match[1]) if match else None


def name_classes(
    listing: Listing, known: ClassNames | None, stated_first: int | None, usual_first: int | None = None
) -> Listing:
    """`listing` with its classes filled in, and each entry labelled with the name of one.

    The first class's number is the user's `stated_first` or else, if the format has one, `usual_first`.
    """
    labels = sorted({label for entry in listing.entries for label in entry.labels})
    numbers = {label: number for label in labels if (number := whole_number(label)) is not None}
    first = usual_first if stated_first is None else stated_first
    if known is None:
        numeric = numbers and all(label in numbers or label.lower() in MISSING_VALUES for label in labels)
        naming = _by_number(labels, numbers, first or 0) if numeric else _by_name(labels)
    else:
        valid = set(known.names)
        naming = _Naming(
            known.names, {label: tidy_name(label) for label in labels if tidy_name(label) in valid}
        )
        if len(naming.names) < len(labels) and 2 * len(numbers) > len(labels):
            naming = _by_position(numbers, known, first, is_stated=stated_first is not None)
        if known.guessed_encoding:
            naming.notes += encoding_note(known.origin, known.guessed_encoding, known.names)
        for label in set(labels) - naming.names.keys() - naming.faults.keys():
            naming.faults[label] = f"{label!r} is not in {known.origin}; {suggestion(label, known.names)}"
    faulty = ((entry, label) for entry in listing.entries for label in entry.labels if label in naming.faults)
    refuse_lines([f"{entry.origin or entry.place}: {naming.faults[label]}" for entry, label in faulty])
    entries = [
        replace(entry, label=as_label(naming.names[each] for each in entry.labels))
        for entry in listing.entries
    ]
    return replace(listing, classes=naming.classes, entries=entries, notes=listing.notes + naming.notes)


def _by_name(labels: list[str]) -> _Naming:
    names = {label: tidy_name(label) for label in labels}
    return _Naming(sorted(set(names.values())), names)


def _by_number(labels: list[str], numbers: dict[str, int], first: int) -> _Naming:
    """The numbers that occur are the classes, so it does not matter where they start."""
    spellings = {number: re.split("[.,]", label)[0] for label, number in numbers.items()}
    names = {label: spellings[number] for label, number in numbers.items()}
    faults = {label: f"{label!r} is not a class number" for label in labels if label not in numbers}
    faults |= {label: _too_low(number, first) for label, number in numbers.items() if number < first}
    return _Naming([spellings[number] for number in sorted(spellings)], names, faults)


def _by_position(numbers: dict[str, int], known: ClassNames, first: int | None, is_stated: bool) -> _Naming:
    naming, used, total = _Naming(known.names, {}), set(numbers.values()), len(known.names)
    if known.numbers:
        return _look_up(naming, numbers, known, known.numbers)
    mismatch = f"{known.origin} has {total} names and the labels run from {min(used)} to {max(used)}"
    if first is None and 0 in used:
        first = 0
    elif first is None and total in used:
        first = 1
        naming.notes.append(f"{mismatch}, so they count from 1")
    elif first is None:
        raise UserError(
            f"{mismatch}, so the first name could be class 0 or class 1; remove any title from the file, "
            "or say which with -o DATASET.first_label=0 or -o DATASET.first_label=1"
        )
    # Unnoticed, a title would give every class its neighbour's name.
    if (
        not is_stated
        and used == set(range(first, first + len(used)))
        and 0 < total - len(used) <= MAX_TITLE_LINES
    ):
        raise UserError(
            f"{mismatch}: either {known.names[0]!r} is a title, or the class {known.names[-1]!r} is empty. "
            f"Remove the title, or confirm the names with -o DATASET.first_label={first}"
        )
    return _look_up(naming, numbers, known, range(first, first + total))


def _look_up(naming: _Naming, numbers: dict[str, int], known: ClassNames, valid: Sequence[int]) -> _Naming:
    names, first, last, total = dict(zip(valid, known.names, strict=True)), valid[0], valid[-1], len(valid)
    for label, number in numbers.items():
        if number < first:
            naming.faults[label] = _too_low(number, first)
        elif number not in names:
            hint = "; do some labels count from 1?" if first == 0 and number == total else ""
            naming.faults[label] = f"class {number}, but {known.origin} names classes {first} to {last}{hint}"
        else:
            naming.names[label] = names[number]
    return naming


def _too_low(number: int, first: int) -> str:
    hint = "; if yours count from 0, add -o DATASET.first_label=0" if number == 0 else ""
    return f"class {number}, but classes in this format count from {first}{hint}"

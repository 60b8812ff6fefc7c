"""Tells whether an image has one class or any number of labels, and asks where either could be meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from build.datasets.listing import Entry, as_label
from build.datasets.readings.classes import MISSING_VALUES
from build.datasets.readings.reading import Reading
from train.host.commands import UserError

_SLIPS = 0.02  # of the images: so few with several labels may be mistakes
_LISTED = re.compile(r"\[(.*)\]")  # as Python prints a list
_RARE_IN_NAMES, _COMMON_IN_NAMES = (";", "|"), (",", "+", " ")
_CHOICE = "add -o DATASET.several_labels=true; for one class an image, add -o DATASET.several_labels=false"


def with_several_labels(
    reading: Reading, whole_names: Collection[str], stated: bool | None, separator: str | None
) -> Reading | None:
    """An entry for each image, with all its labels; or None, if each has one class.

    `whole_names` are those of class folders and of a names file, which are never taken apart.
    """
    if stated is False:
        _refuse_several(reading.entries)
        return None
    cells = {label for label in reading.classes if reading.tables and label not in whole_names}
    stated = stated or bool(separator)
    separator = _separator(cells) if separator is None else separator
    parts = {cell: _parts(cell, separator) for cell in cells}
    by_image: dict[object, list[Entry]] = defaultdict(list)
    for entry in [*reading.entries, *reading.blank]:
        by_image[entry.path, entry.box].append(entry)
    entries = [
        replace(rows[0], label=as_label(part for row in rows for part in parts.get(row.label, row.labels)))
        for rows in by_image.values()
    ]
    mixtures = [each for each in parts.values() if len(each) > 1]
    if not stated:
        many = sum(len(entry.labels) > 1 for entry in entries) > max(1, _SLIPS * len(entries))
        # Rows that give an image a second class stay as they are if they are few, and the build names them.
        is_listed = any(len(entry.labels) > 1 for entry in reading.entries)
        if not many and not mixtures:
            return None
        _refuse_rival_files(by_image.values())
        if not many or (mixtures and not is_listed and not _are_plainly_sets(parts.values(), separator)):
            entry = next(each for each in reading.entries if len(parts.get(each.label, ())) > 1)
            raise UserError(
                f"{entry.origin}: {'; '.join(entry.labels)!r} could be several labels, "
                f"or {'a slip' if is_listed else 'one name'}. For several, {_CHOICE}"
            )
    return replace(reading, entries=entries, blank={})


def _refuse_several(entries: Sequence[Entry]) -> None:
    for entry in (each for each in entries if len(each.labels) > 1):
        raise UserError(f"{entry.place} has {len(entry.labels)} classes, but DATASET.several_labels is false")


def _refuse_rival_files(images: Collection[list[Entry]]) -> None:
    """Rows of one file add up. Two files that differ may be an old one and a new one."""

    def file_of(entry: Entry) -> str:
        return entry.origin.rsplit(maxsplit=2)[0] if entry.origin else ""

    pairs = ((rows[0], rows[-1]) for rows in images)
    rivals = [
        (one, other) for one, other in pairs if one.label != other.label and file_of(one) != file_of(other)
    ]
    if len(rivals) > max(1, _SLIPS * len(images)):
        one, other = rivals[0]
        raise UserError(
            f"{one.place} is {one.label!r}, and {other.label!r} in {other.origin}; {len(rivals):,} images "
            f"are listed so. If each has all those labels, {_CHOICE}"
        )


def _parts(cell: str, separator: str) -> list[str]:
    if listed := _LISTED.fullmatch(cell):
        parts = [part.strip(" '\"") for part in listed[1].split(",")]
    else:
        labels = Entry("", cell).labels
        parts = cell.split(separator) if separator and len(labels) == 1 else labels
    return [part.strip() for part in parts if part.strip().lower() not in {"", *MISSING_VALUES}]


def _separator(cells: set[str]) -> str:
    """Empty if the cells seem to be whole names."""
    if any(len(Entry("", cell).labels) > 1 or _LISTED.fullmatch(cell) for cell in cells):
        return ""
    for separator in (*_RARE_IN_NAMES, *_COMMON_IN_NAMES):
        mixtures = [parts for cell in cells if len(parts := _parts(cell, separator)) > 1]
        uses = Counter(part for parts in mixtures for part in set(parts))
        if separator == " ":
            # Words stand in many names, but names are not more numerous than their words.
            is_likely = sum(map(cells.issuperset, mixtures)) > 1 or len(mixtures) > 2 * len(uses)
        else:
            recurs = (all(part in cells or uses[part] > 1 for part in parts) for parts in mixtures)
            is_likely = any(mixtures if separator in _RARE_IN_NAMES else recurs)
        if is_likely:
            return separator
    return ""


def _are_plainly_sets(cells: Collection[list[str]], separator: str) -> bool:
    """Not so `red orange`; nor `Ford; 2012`, with its fixed fields; nor `Rosa;canina`, a path in a tree."""
    if not separator:
        return True
    before = {(part, *parts[:place]) for parts in cells for place, part in enumerate(parts)}
    uses = Counter(each[0] for each in before)
    varies = len({len(parts) for parts in cells if parts}) > 1
    return separator != " " and varies and 4 * sum(count > 1 for count in uses.values()) > len(uses)

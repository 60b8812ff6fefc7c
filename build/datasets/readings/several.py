"""Refuses labels that are really several for one picture, of which each mixture would become a class."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from build.datasets.listing import Entry
from train.host.commands import UserError

SEPARATOR = ";"
_ONE_CLASS = "several labels for a photo are not supported"
_TOLERATED_SHARE = 0.02  # of pictures that are listed under two labels: slips, which the build reports


def refuse_mixtures(entries: Sequence[Entry], known_names: Collection[str]) -> None:
    """`known_names` are those of class folders and of a names file, which are whole by definition."""
    labels = {entry.label for entry in entries}
    if mixtures := set(_mixtures(labels)).difference(known_names):
        entry = next(entry for entry in entries if entry.label in mixtures)
        raise UserError(
            f"{entry.origin or entry.place}: {entry.label!r} could be several labels, or one name. "
            f"{_ONE_CLASS.capitalize()}; if each cell is one class, add -o DATASET.whole_labels=true"
        )


def refuse_repeated_rows(entries: Sequence[Entry]) -> None:
    by_picture: dict[object, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        by_picture[entry.path, entry.box].setdefault(entry.label, entry)
    repeated = [list(rows.values()) for rows in by_picture.values() if len(rows) > 1]
    if len(repeated) > max(1, _TOLERATED_SHARE * len(by_picture)):
        first, second = repeated[0][:2]
        raise UserError(
            f"{first.place} is {first.label!r}, and {second.label!r} in {second.origin}; "
            f"{len(repeated):,} images are listed so, but {_ONE_CLASS}"
        )


def _mixtures(labels: set[str]) -> Iterator[str]:
    yield from (label for label in labels if re.search(r"\S\s*[;|]\s*\S|^\[.*,.*\]$", label))
    # Commas and spaces stand in many names, so they count only if the parts turn up elsewhere.
    for separator in (",", "+", " "):
        parts = {
            label: [part.strip() for part in label.split(separator)] for label in labels if separator in label
        }
        uses = Counter(part for each in parts.values() for part in set(each))
        if separator == " ":
            mixed = [label for label, each in parts.items() if labels.issuperset(each)]
        else:
            mixed = [label for label, each in parts.items() if all(p in labels or uses[p] > 1 for p in each)]
        yield from mixed if len(mixed) > (separator == " ") else ()

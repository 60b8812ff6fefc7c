"""One way to label the pictures."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

from build.datasets.evidence.joins import Joined
from build.datasets.listing import Entry, count


class Trust(IntEnum):
    """How plainly something says that it is the labels."""

    DOUBTFUL = 0  # folders that are named like containers, or a column of remarks
    POSSIBLE = 1  # file names, or a column that only looks like classes
    LIKELY = 2  # class folders, a column such as `species`, or a bare list of paths and labels
    NAMED_COLUMN = 3
    NAMED_FILE = 4


@dataclass(eq=False)
class Reading:
    title: str
    option: str  # the settings that pick it
    trust: Trust
    entries: list[Entry]  # their splits are settled later, and some of their files may be missing
    tables: list[Joined] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # these stop the build if this reading is chosen
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    # Rows with no label, each with its fault, if any, should images have one class.
    blank: dict[Entry, str] = field(default_factory=dict)

    @cached_property
    def labels(self) -> dict[str, str]:
        return {entry.path: entry.label for entry in self.entries}

    @cached_property
    def classes(self) -> Counter[str]:
        return Counter(self.labels.values())

    @property
    def hardly_repeats(self) -> bool:
        """As captions and checksums do not; nor does a data set with one photo a class."""
        return len(self.labels) > 8 and 10 * len(self.classes) > 9 * len(self.labels)

    def pairs(self, other: Reading) -> set[tuple[str, str]]:
        """Our label and the other's, for the pictures that both label."""
        return {(self.labels[path], other.labels[path]) for path in self.labels.keys() & other.labels.keys()}

    def agrees_with(self, other: Reading) -> bool:
        """Whether both sort the pictures that they share in the same way, whatever they call the classes."""
        pairs = self.pairs(other)
        ours, theirs = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
        swaps_names = any(
            mine != its and mine in other.classes and its in self.classes for mine, its in pairs
        )
        numbered = all(label.isdecimal() for label in ours)  # one may count from 0 and the other from 1
        return len(pairs) == len(ours) == len(theirs) > 0 and (numbered or not swaps_names)

    def renamed_as(self, other: Reading) -> Reading:
        names = dict(self.pairs(other))
        entries = [replace(entry, label=names.get(entry.label, entry.label)) for entry in self.entries]
        return replace(self, entries=entries)

    def joined_with(self, other: Reading, entries: list[Entry]) -> Reading:
        title = self.title if other.title in self.title else f"{self.title}, {other.title}"
        return Reading(
            title,
            self.option,
            self.trust,
            self.entries + entries,
            self.tables + other.tables,
            self.faults + other.faults,
            self.notes + other.notes,
            other.left_out | self.left_out,
            self.blank | other.blank,
        )

    def describe(self, present: Collection[str]) -> str:
        names = ", ".join(sorted(self.classes)[:5]) + (", ..." if len(self.classes) > 5 else "")
        images = count(sum(path in present for path in self.labels), "image")
        return f"{self.title}: {images} in {count(len(self.classes), 'class', 'classes')} ({names})"

"""What a layout reads from a folder, before any image is opened."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from train.contract.manifest import Box, Split
from train.host.commands import UserError

SPLITS: tuple[Split, ...] = ("train", "valid", "test")
_NAMES_SHOWN = 20
_BETWEEN_LABELS = "\N{INVISIBLE SEPARATOR};"  # shows as a semicolon, and is in no name
COORDINATE = re.compile(r"[+-]?\d{1,9}([.,]\d*)?([eE][+-]?\d{1,2})?")
GROUPED_DIGITS = re.compile(r"[1-9]\d?[.,]\d{3}")


@dataclass(frozen=True, slots=True)
class Entry:
    """One image, labelled as the data set spells it."""

    path: str  # relative to the root, with forward slashes; or absolute
    label: str  # one of the listing's classes, by the time a layout returns it; or see `as_label`
    split: Split = "train"
    origin: str = ""  # the list and line that name the image, if any
    box: Box | None = None
    by_model: bool = False  # the label is a model's, so the image is only learnt from
    lesson: tuple[tuple[str, float], ...] = ()  # the scores to learn, by class, in place of the label

    @property
    def labels(self) -> list[str]:
        return self.label.split(_BETWEEN_LABELS) if self.label else []

    @property
    def place(self) -> str:
        return printable(f"{self.origin}: {self.path}" if self.origin else self.path)


@dataclass(frozen=True)
class Listing:
    root: Path
    description: str  # the layout that was found, for the user
    classes: list[str]
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)  # what was assumed
    why: str = ""  # what speaks for this layout
    sources: list[str] = field(default_factory=list)  # the side files that were used
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each file that is not used
    several_labels: bool = False  # an image may have any number of the classes

    @property
    def has_labels(self) -> bool:
        return any(entry.label for entry in self.entries)


@dataclass(frozen=True, kw_only=True)
class Layout(ABC):
    """One way to arrange images and labels in a folder. Register a subclass in `DATASETS` to add one."""

    first_label: Literal[0, 1] | None = None  # the number of the first class; None: tell from the data
    encoding: str | None = None  # of the text files that are not Unicode; None: guess it
    mend: list[str] = field(default_factory=list)  # audit files, whose rows are relabelled or left out
    lessons: str | None = None  # a teacher's answers, as `towerline fit --teacher` writes them

    rank: ClassVar[int] = 0  # `Auto` asks layouts in this order, so a user's own come first

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise UserError(f"DATASET.encoding: {self.encoding} is not an encoding; try cp1252") from None

    @abstractmethod
    def recognises(self, root: Path) -> bool:
        """Whether `root` is meant to be in this layout, even if `read` would find fault with it."""

    @abstractmethod
    def read(self, root: Path) -> Listing:
        """List the examples under `root`, or raise a `UserError`."""


def as_label(labels: Iterable[str]) -> str:
    """The label of an entry that has all these, or none."""
    return _BETWEEN_LABELS.join(sorted(set(labels)))


def parse_box(corners: Sequence[str]) -> Box | None:
    """`x1 y1 x2 y2`, the first and last pixel counting from 1, as edges. None unless it is beyond doubt."""
    if len(corners) != 4 or not all(COORDINATE.fullmatch(corner) for corner in corners):
        return None
    # Among whole numbers, "1,569" may be in the thousands or may have three decimals.
    if any(map(str.isdigit, corners)) and any(map(GROUPED_DIGITS.fullmatch, corners)):
        return None
    left, top, right, bottom = (float(corner.replace(",", ".")) for corner in corners)
    return max(left - 1, 0.0), max(top - 1, 0.0), right, bottom


def printable(text: str) -> str:
    """`text`, with the bytes of a file name that are not UTF-8 written as escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def encoding_note(file: str, encoding: str, texts: Iterable[str]) -> list[str]:
    """Shows what rests on a guess, so that a wrong one is seen."""
    shown = list(dict.fromkeys(text for text in texts if not text.isascii()))
    more = f", and {len(shown) - _NAMES_SHOWN:,} more" if len(shown) > _NAMES_SHOWN else ""
    note = (
        f"{file} is not Unicode, and is read as {encoding}: {', '.join(shown[:_NAMES_SHOWN])}{more}. "
        "If that is misspelt, state the encoding, as in -o DATASET.encoding=cp1252"
    )
    return [note] if shown else []


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def itemise(heading: str, items: Sequence[str]) -> str:
    return "\n  ".join([f"{heading}:", *items])


def refuse_lines(faults: Sequence[str]) -> None:
    """Stop with all the faulty lines, so that one round of editing mends them."""
    if faults:
        raise UserError(faults[0] if len(faults) == 1 else itemise(f"{len(faults):,} faulty lines", faults))

"""What a layout reads from a folder, before any image is opened."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from train.contract.commands import UserError
from train.contract.manifest import Box, Split

SPLITS: tuple[Split, ...] = ("train", "valid", "test")
SPLIT_WORDS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "valid",
    "valid": "valid",
    "validation": "valid",
    "test": "test",
    "testing": "test",
}
COORDINATE = re.compile(r"[+-]?\d{1,9}([.,]\d*)?([eE][+-]?\d{1,2})?")
GROUPED_DIGITS = re.compile(r"[1-9]\d?[.,]\d{3}")


@dataclass(frozen=True, slots=True)
class Entry:
    """One image, labelled as the data set spells it."""

    path: str  # relative to the root, with forward slashes; or absolute
    label: str  # one of the listing's classes, by the time a layout returns it
    split: Split = "train"
    origin: str = ""  # the list and line that name the image, if any
    box: Box | None = None

    @property
    def place(self) -> str:
        return printable(f"{self.origin}: {self.path}" if self.origin else self.path)


@dataclass(frozen=True)
class Listing:
    root: Path
    description: str  # the layout that was found, for the user
    classes: list[str]
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)  # what was left out or assumed


@dataclass(frozen=True, kw_only=True)
class Layout(ABC):
    """One way to arrange images and labels in a folder. Register a subclass in `DATASETS` to add one."""

    first_label: Literal[0, 1] | None = None  # the number of the first class; None: tell from the data

    rank: ClassVar[int] = 0  # `Auto` asks layouts in this order, so a user's own come first

    @abstractmethod
    def recognises(self, root: Path) -> bool:
        """Whether `root` is meant to be in this layout, even if `read` would find fault with it."""

    @abstractmethod
    def read(self, root: Path) -> Listing:
        """List the examples under `root`, or raise a `UserError`."""


def split_named_in(name: str) -> Split | None:
    """The split that a name such as `car_train_annotation` or `vallist01` stands for."""
    words = (word.removesuffix("list").removesuffix("set") for word in re.findall("[a-z]+", name.lower()))
    splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
    return splits[-1] if splits else None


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


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def itemise(heading: str, items: Sequence[str]) -> str:
    return "\n  ".join([f"{heading}:", *items])


def refuse_lines(faults: Sequence[str]) -> None:
    """Stop with all the faulty lines, so that one round of editing mends them."""
    if faults:
        raise UserError(faults[0] if len(faults) == 1 else itemise(f"{len(faults):,} faulty lines", faults))

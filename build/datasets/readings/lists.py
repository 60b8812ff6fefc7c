"""Lists of `path label`, as Caffe and PaddleVideo use, and CSV files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from build.datasets.evidence.columns import Table, interpret
from build.datasets.evidence.delimited import Row, read_rows, title_notes
from build.datasets.evidence.files import IMAGE_SUFFIXES, files_in, folders_in, relative
from build.datasets.evidence.locating import locate
from build.datasets.evidence.names import NAME_FILES, find_class_names
from build.datasets.listing import (
    SPLIT_WORDS,
    SPLITS,
    Entry,
    Layout,
    Listing,
    parse_box,
    refuse_lines,
    split_named_in,
)
from build.datasets.readings.classes import name_classes
from graphs.registry import DATASETS
from train.contract.commands import UserError
from train.contract.manifest import Split

LIST_FOLDERS = {"annotations", "labels", "lists", "meta", "splits"}
SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
PATH_THEN_LABEL = re.compile(rf'(.+(?:{SUFFIX})"?)\s+(\S.*)', re.IGNORECASE)
MENTIONS_IMAGE = re.compile(rf"(?:{SUFFIX})\b".encode(), re.IGNORECASE)
SAMPLED_BYTES = 8192


@dataclass(frozen=True)
class _Lists(Layout):
    """A list for each split, or one list for all the images."""

    kind: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    def recognises(self, root: Path) -> bool:
        return any(_is_list(path) for path in self._candidates(root))

    def read(self, root: Path) -> Listing:
        files = self._lists(root)
        listed = [read_list(path, root, split) for split, path in files.items()]
        listing = Listing(
            root,
            f"{self.kind} ({', '.join(relative(path, root) for path in files.values())})",
            [],
            locate([entry for entries, _ in listed for entry in entries], root),
            [note for _, notes in listed for note in notes],
        )
        return name_classes(listing, find_class_names(root), self.first_label)

    def _candidates(self, root: Path) -> list[Path]:
        folders = [root, *(folder for folder in folders_in(root) if folder.name.lower() in LIST_FOLDERS)]
        return [
            path
            for folder in folders
            for path in files_in(folder)
            if path.suffix.lower() in self.suffixes and path.name not in NAME_FILES and path.is_file()
        ]

    def _lists(self, root: Path) -> dict[Split, Path]:
        candidates = self._candidates(root)
        lists = [path for path in candidates if path.stem.lower() in SPLIT_WORDS or _is_list(path)]
        files = one_list_per_split(lists, root)
        if "train" in files:
            return files
        unnamed = [path for path in lists if not split_named_in(path.stem)]
        unnamed = [path for path in unnamed if path.stem.lower() == "labels"] or unnamed
        if len(unnamed) != 1:
            found = ", ".join(relative(path, root) for path in lists) or "none"
            raise UserError(f"{root} needs one training list, named train{self.suffixes[0]}; found {found}")
        return {"train": unnamed[0], **files}


@DATASETS.register
@dataclass(frozen=True)
class ListFiles(_Lists):
    rank = 3
    kind = "list files"
    suffixes = (".txt", ".list", ".lst")


@DATASETS.register
@dataclass(frozen=True)
class CsvFiles(_Lists):
    rank = 4
    kind = "CSV"
    suffixes = (".csv", ".tsv")


def _is_list(path: Path) -> bool:
    """Whether a file lists images, and is not just notes that mention one."""
    if path.stem.lower() == "train" or path.name.lower() in ("labels.csv", "train_labels.csv"):
        return True
    with path.open("rb") as file:
        # Without its zero bytes, UTF-16 is recognised too, and then refused by name.
        lines = [line for line in file.read(SAMPLED_BYTES).replace(b"\0", b"").splitlines() if line.strip()]
    mentions = sum(bool(MENTIONS_IMAGE.search(line)) for line in lines)
    return mentions > (0 if split_named_in(path.stem) else 1) and 3 * mentions >= len(lines)


def one_list_per_split(paths: list[Path], root: Path) -> dict[Split, Path]:
    files: dict[Split, Path] = {}
    for split in SPLITS:
        named = [path for path in paths if split_named_in(path.stem) == split]
        if len(named) > 1:
            names = " and ".join(relative(path, root) for path in named)
            raise UserError(f"{names} each list the {split} split; keep one of them in {root}")
        if named:
            files[split] = named[0]
    return files


def read_list(path: Path, root: Path, split: Split) -> tuple[list[Entry], list[str]]:
    """The entries of one list, with their paths as written, and notes on the rows left out."""
    rows = read_rows(path, root, 2, _path_and_label)
    if not rows:
        raise UserError(f"{relative(path, root)} is empty; list some images in it, or remove it")
    if split == "test" and all(len(row.filled) == 1 for row in rows):
        return [], [f"{relative(path, root)} has no labels, so it is left out"]
    table = interpret(rows)
    entries, faults = [], []
    for row in table.rows:
        try:
            entries.append(_entry(row, table, split))
        except ValueError as error:
            faults.append(f"{row.origin}: {error}")
    refuse_lines(faults)
    return entries, title_notes(table.titles)


def _path_and_label(line: str) -> list[str]:
    match = PATH_THEN_LABEL.fullmatch(line)
    if match:
        return list(match.groups())
    return [line] if line.lower().endswith(IMAGE_SUFFIXES) else line.rsplit(maxsplit=1)


def _entry(row: Row, table: Table, split: Split) -> Entry:
    name, label = row.cell(table.path), row.cell(table.label)
    if "\n" in name + label:
        raise ValueError("a quotation mark is left open")
    if not name or not label:
        raise ValueError(f"expected a file name and a label, found {' '.join(row.filled)[:200]!r}")
    if any(row.cells[table.width :]):
        raise ValueError("more cells than the other rows have; quote a name that holds the delimiter")
    if re.fullmatch(r"\d+(\s+\d+)+", label):
        raise ValueError(f"{label!r} is several labels, but an image has one class")
    if table.split is not None:
        if (word := row.cell(table.split).lower()) not in SPLIT_WORDS:
            raise ValueError(f"the split is {word!r}, but must be train, val or test")
        split = SPLIT_WORDS[word]
    return Entry(name, label, split, row.origin, parse_box([row.cell(column) for column in table.box]))

"""The annotation layout: `images/<split>/` and `annotations/<name>_<split>_annotation.txt`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from build.datasets.evidence.delimited import delimited_rows
from build.datasets.evidence.files import files_in, folders_in, relative
from build.datasets.evidence.locating import PictureIndex
from build.datasets.evidence.names import find_class_names
from build.datasets.evidence.split_folders import SplitFolders
from build.datasets.evidence.survey import Survey
from build.datasets.evidence.tables import MAX_TITLE_ROWS, Row
from build.datasets.evidence.text import read_text
from build.datasets.evidence.words import split_named_in
from build.datasets.listing import SPLITS, Entry, Layout, Listing, encoding_note, parse_box, refuse_lines
from build.datasets.readings.classes import name_classes, whole_number
from client.pictures import has_picture_suffix
from graphs.registry import DATASETS
from train.contract.manifest import Split
from train.host.commands import UserError

COLUMNS = "x1 y1 x2 y2 class image_name"
WIDTH = len(COLUMNS.split())


@DATASETS.register
@dataclass(frozen=True)
class Annotations(Layout):
    """A line for each image, `x1 y1 x2 y2 class image_name`, with classes from 1."""

    rank = 2

    def recognises(self, root: Path) -> bool:
        rows = (row for path in _annotation_files(root) for row in islice(self._rows(path, root)[0], 20))
        return any(len(row.filled) == WIDTH and has_picture_suffix(row.filled[-1]) for row in rows)

    def read(self, root: Path) -> Listing:
        files = _one_for_each_split(_annotation_files(root), root)
        survey = Survey(root)
        index = PictureIndex(survey, SplitFolders(survey.tree).of_picture)
        entries, notes, faults = [], [], []
        for split, path in files.items():
            (rows, guessed), listed = self._rows(path, root), []
            for number, row in enumerate(rows):
                cells = row.filled
                if len(cells) == WIDTH and whole_number(cells[4]) is not None:
                    listed.append(Entry(cells[5], cells[4], split, row.origin, parse_box(cells[:4])))
                elif not listed and number < MAX_TITLE_ROWS and not any(map(has_picture_suffix, cells)):
                    notes.append(f"{row.origin} names no image, so it is taken as a title")
                else:
                    faults.append(f"{row.origin}: expected `{COLUMNS}`, found {' '.join(cells)[:200]!r}")
            names = [entry.path for entry in listed]
            paths = index.locate(names, relative(path, root), split)
            entries += [replace(entry, path=found) for entry, found in zip(listed, paths, strict=True)]
            notes += encoding_note(relative(path, root), guessed, names) if guessed else []
        refuse_lines(faults)
        known = find_class_names(root, self.encoding)
        used = [*(relative(path, root) for path in files.values()), *([known.origin] if known else [])]
        why = f"{used[0]} has lines `{COLUMNS}`"
        listing = Listing(root, "the annotation layout", [], entries, notes, why, sources=used)
        return name_classes(listing, known, self.first_label, usual_first=1)

    def _rows(self, path: Path, root: Path) -> tuple[Iterator[Row], str | None]:
        text = read_text(root, relative(path, root), self.encoding)
        splitter = partial(str.split, maxsplit=WIDTH - 1)
        return delimited_rows(
            text.content, relative(path, root), has_picture_suffix, [splitter]
        )(), text.guessed


def _one_for_each_split(paths: list[Path], root: Path) -> dict[Split, Path]:
    files: dict[Split, Path] = {}
    for split in SPLITS:
        named = [path for path in paths if split_named_in(path.stem) == split]
        if len(named) > 1:
            names = " and ".join(relative(path, root) for path in named)
            raise UserError(f"{names} each list the {split} split; keep one of them in {root}")
        if named:
            files[split] = named[0]
    if "train" not in files:
        raise UserError(f"{root} has no annotations/<name>_train_annotation.txt")
    return files


def _annotation_files(root: Path) -> list[Path]:
    return [
        path
        for folder in folders_in(root)
        if folder.name.lower() == "annotations"
        for path in files_in(folder)
        if path.name.lower().endswith(("_annotation.txt", "_annotations.txt"))
    ]

"""The annotation layout: `images/<split>/` and `annotations/<name>_<split>_annotation.txt`."""

from dataclasses import dataclass
from pathlib import Path

from build.datasets.evidence.delimited import read_rows, separate_titles, title_notes
from build.datasets.evidence.files import files_in, folders_in
from build.datasets.evidence.locating import locate
from build.datasets.evidence.names import find_class_names
from build.datasets.listing import Entry, Layout, Listing, parse_box, refuse_lines
from build.datasets.readings.classes import name_classes, whole_number
from build.datasets.readings.lists import one_list_per_split
from graphs.registry import DATASETS
from train.contract.commands import UserError

COLUMNS = "x1 y1 x2 y2 class image_name"
WIDTH = len(COLUMNS.split())


@DATASETS.register
@dataclass(frozen=True)
class Annotations(Layout):
    """A line for each image, `x1 y1 x2 y2 class image_name`, with classes from 1."""

    rank = 2

    def recognises(self, root: Path) -> bool:
        return bool(_annotation_files(root))

    def read(self, root: Path) -> Listing:
        files = one_list_per_split(_annotation_files(root), root)
        if "train" not in files:
            raise UserError(f"{root} has no annotations/<name>_train_annotation.txt")
        entries, notes, faults = [], [], []
        for split, path in files.items():
            rows = read_rows(path, root, WIDTH, lambda line: line.split(maxsplit=WIDTH - 1))
            titles, _ = separate_titles(rows)
            for index, row in enumerate(rows):
                cells = row.filled
                if len(cells) == WIDTH and whole_number(cells[4]) is not None:
                    entries.append(Entry(cells[5], cells[4], split, row.origin, parse_box(cells[:4])))
                elif index < len(titles):
                    notes += title_notes([row])
                else:
                    faults.append(f"{row.origin}: expected `{COLUMNS}`, found {' '.join(cells)[:200]!r}")
        refuse_lines(faults)
        listing = Listing(root, "the annotation layout", [], locate(entries, root), notes)
        return name_classes(listing, find_class_names(root), self.first_label, usual_first=1)


def _annotation_files(root: Path) -> list[Path]:
    return [
        path
        for folder in folders_in(root)
        if folder.name.lower() == "annotations"
        for path in files_in(folder)
        if path.name.lower().endswith(("_annotation.txt", "_annotations.txt"))
    ]

"""Photos that have no labels yet, and the names of the classes to sort them into."""

import csv
from dataclasses import dataclass
from pathlib import Path

from build.datasets.evidence.names import read_class_names, tidy_name
from build.datasets.evidence.survey import Survey
from build.datasets.listing import Entry, Layout, Listing, encoding_note
from graphs.registry import DATASETS
from train.host.commands import UserError


@DATASETS.register
@dataclass(frozen=True, kw_only=True)
class Unsorted(Layout):
    """Every image under the folder, with no label."""

    classes: str  # a file with a name on each line, or names between commas

    def recognises(self, root: Path) -> bool:
        return False

    def read(self, root: Path) -> Listing:
        if self.mend:
            raise UserError("--mend is for labelled photos; correct the list of guesses instead")
        notes = []
        if "," in self.classes and not Path(self.classes).is_file():
            (written,) = csv.reader([self.classes.replace("\n", " ")], skipinitialspace=True)
            names = list(dict.fromkeys(filter(None, map(tidy_name, written))))
        else:
            known = read_class_names(Path(), str(Path(self.classes).expanduser()), self.encoding)
            names = known.names
            notes = (
                encoding_note(known.origin, known.guessed_encoding, names) if known.guessed_encoding else []
            )
        if len(names) < 2:
            raise UserError(f"--classes: a classifier needs two classes, but {self.classes} names fewer")
        return Listing(
            root, "unsorted photos", names, [Entry(path, "") for path in Survey(root).pictures], notes
        )

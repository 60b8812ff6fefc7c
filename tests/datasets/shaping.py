"""Describes a data set by templates, which are filled in for each of its photos."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass, field

from tests.datasets.pictures import picture, write

BIRDS = ("heron", "kite", "owl", "wren")
PHOTOS = 40
TWO, VAL, THREE = ("train", None, "test"), ("train", "val"), ("train", "val", "test")
IN_FOLDERS, FLAT = "{name}/{n}.jpg", "images/p{n}.jpg"
_SPLITS = ("train", "valid", "test")


@dataclass(frozen=True)
class Shape:
    """A template may use what `rows` gives: `n` is the photo's number, and `k` that of its class."""

    photo: str
    # By file: a line for each photo, of which repeats are dropped. A header may stand before a line break.
    lines: dict[str, str] = field(default_factory=dict)
    splits: tuple[str | None, ...] = ("train",)  # the data's words for train, valid and test
    label: str = "{name}"
    strays: tuple[str, ...] = ()  # pictures that must be left out
    documents: dict = field(default_factory=dict)  # by file: a function from all rows to its contents
    names: tuple[str, ...] = BIRDS

    def rows(self, names=None, first=0):
        names = names or self.names
        for index in range(PHOTOS):
            place = {3: 1, 4: 2}.get(index // len(names) % 5, 0)
            place = place if self.splits[place:] and self.splits[place] else 0
            k = index % len(names)
            row = {"n": index + first, "n1": index + first + 1, "k": k, "k1": k + 1, "name": names[k]}
            row |= {"split": self.splits[place], "stated": _SPLITS[place], "held": int(place > 0)}
            row |= {"kept": int(place == 0), "odd": index // 7 % 2, "Name": names[k].title()}
            row |= {"hot": ",".join(str(int(name == names[k])) for name in names), "all": ",".join(names)}
            path = self.photo.format(**row)
            file = posixpath.basename(path)
            yield row | {"path": path, "file": file, "stem": file.rpartition(".")[0]}

    def write(self, root, rows=None):
        """Returns the right reading: each photo's split and label."""
        rows = rows or list(self.rows())
        photos = [template.format(**row) for template in (self.photo, *self.strays) for row in rows]
        texts = defaultdict(dict)
        for file, template in self.lines.items():
            for row in rows:
                texts[file.format(**row)] |= dict.fromkeys(template.format(**row).split("\n"))
        write(root, dict.fromkeys(photos, picture(0, "JPEG")))
        write(root, {file: "\n".join(lines) + "\n" for file, lines in texts.items()})
        write(root, {file: contents(rows) for file, contents in self.documents.items()})
        return {row["path"]: (row["stated"], self.label.format(**row)) for row in rows}

"""Recognises a folder's layout."""

from dataclasses import dataclass
from pathlib import Path

from build.datasets.listing import SPLIT_WORDS, Layout, Listing, printable
from graphs.registry import DATASETS
from train.contract.commands import UserError


@DATASETS.register
@dataclass(frozen=True)
class Auto(Layout):
    """The first registered layout that recognises the folder."""

    def recognises(self, root: Path) -> bool:
        return False

    def read(self, root: Path) -> Listing:
        kinds = [kind for kind in DATASETS.components.values() if issubclass(kind, Layout)]
        for kind in sorted(kinds, key=lambda kind: kind.rank):
            try:
                layout = kind(first_label=self.first_label)
            except TypeError:  # it has settings without defaults, so the user has to name it
                continue
            if layout.recognises(root):
                return layout.read(root)
        raise UserError(
            f"{root} holds no labelled images; put them in a folder per class (cat/1.jpg, dog/2.jpg), "
            "or list them in train.txt (`path label`) or in a CSV file"
        )


def find_examples(root: Path, layout: Layout) -> Listing:
    """List the examples under `root` without opening them."""
    if not root.is_dir():
        cause = "is a file; pass the folder that holds it" if root.exists() else "does not exist"
        raise UserError(f"the data folder {root} {cause}")
    listing = layout.read(root.resolve())
    for name in (str(listing.root), *listing.classes):
        if printable(name) != name:
            raise UserError(f"the folder name {printable(name)} is not UTF-8; rename it")
    if not any(entry.split == "train" for entry in listing.entries):
        raise UserError(f"{root}, read as {listing.description}, has no training images")
    if all(name.lower() in SPLIT_WORDS for name in listing.classes):
        raise UserError(
            f"the images in {root} have splits but no labels; put them in a folder per class, or list them"
        )
    return listing

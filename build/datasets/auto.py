"""Recognises a folder's layout."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from build.datasets.evidence.survey import Survey
from build.datasets.listing import Layout, Listing, printable
from build.datasets.mending import mended
from build.datasets.readings.layouts import ByEvidence
from build.datasets.teaching import taught
from graphs.registry import DATASETS
from train.host.commands import UserError


@DATASETS.register
@dataclass(frozen=True, kw_only=True)
class Auto(ByEvidence):
    """A plug-in's layout or a named data set's, if one recognises the folder; otherwise by the evidence."""

    def read(self, root: Path) -> Listing:
        kinds = [kind for kind in DATASETS.components.values() if issubclass(kind, Layout)]
        shared = {field.name: getattr(self, field.name) for field in fields(Layout)}
        is_steered = self != Auto(**shared)
        for kind in sorted(kinds, key=lambda kind: kind.rank):
            if is_steered or kind.rank >= self.rank:
                break
            try:
                layout = kind(**shared)
            except TypeError:  # it has settings without defaults, so the user has to name it
                continue
            if layout.recognises(root):
                return layout.read(root)
        return super().read(root)


def find_examples(root: Path, layout: Layout) -> Listing:
    """List the examples under `root` without opening them, and account for every other file."""
    if not root.is_dir():
        cause = (
            "is a file; pass the folder that holds it, or a zip or tar" if root.exists() else "does not exist"
        )
        raise UserError(f"the data folder {root} {cause}")
    listing = layout.read(root.resolve())
    for name in (str(listing.root), *listing.classes):
        if printable(name) != name:
            raise UserError(f"the folder name {printable(name)} is not UTF-8; rename it")
    if not any(entry.split == "train" for entry in listing.entries):
        raise UserError(f"{root}, read as {listing.description}, has no training images")
    listing = listing if isinstance(layout, ByEvidence) and listing.left_out else _with_the_rest(listing)
    listing = taught(listing, layout.lessons) if layout.lessons else listing
    for file in layout.mend:
        listing = mended(listing, file, layout.encoding)
    return listing


def _with_the_rest(listing: Listing) -> Listing:
    survey, used = Survey(listing.root), {*listing.sources, *(entry.path for entry in listing.entries)}
    reasons = dict.fromkeys(survey.pictures, "no label names it") | dict.fromkeys(
        survey.others, "it is not an image"
    )
    return replace(
        listing, left_out={file: why for file, why in reasons.items() if file not in used} | listing.left_out
    )

"""From the DATA that a user names, a folder or an archive, to its listing."""

import tempfile
from dataclasses import replace
from pathlib import Path

from build.datasets.archives import archive_at, unpacked
from build.datasets.auto import find_examples
from build.datasets.listing import Entry, Layout, Listing
from build.datasets.screening import screened
from train.host.commands import UserError


def open_data(data: Path, layout: Layout, beside: Path) -> Listing:
    """An archive is unpacked into a folder in `beside`, which the run will read."""
    archive = archive_at(data)
    return _in_archive(archive, layout, beside, heads_only=False) if archive else find_examples(data, layout)


def preview_data(data: Path, layout: Layout) -> tuple[Listing, dict[Entry, str]]:
    """The images that seem usable, and the faults of the others. It leaves nothing behind."""
    if not (archive := archive_at(data)):
        return screened(find_examples(data, layout))
    with tempfile.TemporaryDirectory() as scratch:
        listing, faults = screened(_in_archive(archive, layout, Path(scratch), heads_only=True))
    return replace(listing, root=archive), faults


def _in_archive(archive: Path, layout: Layout, parent: Path, heads_only: bool) -> Listing:
    folder = unpacked(archive, parent, layout.encoding, heads_only).resolve()
    try:
        listing = find_examples(folder, layout)
    except UserError as error:
        raise UserError(f"in {archive}: {str(error).replace(str(folder), archive.name)}") from None
    for entry in listing.entries:
        is_added = entry.by_model and not entry.origin  # by --unlabelled, not by a list in the archive
        if not is_added and (Path(entry.path).is_absolute() or ".." in Path(entry.path).parts):
            raise UserError(f"in {archive}: {entry.place} lies outside the archive")
    return listing

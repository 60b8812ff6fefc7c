"""Joins the data's reader to a teacher. It runs only in our processes."""

import hashlib
from pathlib import Path

import msgspec

from build.config.options import BuildOptions
from build.datasets.listing import printable
from build.datasets.opening import open_data
from client.files import find_images
from serve.locating import version_of
from serve.teaching.lessons import lessons_of
from train.host.commands import UserError
from train.host.storage import write_atomically


def write_lessons(teacher: Path, unlabelled: Path | None, build: BuildOptions, out: Path) -> Path:
    """The file is named for its contents, so that an earlier run's report can still use its own."""
    config = build.resolve()
    listing = open_data(Path(config.data.root or "").expanduser(), config.layout, out)
    if not listing.has_labels or config.data.crop_to_box:
        raise UserError(
            "--teacher takes whole photos with labels; it goes with neither --classes nor crop_to_box"
        )
    own = {str((listing.root / entry.path).resolve()) for entry in listing.entries}
    found = find_images([str(unlabelled.resolve())]) if unlabelled else []
    others = [path for path in found if printable(path) == path and str(Path(path).resolve()) not in own]
    labelled = {
        entry.path: str(listing.root / entry.path) for entry in listing.entries if entry.split == "train"
    }
    with version_of(teacher) as version:
        lessons = lessons_of(version, listing.classes, listing.several_labels, labelled, others)
    contents = msgspec.json.encode(lessons)
    write_atomically(file := out / f"lessons-{hashlib.sha256(contents).hexdigest()[:12]}.json", contents)
    return file

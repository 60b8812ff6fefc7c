"""Finds the images that cannot be used, as far as their names and first bytes tell."""

import stat
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from build.datasets.listing import Entry, Listing, count, itemise, printable
from client.pictures import HEAD_BYTES, head_fault
from train.host.commands import UserError

MAX_FILE_BYTES = 2**30


def screened(listing: Listing) -> tuple[Listing, dict[Entry, str]]:
    """`listing` without such images, and the fault of each."""
    faults = {entry: fault for entry in listing.entries if (fault := _fault(listing.root, entry.path))}
    return replace(listing, entries=[entry for entry in listing.entries if entry not in faults]), faults


def fault_lines(faults: dict[Entry, str]) -> list[str]:
    return [f"{entry.place}: {fault}" for entry, fault in faults.items()]


def unusable_error(root: Path, faults: dict[Entry, str]) -> UserError:
    report = itemise(f"{count(len(faults), 'image')} in {root} cannot be used", fault_lines(faults))
    return UserError(f"{report}\nMend the data, or leave these out with -o DATASET.skip_unusable=true")


def refuse_one_class(listing: Listing, entries: Iterable[Entry]) -> None:
    trained = {label for entry in entries if entry.split == "train" for label in entry.labels}
    if len(trained) < 2 and listing.has_labels:
        found = f"only {next(iter(trained))!r} has" if trained else "none has"
        raise UserError(f"a classifier needs two classes, but in {listing.root} {found} training images")


def _fault(root: Path, name: str) -> str | None:
    if printable(name) != name or "\0" in name:
        return "its name is not UTF-8 text; rename it"
    path = root / name
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return "not a file"
        if status.st_size > MAX_FILE_BYTES:
            return f"larger than the limit of {MAX_FILE_BYTES // 2**30} GiB"
        with path.open("rb", buffering=0) as file:
            return head_fault(name, file.read(HEAD_BYTES))
    except FileNotFoundError:
        return "a link to a missing file" if path.is_symlink() else "missing"
    except OSError as error:
        return error.strerror

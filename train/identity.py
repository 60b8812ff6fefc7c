"""Tells whether two things are the same run, graph or data, and says what differs."""

import hashlib
from pathlib import Path

from train.contract.commands import UserError
from train.contract.manifest import Dataset


def describe_difference(first: dict[str, str], second: dict[str, str], there: str, here: str) -> str:
    keys = [key for key in first | second if first.get(key) != second.get(key)]
    return "; ".join(
        f"{key} is {first.get(key, 'unset')} {there} and {second.get(key, 'unset')} {here}"
        for key in keys[:4]
    )


def data_digest(dataset: Dataset, root: Path) -> str:
    """Of the files as they are now under `root`."""
    checksum = hashlib.sha256()
    for examples in dataset.splits.values():
        for example in examples:
            checksum.update((root / example.path).read_bytes())
    return checksum.hexdigest()


def locate_data(dataset: Dataset, moved_to: Path | None) -> Path:
    """The folder with the files that the graph was built on."""
    if moved_to is None:
        if not Path(dataset.root).is_dir():
            raise UserError(f"the data is no longer at {dataset.root}; say where it is with --data DIR")
        return Path(dataset.root)
    for examples in dataset.splits.values():
        for example in examples:
            file = moved_to / example.path
            if not file.is_file() or file.stat().st_size != example.size:
                fault = "differs from the file that the graph was built on" if file.exists() else "is missing"
                raise UserError(f"{file} {fault}; for other data, run build.graph with --data")
    return moved_to.resolve()

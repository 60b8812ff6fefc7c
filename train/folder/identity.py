"""Tells whether two things are the same run, graph or data, and says what differs."""

from pathlib import Path

from train.contract.manifest import Dataset
from train.host.commands import UserError


def describe_difference(first: dict[str, str], second: dict[str, str], there: str, here: str) -> str:
    keys = [key for key in first | second if first.get(key) != second.get(key)]
    return "; ".join(
        f"{key} is {first.get(key, 'unset')} {there} and {second.get(key, 'unset')} {here}"
        for key in keys[:4]
    )


def locate_data(dataset: Dataset, moved_to: Path | None) -> Path:
    """The folder that should hold the files that the graph was built on."""
    if moved_to is None and not Path(dataset.root).is_dir():
        raise UserError(f"the data is no longer at {dataset.root}; say where it is with --data DIR")
    if moved_to is not None and not moved_to.is_dir():
        raise UserError(f"--data: {moved_to} is not a folder")
    return (moved_to or Path(dataset.root)).resolve()

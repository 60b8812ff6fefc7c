"""Finds the folder that a list's file names start from."""

from dataclasses import replace
from itertools import product
from pathlib import Path

from build.datasets.evidence.files import FileFinder, folders_in, relative
from build.datasets.listing import SPLITS, Entry, split_named_in
from train.contract.commands import UserError
from train.contract.manifest import Split

SAMPLED_ENTRIES = 100


def locate(entries: list[Entry], root: Path) -> list[Entry]:
    """`entries`, with the names in their list turned into paths from `root`."""
    finder, located = FileFinder(), []
    for split in SPLITS:
        listed = [(entry, entry.path.replace("\\", "/")) for entry in entries if entry.split == split]
        if listed:
            sample = [name for _, name in listed[:: len(listed) // SAMPLED_ENTRIES + 1]]
            base = _best_base(root, split, sample, finder)
            for entry, name in listed:
                located.append(replace(entry, path=relative(finder.find(base / name) or base / name, root)))
    return located


def _best_base(root: Path, split: Split, names: list[str], finder: FileFinder) -> Path:
    folders = folders_in(root)
    for folder in list(folders):
        if folder.name.lower() == "images" or split_named_in(folder.name):
            folders += folders_in(folder)

    def named_for(wanted: Split | None) -> list[Path]:
        return [folder for folder in folders if split_named_in(relative(folder, root)) == wanted]

    def found(base: Path) -> int:
        return sum(finder.find(base / name) is not None for name in names)

    # Splits often reuse file names, so a test list is never matched against the training images.
    tiers = [[*named_for(split), root], named_for(None), named_for("train") if split == "valid" else []]
    for enough, bases in product((len(names) / 2, 1), tiers):
        scores = {base: found(base) for base in bases}
        most = max([enough, *scores.values()])
        best = [base for base, score in scores.items() if score == most]
        if len(best) > 1 and root not in best:
            first, second = (relative(base, root) for base in best[:2])
            raise UserError(f"{names[0]} is in both {first}/ and {second}/; list each path with its folder")
        if best:
            return best[0]
    return next(iter(named_for(split)), root)

"""Looks through folders as people keep them: with litter, links and names typed on another system."""

import os
from collections.abc import Iterator
from pathlib import Path

from train.contract.artifact import COPIES_SUFFIX

UNPACKED_SUFFIX = ".unpacked"
LITTER = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    *("__macosx", "icon\r", "@eadir", "lost+found", "__pycache__"),
}


def _children(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        kept = [child for child in found if not _is_litter(child.name)]
    return sorted(kept, key=lambda child: child.name)


def _is_litter(name: str) -> bool:
    return (
        name.startswith((".", "~$"))
        or name.lower() in LITTER
        or name.endswith((":Zone.Identifier", COPIES_SUFFIX, UNPACKED_SUFFIX))
    )


def _is_folder(child: os.DirEntry[str]) -> bool:
    # DirEntry.is_dir raises on a link that leads to itself.
    return os.path.isdir(child) if child.is_symlink() else child.is_dir()  # noqa: PTH112


def files_in(folder: Path) -> list[Path]:
    """In name order. A broken link counts as a file, so that it is reported."""
    return [folder / child.name for child in _children(folder) if not _is_folder(child)]


def folders_in(folder: Path) -> list[Path]:
    return [folder / child.name for child in _children(folder) if _is_folder(child)]


def folders_near(root: Path, depth: int) -> list[Path]:
    """`root` and its folders down to `depth`, the shallowest first."""
    levels = [[root]]
    for _ in range(depth):
        levels.append([child for folder in levels[-1] for child in folders_in(folder)])
    return [folder for level in levels for folder in level]


def files_under(folder: Path) -> Iterator[Path]:
    """Every file at any depth. Links to folders are followed, unless they lead back up."""

    def walk(current: Path, above: set[Path]) -> Iterator[Path]:
        if (real := current.resolve()) not in above:
            for child in _children(current):
                if _is_folder(child):
                    yield from walk(current / child.name, above | {real})
                else:
                    yield current / child.name

    return walk(folder, {parent.resolve() for parent in folder.parents})


def relative(path: Path, root: Path) -> str:
    """`path` as an example stores it: from the root if it lies there, so that the data can move."""
    return path.as_posix().removeprefix(f"{root.as_posix()}/")

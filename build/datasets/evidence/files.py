"""Looks through folders as people keep them: with litter, links and names typed on another system."""

import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from train.contract.commands import UserError

# Some of these cannot be decoded. They are listed so that the check names such a file and none goes missing.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".ppm", ".pgm"),
)
LITTER = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    *("__macosx", "icon\r", "@eadir", "lost+found", "__pycache__"),
}


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_image(path: Path) -> bool:
    """Whether a file is meant as an image: by its name or, failing that, by its content."""
    if has_image_suffix(path.name):
        return True
    if not path.is_file():
        return False
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            Image.open(path, formats=("JPEG", "PNG", "BMP", "GIF", "WEBP")).close()
    except (OSError, Image.DecompressionBombError) as error:
        return isinstance(error, Image.DecompressionBombError)
    return True


def _children(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        kept = [child for child in found if not _is_litter(child.name)]
    return sorted(kept, key=lambda child: child.name)


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in LITTER or name.endswith(":Zone.Identifier")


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
            yield from files_in(current)
            for child in folders_in(current):
                yield from walk(child, above | {real})

    return walk(folder, {parent.resolve() for parent in folder.parents})


def relative(path: Path, root: Path) -> str:
    """`path` as an example stores it: from the root if it lies there, so that the data can move."""
    return path.as_posix().removeprefix(f"{root.as_posix()}/")


def read_text(path: Path, root: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f'{relative(path, root)} line {line} is not UTF-8; save the file as UTF-8 ("CSV UTF-8" in Excel)'
        ) from None


class FileFinder:
    """Finds a listed file as Windows or macOS would: whatever its case and its form of accents."""

    def __init__(self) -> None:
        self._indexes: dict[Path, dict[str, list[str]]] = {}

    def find(self, path: Path) -> Path | None:
        """The one file that `path` can mean. An image's suffix may be left off."""
        if os.path.lexists(path):
            return path
        folder = self.find(path.parent) if path.parent != path else None
        matches = self._index(folder).get(_folded(path.name), []) if folder else []
        return folder / matches[0] if folder and len(matches) == 1 else None

    def _index(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._indexes:
            index = self._indexes[folder] = defaultdict(list)
            for child in _children(folder) if folder.is_dir() else []:
                index[_folded(child.name)].append(child.name)
                if has_image_suffix(child.name):
                    index[_folded(child.name.rpartition(".")[0])].append(child.name)
        return self._indexes[folder]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

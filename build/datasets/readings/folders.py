"""Class folders: `<class>/*.jpg`, or the same under `train/`, `val/` and `test/`."""

from dataclasses import dataclass
from pathlib import Path

from build.datasets.evidence.files import (
    files_in,
    files_under,
    folders_in,
    has_image_suffix,
    is_image,
    relative,
)
from build.datasets.evidence.names import find_class_names
from build.datasets.listing import Entry, Layout, Listing, count, printable, split_named_in
from build.datasets.readings.classes import name_classes, whole_number
from graphs.registry import DATASETS
from train.contract.commands import UserError
from train.contract.manifest import Split


@DATASETS.register
@dataclass(frozen=True)
class ClassFolders(Layout):
    """A folder's name labels every image under it."""

    rank = 5

    def recognises(self, root: Path) -> bool:
        return any(map(_holds_images, folders_in(root)))

    def read(self, root: Path) -> Listing:
        top = root
        # An archive often unpacks into a folder of its own.
        while len(inner := _image_folders(top)) == 1 and len(_image_folders(inner[0])) > 0:
            top = inner[0]
        splits = _split_folders(top)
        entries: list[Entry] = []
        notes = [
            f"{relative(folder, root)}/ is not a split with class folders, so it is left out"
            for folder in (_image_folders(top) if splits else [])
            if folder not in splits
        ]
        for parent, split in (splits or {top: "train"}).items():
            if loose := [path for path in files_in(parent) if has_image_suffix(path.name)]:
                notes.append(f"left out {_some(loose, 'image', root)} in no class folder")
            others: list[Path] = []
            for folder in folders_in(parent):
                before = len(entries)
                for path in files_under(folder):
                    if is_image(path):
                        entries.append(Entry(relative(path, root), folder.name, split))
                    else:
                        others.append(path)
                if len(entries) == before:
                    notes.append(f"the class folder {relative(folder, root)}/ is empty: it has no images")
            if others:
                notes.append(f"left out {_some(others, 'file', root)} of other kinds than images")
        labels = {entry.label for entry in entries}
        numbered = all(whole_number(label) is not None for label in labels)
        description = "class folders" + (f" in {', '.join(f'{f.name}/' for f in splits)}" if splits else "")
        listing = Listing(root, description, [], entries, notes)
        return name_classes(listing, find_class_names(root) if numbered else None, self.first_label)


def _holds_images(folder: Path) -> bool:
    return any(map(is_image, files_under(folder)))


def _image_folders(parent: Path) -> list[Path]:
    return list(filter(_holds_images, folders_in(parent)))


def _split_folders(top: Path) -> dict[Path, Split]:
    """The folders that are splits. One that holds only images is a class: people photograph trains."""
    folders = _image_folders(top)
    splits = {
        folder: split
        for folder in folders
        if (split := split_named_in(folder.name)) and _image_folders(folder)
    }
    if splits and "train" not in splits.values():
        raise UserError(
            f"{printable(str(next(iter(splits))))} is a split, but {top} has no train/<class>/ folders"
        )
    others = [folder for folder in folders if not split_named_in(folder.name)]
    if len(splits) == 1 and others:
        raise UserError(
            f"{next(iter(splits))} could be the training split, or a class like {others[0].name}/; "
            "if it is the split, pass it to --data, and if it is a class, rename it"
        )
    return splits


def _some(paths: list[Path], noun: str, root: Path) -> str:
    return f"{count(len(paths), noun)} ({relative(paths[0], root)}{', ...' if len(paths) > 1 else ''})"

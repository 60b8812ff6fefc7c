"""Tells the folders that are splits from classes that have a split's word in their name."""

from build.datasets.evidence.survey import Folder
from build.datasets.evidence.words import (
    family,
    is_container,
    is_generic,
    names_only_a_split,
    split_named_in,
)
from train.contract.manifest import Split


def unwrapped(folder: Folder) -> Folder:
    """An archive often unpacks into a folder of its own."""
    while len(folder.folders) == 1 and folder.folders[0].folders:
        folder = folder.folders[0]
    return folder


def class_like(folder: Folder) -> list[Folder]:
    """The folders in `folder` that could be classes."""
    return [child for child in unwrapped(folder).folders if not is_container(child.name)]


class SplitFolders:
    def __init__(self, tree: Folder) -> None:
        self.of_folder: dict[Folder, Split] = {}
        self.of_picture: dict[str, Split] = {}
        self.unclear: list[Folder] = []  # each could be a split, or a class
        self._visit(unwrapped(tree), None)

    def _visit(self, folder: Folder, split: Split | None) -> None:
        if split:
            self.of_picture |= dict.fromkeys(folder.own_pictures, split)
        # Within a split, only several could divide it again: test/train/ holds photos of trains.
        if len(found := self._among(folder.folders, split)) > bool(split):
            self.of_folder |= found
        for child in folder.folders:
            self._visit(child, self.of_folder.get(child, split))

    def _among(self, folders: list[Folder], within: Split | None) -> dict[Folder, Split]:
        named = {folder: split for folder in folders if (split := split_named_in(folder.name))}

        def is_plain(folder: Folder) -> bool:
            kin = {split for other, split in named.items() if family(other.name) == family(folder.name)}
            return names_only_a_split(folder.name) or len(kin) > 1

        plain = {folder: split for folder, split in named.items() if is_plain(folder)}
        if len(set(named.values())) == len(folders) > 1 and all(map(class_like, folders)):
            return named
        others = [folder for folder in folders if folder not in plain]
        if plain and (len(set(plain.values())) > 1 or all(is_generic(other.name) for other in others)):
            return plain
        if not within:
            stands_out = [folder for folder in folders if class_like(folder)]
            self.unclear += [
                folder
                for folder in named
                if class_like(folder) and (folder in plain or stands_out == [folder])
            ]
        return {}

"""The reading in which a folder's name labels every picture under it."""

from collections.abc import Iterator

from build.datasets.evidence.files import files_under, folders_in
from build.datasets.evidence.gathering import Evidence
from build.datasets.evidence.split_folders import class_like, unwrapped
from build.datasets.evidence.survey import Folder
from build.datasets.evidence.words import (
    folded,
    is_container,
    is_generic,
    is_unlabelled,
    names_only_a_split,
    says_only_pictures,
    split_named_in,
)
from build.datasets.listing import Entry, printable
from build.datasets.readings.classes import whole_number
from build.datasets.readings.reading import Reading, Trust

FOLDERS, INNER_FOLDERS = "folders", "inner_folders"
_SPLIT_NAMES = {"train": "training", "valid": "validation", "test": "test", None: ""}


def spelling_key(label: str) -> object:
    """Equal for two spellings of one class."""
    number = whole_number(label)
    return " ".join(folded(label).replace("_", " ").split()) if number is None else number


def folder_reading(evidence: Evidence, choice: str | None = None) -> Reading:
    return _Reader(evidence, choice).reading


def _is_initial(folder: Folder) -> bool:
    """As a/ is, with a/abbey/ and a/airfield/."""
    is_letter = len(folder.name) == 1 and folder.name.isalpha() and not folder.own_pictures
    return is_letter and all(
        len(name) > 2 and name.isidentifier() and name[0] == folder.name for name in folder.by_name
    )


class _Reader:
    def __init__(self, evidence: Evidence, choice: str | None) -> None:
        self._splits, self._is_chosen = evidence.split_folders, choice is not None
        self._root = evidence.survey.root
        self.reading = Reading("class folders", f"-o DATASET.labels={FOLDERS}", Trust.LIKELY, [])
        self._held_out: list[Folder] = []
        top = unwrapped(evidence.survey.tree)
        classes = list(self._class_folders(top))
        if choice == INNER_FOLDERS:
            classes = [inner for folder in classes for inner in folder.walk() if not inner.folders]
        self._judge(top, classes)
        known = {spelling_key(folder.name): folder.name for folder in classes}
        for folder in classes:
            self._label(folder, folder.name)
        for split in self._held_out:
            self._label_held_out(split, known)

    def _class_folders(self, parent: Folder) -> Iterator[Folder]:
        """Those that hold the training pictures."""
        folders = unwrapped(parent).folders
        splits = [folder for folder in folders if folder in self._splits.of_folder]
        holders = [
            folder for folder in folders if says_only_pictures(folder.name) and len(class_like(folder)) > 1
        ]
        if splits:
            inner = [folder for folder in splits if self._splits.of_folder[folder] == "train"]
            self._held_out += [folder for folder in splits if folder not in inner]
            self._leave_out(
                [folder for folder in folders if folder not in splits], "its folder is not a split"
            )
        elif all(is_container(each.name) or _is_initial(each) for each in folders) and any(
            map(class_like, folders)
        ):
            inner = folders
        elif holders and 5 * len(holders[0].pictures()) >= 4 * len(parent.pictures()):
            inner = holders[:1]
        else:
            inner = []
            self._note_empty(unwrapped(parent))
            self._leave_out(
                [each for each in folders if is_unlabelled(each.name)], "its folder says that it has no label"
            )
            yield from (folder for folder in folders if not is_unlabelled(folder.name))
        for folder in inner:
            yield from self._class_folders(folder)

    def _label_held_out(self, split: Folder, known: dict[object, str]) -> None:
        folders = split.folders
        while len(folders) == 1 and spelling_key(folders[0].name) not in known and folders[0].folders:
            folders = folders[0].folders
        has_classes = any(spelling_key(folder.name) in known for folder in folders)
        for folder in folders:
            if name := known.get(spelling_key(folder.name)):
                self._label(folder, name)
            elif has_classes and not is_generic(folder.name) and folder.name.lower() != "unknown":
                self._label(folder, folder.name)
            else:
                self._leave_out([folder], "its folder is named for no class of the training split")

    def _judge(self, top: Folder, classes: list[Folder]) -> None:
        reading, names = self.reading, sorted({folder.name for folder in classes})
        splits = [
            folder for folder in self._splits.of_folder if folder.path.count("/") <= top.path.count("/") + 1
        ]
        if splits:
            reading.title += f" in {', '.join(f'{folder.name}/' for folder in splits)}"
        if len(names) < 2 or all(map(is_container, names)):
            reading.trust = Trust.DOUBTFUL
        if self._held_out and "train" not in self._splits.of_folder.values():
            reading.faults.append(
                f"{self._held_out[0].path} is a split, but the data has no train/<class>/ folders"
            )
        if self._is_chosen:
            return
        doubts = [*self._doubts(classes, names)]
        if doubts:
            reading.trust = Trust.DOUBTFUL
            reading.faults.append(
                printable(f"{doubts[0]}; or, if the folders are classes, add {reading.option}")
            )
        if classes and all(len(class_like(folder)) > 1 for folder in classes):
            reading.notes.append(
                f"every class has folders of its own, such as {class_like(classes[0])[0].path}; "
                f"if those are the classes, add -o DATASET.labels={INNER_FOLDERS}"
            )

    def _doubts(self, classes: list[Folder], names: list[str]) -> Iterator[str]:
        if names and all(is_generic(name) and (name.isalpha() or split_named_in(name)) for name in names):
            yield f"{', '.join(names)}: these names are no labels. Put the images in a folder per class"
        has_flat = any(not folder.folders for folder in classes)
        for folder in classes:
            divided = any(
                class_like(each) for each in unwrapped(folder).folders if names_only_a_split(each.name)
            )
            if folder in self._splits.unclear:
                doubt = f"the {_SPLIT_NAMES[split_named_in(folder.name)]} split"
            elif divided or (has_flat and says_only_pictures(folder.name) and class_like(folder)):
                doubt = "a data set of its own"
            else:
                continue
            yield f"{folder.path} could be {doubt}, or a class. If it is all the data, name that folder"

    def _note_empty(self, parent: Folder) -> None:
        empty = [each.name for each in folders_in(self._root / parent.path) if not any(files_under(each))]
        self.reading.notes += [f"{parent.path}{name}/ is empty, so it is no class" for name in empty]

    def _label(self, folder: Folder, name: str) -> None:
        self.reading.entries += [Entry(picture, name) for picture in folder.pictures()]

    def _leave_out(self, folders: list[Folder], reason: str) -> None:
        self.reading.left_out |= {picture: reason for folder in folders for picture in folder.pictures()}

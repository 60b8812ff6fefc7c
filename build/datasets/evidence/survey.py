"""One walk through a data folder: its pictures, as a tree of folders, and its other files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from build.datasets.evidence.files import files_under, relative
from build.datasets.evidence.words import names_companions, says_only_pictures
from client.pictures import is_picture_file


@dataclass(eq=False)
class Folder:
    """One that holds pictures, at some depth."""

    name: str
    path: str  # from the root, with a closing slash
    own_pictures: list[str] = field(default_factory=list)
    by_name: dict[str, Folder] = field(default_factory=dict)

    @property
    def folders(self) -> list[Folder]:
        return list(self.by_name.values())

    def walk(self) -> Iterator[Folder]:
        yield self
        for folder in self.folders:
            yield from folder.walk()

    def pictures(self) -> list[str]:
        return [picture for folder in self.walk() for picture in folder.own_pictures]


class Survey:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.pictures: list[str] = []
        self.others: list[str] = []
        self.tree = Folder("", "")  # without the companions
        for path in files_under(root):
            (self.pictures if is_picture_file(path) else self.others).append(relative(path, root))
        for picture in self.pictures:
            self._folder_of(picture).own_pictures.append(picture)
        self.companions = {picture for folder in self._cut_companions() for picture in folder.pictures()}

    def _folder_of(self, picture: str) -> Folder:
        folder = self.tree
        for name in picture.split("/")[:-1]:
            if name not in folder.by_name:
                folder.by_name[name] = Folder(name, f"{folder.path}{name}/")
            folder = folder.by_name[name]
        return folder

    def _cut_companions(self) -> Iterator[Folder]:
        """Masks and thumbnails. `masks/` beside `images/` is no class, though `mask/` beside `bare/` is."""
        for folder in self.tree.walk():
            has_originals = any(map(says_only_pictures, folder.by_name))
            for child in folder.folders:
                if child.name.lower() == "thumbnails" or (has_originals and names_companions(child.name)):
                    yield folder.by_name.pop(child.name)

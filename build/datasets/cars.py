"""Stanford Cars as it is downloaded: the devkit, the single `cars_annos.mat`, or Kaggle's CSV files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from build.datasets.evidence.delimited import delimited_rows
from build.datasets.evidence.files import files_under, folders_near, relative
from build.datasets.evidence.names import ClassNames, find_class_names
from build.datasets.evidence.tables import table_below_titles
from build.datasets.evidence.text import read_text
from build.datasets.listing import Entry, Layout, Listing, parse_box, refuse_lines
from build.datasets.readings.classes import name_classes
from client.pictures import has_picture_suffix
from graphs.registry import DATASETS
from train.contract.manifest import Split
from train.host.commands import UserError

DEPTH = 2  # mirrors wrap the files in folders, as in car_devkit/devkit/
SINGLE_FILE, SINGLE_FOLDER = "cars_annos.mat", "car_ims"
# The two releases number their images differently, so their files cannot be mixed.
SPLIT_FILES: dict[Split, tuple[str, ...]] = {
    "train": ("cars_train_annos.mat", "anno_train.csv"),
    "test": ("cars_test_annos_withlabels.mat", "anno_test.csv"),
}
RELEASES = (
    f"{SINGLE_FILE} goes with {SINGLE_FOLDER}/, and cars_train_annos.mat or anno_train.csv with cars_train/"
)


@DATASETS.register
@dataclass(frozen=True)
class StanfordCars(Layout):
    rank = 1

    def recognises(self, root: Path) -> bool:
        return _find(root, SINGLE_FILE, *SPLIT_FILES["train"], "cars_meta.mat") is not None

    def read(self, root: Path) -> Listing:
        single, images = _find(root, SINGLE_FILE), _find(root, SINGLE_FOLDER)
        training = _find(root, *SPLIT_FILES["train"])
        notes, test = [], None
        if single and images:
            source, entries = single, _match(_read_mat(single, root, "train"), single, images, root)
        elif training:
            source, entries = training, _read_split(training, root, "train")
            if test := _find(root, *SPLIT_FILES["test"]):
                entries += _read_split(test, root, "test")
            else:
                missing = SPLIT_FILES["test"][training.suffix == ".csv"]
                notes.append(f"the test images are left out, because their labels, {missing}, are missing")
        elif single:
            raise UserError(f"{root} has {SINGLE_FILE} but no {SINGLE_FOLDER}/; {RELEASES}")
        else:
            raise UserError(f"{root} has no Stanford Cars training annotations; {RELEASES}")
        named = single if source == single else _find(root, "cars_meta.mat")
        names = _read_names(named, root) if named else find_class_names(root, self.encoding, DEPTH)
        used = [relative(path, root) for path in (source, test) if path] + ([names.origin] if names else [])
        why = f"{used[0]} is a file of that data set"
        listing = Listing(root, f"Stanford Cars ({used[0]})", [], entries, notes, why, sources=used)
        return name_classes(listing, names, self.first_label, usual_first=1)


def _find(root: Path, *names: str) -> Path | None:
    folders = folders_near(root, DEPTH)
    return next((path for name in names for folder in folders if (path := folder / name).exists()), None)


def _read_split(path: Path, root: Path, split: Split) -> list[Entry]:
    images = _find(root, f"cars_{split}", split)
    if images is None:
        raise UserError(f"{root} has {relative(path, root)} but no cars_{split}/; {RELEASES}")
    entries = _read_mat(path, root, split) if path.suffix == ".mat" else _read_csv(path, root, split)
    return _match(entries, path, images, root)


def _match(entries: list[Entry], source: Path, images: Path, root: Path) -> list[Entry]:
    """Find each image by its name alone, since Kaggle sorts them into class folders."""
    by_name = {path.name.lower(): path for path in files_under(images)}
    names = [entry.path.replace("\\", "/").rpartition("/")[2] for entry in entries]
    if not any(name.lower() in by_name for name in names):
        raise UserError(f"no image of {relative(source, root)} is in {images}; {RELEASES}")
    return [
        replace(entry, path=relative(by_name.get(name.lower()) or images / name, root))
        for entry, name in zip(entries, names, strict=True)
    ]


def _read_csv(path: Path, root: Path, split: Split) -> list[Entry]:
    name = relative(path, root)
    read = delimited_rows(read_text(root, name, None).content, name, has_picture_suffix)
    rows = table_below_titles(name, "", read, has_picture_suffix).rows
    refuse_lines([f"{row.origin}: expected `file,x1,y1,x2,y2,class`" for row in rows if len(row.filled) != 6])
    return [
        Entry(row.filled[0], row.filled[5], split, row.origin, parse_box(row.filled[1:5])) for row in rows
    ]


def _read_mat(path: Path, root: Path, split: Split) -> list[Entry]:
    name = relative(path, root)
    try:
        return [
            Entry(
                str(record.get("fname") or record["relative_im_path"]),
                str(record["class"]),
                "test" if record.get("test") else split,
                f"{name} record {number}",
                parse_box([str(record[f"bbox_{corner}"]) for corner in ("x1", "y1", "x2", "y2")]),
            )
            for number, record in enumerate(_variable(path, "annotations"), 1)
        ]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} does not hold labelled Stanford Cars annotations ({error!r})") from None


def _read_names(path: Path, root: Path) -> ClassNames:
    return ClassNames(relative(path, root), [str(name) for name in _variable(path, "class_names")])


def _variable(path: Path, name: str) -> Any:
    from scipy.io import loadmat

    try:
        value = loadmat(str(path), simplify_cells=True, variable_names=[name])[name]
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise UserError(f"{path} is damaged or lacks `{name}` ({error}); download it again") from None
    # SciPy unwraps an array of one element.
    return [value] if isinstance(value, dict | str) else value

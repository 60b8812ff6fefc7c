"""`fit`, `load`, and the model that both give."""

import json
import os
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from towerline.errors import InputError
from towerline.images import batches
from towerline.processes.parent import Process, call_alone
from towerline.results import Answer, Evaluation

type Place = str | os.PathLike[str]
type Settings = Mapping[str, object] | None  # by their dotted keys, as for `-o`


class Model:
    """It keeps a process, with the network loaded, until it is closed or dropped. Threads may share it."""

    def __init__(self, model: Place, report: Path | None = None) -> None:
        self.path = Path(model).expanduser().absolute()
        self.report = report  # of the run, if `fit` made this model
        self._process: Process | None = None
        self._turn = threading.RLock()
        version, classes, result = self._call("towerline.tasks:open_model", self.path)
        if version.is_relative_to(self.path):  # so that a newer version cannot take its place
            self.path = version
        self.classes: list[str] = classes
        self.result: dict[str, Any] | None = result  # the run's result.json

    def __repr__(self) -> str:
        return f"towerline.load({str(self.path)!r})"

    def __reduce__(self) -> tuple[type[Self], tuple[Path, Path | None]]:
        return type(self), (self.path, self.report)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def predict(self, images: object, top_k: int = 5) -> list[Answer]:
        """An answer for each image, in order. A bad one has an `error`, and the others are answered.

        `images` is one or many files, folders, globs, bytes of files, Pillow images or uint8 RGB arrays.
        """
        return list(self.stream(images, top_k))

    def stream(self, images: object, top_k: int = 5) -> Iterator[Answer]:
        """As `predict`, with only a few images and answers in memory at a time."""
        if not isinstance(top_k, int) or top_k < 1:
            raise InputError(f"top_k must be a whole number from 1 on, not {top_k!r}")
        for batch in batches(images, lambda place: self._call("client.files:find_images", [place])):
            yield from self._call("towerline.tasks:predict", self.path, batch, top_k)

    def evaluate(self, data: Place, *, report: Place | None = None, settings: Settings = None) -> Evaluation:
        """On every labelled image in `data`. With `report`, it also writes that page."""
        return call_alone(
            "towerline.tasks:evaluate_one", self.path, Path(data), _words(settings), _path(report)
        )

    def export(self, path: Place, format: Literal["onnx", "litert"] | None = None) -> Path:
        """Writes one file. Without a `format`, the suffix tells it: .onnx or .tflite."""
        return call_alone("towerline.tasks:export_file", self.path, format, Path(path), quiet=True)

    def close(self) -> None:
        """Frees the memory. The next call loads the model again."""
        with self._turn:
            if self._process:
                self._process.close()

    def _call(self, function: str, *arguments: object) -> Any:
        with self._turn:
            if not (self._process and self._process.is_open):
                self._process = Process()
                weakref.finalize(self, self._process.close)
            return self._process.call(function, *arguments)


def load(model: Place) -> Model:
    """`model` is a version folder, its base path for the newest version, or a run folder."""
    return Model(model)


def fit(
    data: Place,
    *,
    model: str | None = None,
    out: Place = "out",
    recipe: str | None = None,
    pretrained: Place | None = None,
    config: Place | None = None,
    settings: Settings = None,
    towers: int = 1,
    run_dir: Place | None = None,
    validate: bool = False,
    weights: Place | None = None,
    name: str | None = None,
    int8: bool | None = None,
    accelerate: bool = True,
    check_images: int = 2000,
    mend: Place | Sequence[Place] = (),
    keep_known: float = 0.95,
    force: bool = False,
    classes: Place | Sequence[str] | None = None,
    teacher: Place | Model | None = None,
    unlabelled: Place | None = None,
    tune_minutes: float = 15,
    quiet: bool = False,
) -> Model:
    """Build, train and export, as `towerline fit` does with these flags. Calling again resumes."""
    texts = {"photos": data, "pretrained": pretrained}
    paths = {"out": out, "config": config, "run_dir": run_dir, "weights": weights, "unlabelled": unlabelled}
    paths["teacher"] = teacher.path if isinstance(teacher, Model) else teacher
    flags = {
        **{key: None if text is None else os.fspath(text) for key, text in texts.items()},
        **{key: _path(path) for key, path in paths.items()},
        "network": model,
        "recipe": recipe,
        "overrides": _words(settings),
        "towers": towers,
        "data": "",
        "validate": validate,
        "name": name,
        "int8": int8,
        "accelerate": accelerate,
        "check_images": check_images,
        "mend": [os.fspath(file) for file in ([mend] if isinstance(mend, str | os.PathLike) else mend)],
        "keep_known": keep_known,
        "force": force,
        "classes": None if classes is None else _names(classes),
        "tune_minutes": tune_minutes,
    }
    if not flags["photos"]:
        raise InputError("fit needs the folder or the archive of the photos")
    return Model(*call_alone("towerline.tasks:fit", flags, quiet=quiet))


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place).expanduser()


def _names(classes: Place | Sequence[str]) -> str:
    if isinstance(classes, str | os.PathLike):
        return os.fspath(classes)
    return "".join('"{}",'.format(name.replace('"', '""')) for name in classes) or ","


def _words(settings: Settings) -> list[str]:
    return [
        f"{key}={json.dumps(value, ensure_ascii=False, default=str)}"
        for key, value in (settings or {}).items()
    ]

"""The stages joined into what the commands and the Python interface offer. It runs only in our processes."""

import atexit
import pickle
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from serve.locating import name_of, version_of
from serve.portable.converters import FORMATS
from serve.portable.stage import check_installed, export_portable
from towerline.results import Answer, Evaluation
from train.host.commands import UserError

if TYPE_CHECKING:
    from client.files import ImageFile
    from serve.runtime.predictor import Predictor


def fit(flags: dict[str, Any]) -> tuple[Path, Path]:
    """The version, and the report."""
    from towerline import fitting, options

    fitted = fitting.fit(options.FitOptions.of(Namespace(**flags)))
    print(f"{fitted.run.result}\nReport: {fitted.run.report}\nModel: {fitted.version}")
    return fitted.version.absolute(), fitted.run.report.absolute()


def evaluate(
    models: Sequence[Path], data: Path, config: Path | None, overrides: Sequence[str], report: Path | None
) -> Iterator[Evaluation]:
    from build.config.options import BuildOptions
    from build.datasets.opening import open_data
    from serve.evaluating.stage import evaluate_version

    layout = BuildOptions(data=str(data), config=config, overrides=overrides).resolve().layout
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        listing = open_data(data.expanduser(), layout, Path(scratch))
        photos = [(entry.path, entry.labels) for entry in listing.entries if not entry.by_model]
        if not photos or not listing.has_labels:
            raise UserError(f"{data} has no label that a person has checked, so it cannot measure a model")
        versions = [stack.enter_context(version_of(model)) for model in models]
        for number, (model, version) in enumerate(zip(models, versions, strict=True), start=1):
            page = report.with_stem(f"{report.stem}-{number}") if report and number > 1 else report
            yield Evaluation.of(str(model), evaluate_version(version, listing.root, photos, page))


def evaluate_one(model: Path, data: Path, overrides: Sequence[str], report: Path | None) -> Evaluation:
    (evaluation,) = evaluate([model], data, None, overrides, report)
    return evaluation


def format_of_file(path: Path) -> str | None:
    return next((name for name, kind in FORMATS.items() if kind.suffix == path.suffix.lower()), None)


def export_file(model: Path, format_name: str | None, out: Path) -> Path:
    """`out` is the file, or a folder for it."""
    if (format_name := format_name or format_of_file(out)) not in FORMATS or not format_name:
        raise UserError(f"{out}: name the file .onnx or .tflite, or give the format as onnx or litert")
    if format_of_file(out) not in (None, format_name):
        raise UserError(f"{out} is not a name for {FORMATS[format_name].title}")
    check_installed(format_name)
    with version_of(model) as version:
        file = out / f"{name_of(version)}{FORMATS[format_name].suffix}" if out.is_dir() else out
        export_portable(version, format_name, file)
    return file


@cache
def open_model(model: Path) -> tuple[Path, list[str], dict[str, Any] | None]:
    """The version that this process will use for `model`, its classes and its run's result."""
    from serve.runtime.predictor import provenance_of_export

    atexit.register((stack := ExitStack()).close)
    provenance = provenance_of_export(version := stack.enter_context(version_of(model)))
    return version, provenance.classes, provenance.result


def predict(model: Path, images: list[str | bytes | Exception], top_k: int) -> list[Answer]:
    """Each image is a file's path, the pickle of an image in memory, or why it has no pickle."""
    predictor = _predictor(model)
    results = (predictor.ranked(scored, top_k) for scored in predictor.scores(images, _read))
    return [
        Answer(
            result.path or None,
            tuple((each.name, each.score) for each in result.predictions),
            result.error,
            result.unknown,
            result.labels,
        )
        for result in results
    ]


@cache
def _predictor(model: Path) -> Predictor:
    from serve.runtime.predictor import Predictor

    return Predictor(open_model(model)[0])


def _read(image: str | bytes | Exception) -> ImageFile:
    from client.conversion import encoded
    from client.files import ImageFile, image_of, read_image
    from client.pictures import PictureError

    if isinstance(image, str):
        return read_image(image)
    if isinstance(image, Exception):
        return ImageFile("", error=str(image))
    try:
        return image_of(
            "", contents if isinstance(contents := pickle.loads(image), bytes) else encoded(contents)
        )
    except PictureError as error:
        return ImageFile("", error=str(error))

"""From the MODEL that a user names to a version folder."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from serve.exporting.options import ExportOptions
from serve.exporting.stage import export_run
from serve.versions import GRAPH_FILE, version_folders
from train.contract.runs import STATE_FILE
from train.host.commands import UserError


def is_base_path(model: Path) -> bool:
    return model.is_dir() and not (model / GRAPH_FILE).exists() and not (model / STATE_FILE).exists()


@contextmanager
def version_of(model: Path) -> Iterator[Path]:
    """`model` is a version, a base path, or a run folder, which is exported for as long as it is needed."""
    if (model / GRAPH_FILE).is_file():
        yield model
    elif (model / STATE_FILE).is_file():
        print(f"Exporting {model} for this once; a model from towerline export is quicker", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            with redirect_stdout(sys.stderr):
                version = export_run(ExportOptions(model, Path(scratch), accelerate=False))
            yield version
    elif not model.is_dir():
        raise UserError(f"{model} is not a folder; MODEL is a version, its base path or a run folder")
    elif versions := version_folders(model):
        yield versions[max(versions)]
    else:
        nested = [found for depth in (1, 2) for found in model.glob(f"{'*/' * depth}[0-9]*/{GRAPH_FILE}")]
        advice = f"did you mean {min(nested).parents[1]}?" if nested else "towerline fit makes one"
        raise UserError(f"{model} holds no model; {advice}")


def name_of(version: Path) -> str:
    """The model's, which is that of its base path."""
    folder = version.resolve()
    return folder.parent.name if folder.name.isdecimal() else folder.name


@contextmanager
def base_path_of(model: Path) -> Iterator[Path]:
    """One that a server can watch. For anything but a base path, it holds just that version."""
    if is_base_path(model):
        yield model
        return
    with version_of(model) as version, tempfile.TemporaryDirectory() as scratch:
        (base_path := Path(scratch, name_of(version))).mkdir()
        (base_path / (version.name if version.name.isdecimal() else "1")).symlink_to(version.resolve())
        yield base_path

"""The export: from a run folder to the next version of a SavedModel."""

import argparse
import importlib.util
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from serve.versions import MODEL_NAME
from train.contract.runs import RESULT_FILE, StoredRun, read_run
from train.host.commands import UserError, between, load_tensorflow
from train.host.decoder_output import captured_decoder_output


@dataclass(frozen=True)
class ExportOptions:
    run_dir: Path = Path()
    out: Path = Path("models")
    name: str | None = None  # None: the run's model_name
    data: Path | None = None  # where the run's data now lives
    int8: bool | None = None  # None: as the run's setting says
    accelerate: bool = True
    check_images: int = 2000

    def __post_init__(self) -> None:
        if self.int8 and not all(map(importlib.util.find_spec, ("openvino", "nncf"))):
            raise UserError("--int8 needs OpenVINO and NNCF; neither is made for this kind of CPU")
        if self.data and not self.data.is_dir():
            raise UserError(f"--data: {self.data} is not a folder")
        if self.name and not MODEL_NAME.fullmatch(self.name):
            advice = "give a --name of letters, digits, '_', '.' and '-'"
            raise UserError(f"{self.name!r} cannot be part of a URL; {advice}")
        if self.check_images < 1:
            raise UserError("--check-images must be at least 1")


def add_export_flags(parser: argparse.ArgumentParser) -> None:
    """Those that shape the version."""
    parser.add_argument("--name", help="the served name (default: the configuration's model_name)")
    speed = parser.add_mutually_exclusive_group()
    speed.add_argument(
        "--int8",
        action=argparse.BooleanOptionalAction,
        help="try the OpenVINO form in int8 (default: the run's int8 setting, or else where it pays)",
    )
    speed.add_argument(
        "--no-accelerate", dest="accelerate", action="store_false", help="write only the standard SavedModel"
    )
    parser.add_argument(
        "--check-images",
        type=between(1),
        default=ExportOptions.check_images,
        metavar="N",
        help="the most test images to measure the OpenVINO form on (default: %(default)s)",
    )


def export_run(options: ExportOptions) -> Path:
    """Returns the new version's folder."""
    if options.run_dir.is_dir() and not (options.run_dir / RESULT_FILE).exists():
        load_tensorflow()  # finding an unfinished run's checkpoint would import it with all its noise
    run = read_run(options.run_dir)
    run, manifest = replace(run, data_root=options.data or run.data_root), run.artifact.manifest
    _say_what_is_not_known(run)

    load_tensorflow()
    from serve.exporting.publishing import export

    with captured_decoder_output() if manifest.dataset.decoder_warns else nullcontext():
        return export(
            run,
            options.out / (options.name or manifest.model_name),
            accelerate=options.accelerate,
            int8=run.state.int8 if options.int8 is None else options.int8,
            check_images=options.check_images,
        )


def _say_what_is_not_known(run: StoredRun) -> None:
    if run.result is None:
        untested = f"untested and with a temperature of {run.temperature:.3g}"
        print(f"The run is unfinished: exporting {run.checkpoint.name}, {untested}")
    elif run.result.top1 is None:
        print("This model's accuracy is not measured, as its run had no test images")
    if run.result and run.result.calibration_images == 0:
        print("This model's scores are not calibrated")

"""`python -m serve.export`: publish a run as the next version of a SavedModel."""

import argparse
import importlib.util
import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from train.contract.runs import RESULT_FILE, read_run
from train.host.commands import UserError, between, command_line, load_tensorflow, run_command
from train.host.decoder_output import captured_decoder_output


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m serve.export",
        description="Verify a trained run and publish it as the SavedModel OUT/NAME/VERSION.",
    )
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR", help="the folder that train.run wrote")
    parser.add_argument("--out", type=Path, default=Path("models"), help="default: %(default)s")
    parser.add_argument("--name", help="the served name (default: the configuration's model_name)")
    parser.add_argument("--data", type=Path, metavar="DIR", help="where the run's data now lives")
    speed = parser.add_mutually_exclusive_group()
    speed.add_argument(
        "--int8",
        action=argparse.BooleanOptionalAction,
        help="try the OpenVINO form in int8 (default: the run's int8 setting, or else where it pays)",
    )
    speed.add_argument("--no-accelerate", action="store_true", help="write only the standard SavedModel")
    parser.add_argument(
        "--check-images",
        type=between(1),
        default=2000,
        metavar="N",
        help="the most test images to measure the OpenVINO form on (default: %(default)s)",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if arguments.int8 and not all(map(importlib.util.find_spec, ("openvino", "nncf"))):
        raise UserError("--int8 needs OpenVINO and NNCF; neither is made for this kind of CPU")
    if arguments.data and not arguments.data.is_dir():
        raise UserError(f"--data: {arguments.data} is not a folder")
    if arguments.run_dir.is_dir() and not (arguments.run_dir / RESULT_FILE).exists():
        load_tensorflow()  # finding an unfinished run's checkpoint would import it with all its noise
    run = read_run(arguments.run_dir)
    run = replace(run, data_root=arguments.data or run.data_root)
    name = arguments.name or run.artifact.manifest.config["model_name"]
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UserError(
            f"{name!r} cannot be part of a URL; give a --name of letters, digits, '_', '.' and '-'"
        )
    if run.result is None:
        untested = f"untested and with a temperature of {run.temperature:.3g}"
        print(f"The run is unfinished: exporting {run.checkpoint.name}, {untested}")
    elif run.result.top1 is None:
        print("This model's accuracy is not measured, as its run had no test images")
    if run.result and run.result.calibration_images == 0:
        print("This model's scores are not calibrated")

    load_tensorflow()
    from serve.exporting.publishing import export

    base_path = arguments.out / name
    with captured_decoder_output() if run.artifact.manifest.dataset.decoder_warns else nullcontext():
        version = export(
            run,
            base_path,
            accelerate=not arguments.no_accelerate,
            int8=run.state.int8 if arguments.int8 is None else arguments.int8,
            check_images=arguments.check_images,
        )
    print(f"Exported {version}")
    print(f"Next: {command_line('serve.run', f'--model_base_path={base_path}', f'--model_name={name}')}")


if __name__ == "__main__":
    run_command(main)

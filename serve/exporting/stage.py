"""The export: from a run folder to the next version of a SavedModel."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from serve.exporting.options import ExportOptions
from train.contract.runs import RESULT_FILE, StoredRun, read_run
from train.host.commands import load_tensorflow
from train.host.decoder_output import captured_decoder_output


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
        return export(run, options.out / (options.name or manifest.model_name), options)


def _say_what_is_not_known(run: StoredRun) -> None:
    if run.result is None:
        untested = f"untested and with a temperature of {run.calibration.temperature:.3g}"
        print(f"The run is unfinished: exporting {run.checkpoint.name}, {untested}")
    elif run.result.top1 is None:
        print("This model's accuracy is not measured, as its run had no test images")
    if run.result and run.result.calibration_images == 0:
        print("This model's scores are not calibrated")

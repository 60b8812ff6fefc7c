"""Adds the fastest OpenVINO form that answers as the float32 SavedModel does."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from serve.exporting.saved_model import drawn_pictures
from serve.exporting.trial import FormTrial, NotAccelerated
from serve.versions import ANSWERS_FILE, NETWORK_FILE, Acceleration, checksums, read_network_files
from train.acceleration import runtime
from train.acceleration.conversion import convert_network
from train.acceleration.runtime import BulkNetwork, ModelFiles
from train.contract.inference import PICTURES_TENSOR
from train.contract.runs import StoredRun
from train.vectors import int8

_FEWEST_FOR_INT8 = 32  # photos: fewer could neither calibrate it nor judge it
_STORED_ANSWERS = 4


def add_acceleration(
    run: StoredRun, session: Any, folder: Path, *, try_int8: bool | None, limit: int
) -> Acceleration:
    """Prints each measurement. Raises NotAccelerated, and leaves no file, if no form qualifies."""
    if not runtime.is_installed():
        raise NotAccelerated("OpenVINO is not installed")
    try:
        with closing(FormTrial(run, session, limit)) as trial:
            for network, quantized in _candidates(run, trial, try_int8):
                if form := trial.judge(network, quantized):
                    network.files.write(folder / NETWORK_FILE)
                    _write_answers(network, session, form.output, folder / ANSWERS_FILE)
                    return replace(form, sha256=checksums(read_network_files(folder)))
        reason = "no form kept the accuracy"
    except RuntimeError as error:
        reason = f"OpenVINO cannot run this network: {' '.join(str(error).split())[-300:]}"
    shutil.rmtree((folder / NETWORK_FILE).parent, ignore_errors=True)
    raise NotAccelerated(reason)


def _candidates(
    run: StoredRun, trial: FormTrial, try_int8: bool | None
) -> Iterator[tuple[BulkNetwork, bool]]:
    """Each form, and whether it is quantised; fastest first."""

    @cache
    def model() -> Any:
        return convert_network(run.artifact.inference_graph.graph_def, run.checkpoint, trial.output)

    if try_int8 is None:
        enough = len(trial.training) + len(trial.test) >= _FEWEST_FOR_INT8
        try_int8 = enough and int8.may_pay(run.artifact.manifest)
    if try_int8 and int8.is_possible():
        network = int8.stored_trunk(trial.memory, trial.training)
        if not network:
            print("Calibrating int8 on the training images", flush=True)
            network = int8.calibrated_trunk(trial.memory, trial.training, model(), trial.pictures)
        yield network, True
    files = ModelFiles.of(model())
    for float_type in dict.fromkeys([runtime.fastest_float_type(), runtime.FLOAT32]):
        yield BulkNetwork(files, float_type), False


def _write_answers(network: BulkNetwork, session: Any, output: str, path: Path) -> None:
    """For a server to check its own CPU against."""
    size = session.graph.get_tensor_by_name(PICTURES_TENSOR).shape[1]
    pictures = drawn_pictures(_STORED_ANSWERS, (size, size))
    exact = session.run(output, {PICTURES_TENSOR: pictures})
    np.savez(path, pictures=pictures, measured=list(network.run(pictures)), float32=exact)

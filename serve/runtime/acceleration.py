"""Loads an export's OpenVINO form, if it may answer on this CPU. That needs no TensorFlow."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from serve.runtime.errors import DamagedModelError
from serve.versions import (
    ANSWERS_FILE,
    NETWORK_FILE,
    WEIGHTS_FILE,
    Acceleration,
    checksums,
    read_network_files,
)
from train.acceleration import runtime

_SLACK = 2.0  # another CPU rounds otherwise, which moves an answer about as far as rounding itself does
_FLOAT32_ERROR = 1e-3
_SAME_ARITHMETIC = 1e-5  # then one picture is proof enough, and the start is quicker


class Engine(NamedTuple):
    """What runs the network."""

    description: str
    network: runtime.Network | None = None  # None: TensorFlow


def load_engine(folder: Path, form: Acceleration | None, threads: int = 0) -> Engine:
    if not form:
        return Engine("TensorFlow")
    if not runtime.is_installed():
        return Engine("TensorFlow, as OpenVINO is not installed")
    if not runtime.supports(form.float_type):
        return Engine(f"TensorFlow, as the export measured {form.float_type}, which this CPU lacks")
    files = read_network_files(folder)
    if checksums(files) != form.sha256:
        raise DamagedModelError(f"{Path(NETWORK_FILE).parent} is incomplete or damaged")
    network = runtime.Network(
        runtime.ModelFiles(files[NETWORK_FILE], files[WEIGHTS_FILE]), form.float_type, threads
    )
    # Exports of format version 1 have no stored answers.
    if ANSWERS_FILE in files and not _answers_as_at_export(network, files[ANSWERS_FILE]):
        return Engine(
            f"TensorFlow, as this CPU computes the {form.precision} form otherwise than the export's"
        )
    return Engine(f"OpenVINO {form.precision}", network)


def _answers_as_at_export(network: runtime.Network, answers: bytes) -> bool:
    with np.load(io.BytesIO(answers)) as stored:
        pictures, measured, exact = stored["pictures"], stored["measured"], stored["float32"]
    allowed = _SLACK * np.linalg.norm(measured - exact) + _FLOAT32_ERROR * np.linalg.norm(exact)
    found = [network.run(pictures[0], alone=True)]
    if np.linalg.norm(found[0] - measured[0]) <= _SAME_ARITHMETIC * np.linalg.norm(measured[0]):
        return True
    found += [network.run(picture, alone=True) for picture in pictures[1:]]
    return bool(np.linalg.norm(found - exact) <= allowed)

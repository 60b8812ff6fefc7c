"""Decides whether an export's OpenVINO form may serve on this machine."""

from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from grpc import StatusCode

from serve.server.errors import ServingError
from serve.versions import ANSWERS_FILE, NETWORK_FILE, Acceleration, network_checksums
from train.acceleration import runtime

_SLACK = 2.0  # another CPU rounds otherwise, which moves an answer about as far as rounding itself does
_FLOAT32_ERROR = 1e-3


def choose_runtime(
    folder: Path, form: Acceleration | None, threads: int
) -> tuple[runtime.Network | None, str]:
    """The network on OpenVINO, if it is to run there, and the choice in words."""
    if not form:
        return None, "TensorFlow"
    if tf.config.list_physical_devices("GPU"):
        return None, "TensorFlow, on the GPU"
    if not runtime.is_installed():
        return None, "TensorFlow, as OpenVINO is not installed"
    if not runtime.supports(form.float_type):
        return None, f"TensorFlow, as the export measured {form.float_type}, which this CPU lacks"
    if network_checksums(folder) != form.sha256:
        raise ServingError(StatusCode.DATA_LOSS, f"{Path(NETWORK_FILE).parent} is incomplete or damaged")
    network = runtime.Network(runtime.ModelFiles.read(folder / NETWORK_FILE), form.float_type, threads)
    # Exports of format version 1 have no stored answers.
    if (folder / ANSWERS_FILE).exists() and not _answers_as_at_export(network, folder / ANSWERS_FILE):
        return None, f"TensorFlow, as this CPU computes the {form.precision} form otherwise than the export's"
    return network, f"OpenVINO {form.precision}"


def _answers_as_at_export(network: runtime.Network, path: Path) -> bool:
    with np.load(path) as stored:
        pictures, measured, exact = stored["pictures"], stored["measured"], stored["float32"]
    allowed = _SLACK * np.linalg.norm(measured - exact) + _FLOAT32_ERROR * np.linalg.norm(exact)
    # The two compilations take turns.
    found = [network.run(picture, alone=bool(index % 2)) for index, picture in enumerate(pictures)]
    return bool(np.linalg.norm(found - exact) <= allowed)

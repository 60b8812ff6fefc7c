"""The forms of a trunk that the runner and the exporter share, and how to tell a faithful one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from train.acceleration import runtime
from train.acceleration.runtime import BulkNetwork
from train.contract.inference import PICTURES_TENSOR
from train.contract.manifest import Example
from train.vectors.memory import Each, Form
from train.vectors.store import Array

MAX_NOISE = 0.06
_EXACT_BATCH = 8


def exact_form(session: Callable[[], Any], output: str, pictures: Each) -> Form:
    """The inference graph itself, which the SavedModel holds. `session` is asked for only when needed."""
    import tensorflow.compat.v1 as tf

    def compute(examples: Sequence[Example]) -> Iterator[Array]:
        remaining = pictures(examples)
        while batch := list(islice(remaining, _EXACT_BATCH)):
            yield from session().run(output, {PICTURES_TENSOR: batch})

    return Form("TensorFlow float32", f"the inference graph in TensorFlow {tf.__version__}", compute)


def int8_form(network: BulkNetwork, pictures: Each) -> Form:
    arithmetic = openvino_arithmetic(network.files.digest, network.float_type)
    return Form("OpenVINO int8", arithmetic, lambda examples: network.run(pictures(examples)))


def float_form(network: Callable[[], BulkNetwork], float_type: str, pictures: Each) -> Form:
    """The trunk's own digest says all about this model, so stored vectors are found without converting it."""
    arithmetic = openvino_arithmetic("as converted", float_type)
    return Form(f"OpenVINO {float_type}", arithmetic, lambda examples: network().run(pictures(examples)))


def openvino_arithmetic(model_digest: str, float_type: str) -> str:
    return repr((model_digest, float_type, runtime.machine()))


def noise(rough: Array, exact: Array) -> float:
    """The error of `rough` as a share of the variance among the photos, which is all that a head can use."""
    spread = float(np.square(exact - exact.mean(axis=0)).sum())
    return float(np.square(rough - exact).sum()) / max(spread, 1e-12)

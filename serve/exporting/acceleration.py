"""Adds the fastest OpenVINO form that keeps its accuracy on held-out images."""

import random
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from msgspec.structs import replace
from tqdm import tqdm

from serve import accelerator
from serve.exporting.conversion import convert_network, quantize, save_network
from serve.layout import NETWORK_FILE, Acceleration, network_checksums
from serve.server.tensors import Array
from train.contract.commands import UserError
from train.contract.inference import DEFAULT, LOGITS_TENSOR, PICTURES_TENSOR
from train.contract.manifest import Example
from train.contract.runs import StoredRun

MAX_TOP1_LOSS = 0.005
CALIBRATION_IMAGES = 300


class NotAccelerated(Exception):
    """Why the export has no OpenVINO form."""


@dataclass(frozen=True)
class _Images:
    """The run's image files, seen through the export's own preprocessing."""

    session: Any
    input_tensor: str
    root: Path

    def pictures(self, examples: Sequence[Example], title: str) -> Iterator[tuple[Example, Array]]:
        """Leaves out the files that have gone or no longer decode."""
        for example in tqdm(examples, title, unit="image", leave=False, disable=None):
            try:
                contents = (self.root / example.path).read_bytes()
                yield example, self.session.run(PICTURES_TENSOR, {self.input_tensor: [contents]})[0]
            except (OSError, tf.errors.InvalidArgumentError):
                continue

    def classes(
        self, examples: Sequence[Example], logits: Callable[[Array], Array], title: str
    ) -> dict[Example, int]:
        return {example: int(logits(picture).argmax()) for example, picture in self.pictures(examples, title)}


def add_acceleration(run: StoredRun, session: Any, folder: Path, *, int8: bool, limit: int) -> Acceleration:
    """Prints each measurement. Raises NotAccelerated, and leaves no file, if no form qualifies."""
    if not accelerator.is_installed():
        raise NotAccelerated("OpenVINO is not installed")
    splits = run.artifact.manifest.dataset.splits
    (image_bytes,) = run.artifact.inference_graph.signature_def[DEFAULT].inputs.values()
    images = _Images(session, image_bytes.name, run.data_root)
    path = folder / NETWORK_FILE
    try:
        model = convert_network(session)
        reference = images.classes(
            _sample([*splits["valid"], *splits["test"]], limit),
            lambda picture: session.run(LOGITS_TENSOR, {PICTURES_TENSOR: picture[None]}),
            "TensorFlow",
        )
        if not reference:
            raise NotAccelerated(f"no held-out image is in {run.data_root}; --data says where they are now")
        for quantized, float_type in _candidates(int8):
            save_network(_calibrated(model, images, splits["train"]) if quantized else model, path)
            form = _measure(path, quantized, float_type, images, reference)
            accurate = keeps_accuracy(form)
            print(
                f"OpenVINO {form.precision}: top-1 {form.top1:.2%} against {form.float32_top1:.2%} in "
                f"TensorFlow, same class for {form.agreement:.1%} of {form.images:,} held-out images: "
                + ("included" if accurate else "left out, as it loses more than half a point")
            )
            if accurate:
                return replace(form, sha256=network_checksums(folder))
        reason = "no form kept the accuracy"
    except RuntimeError as error:
        reason = f"OpenVINO cannot run this network: {' '.join(str(error).split())[-300:]}"
    shutil.rmtree(path.parent, ignore_errors=True)
    raise NotAccelerated(reason)


def keeps_accuracy(form: Acceleration) -> bool:
    return round(form.float32_top1 - form.top1, 9) <= MAX_TOP1_LOSS


def _candidates(int8: bool) -> list[tuple[bool, str]]:
    """Whether to quantise, and the type of the remaining arithmetic; fastest first."""
    fastest = accelerator.fastest_float_type()
    floats = [(False, float_type) for float_type in dict.fromkeys([fastest, accelerator.FLOAT32])]
    return [(True, fastest), *floats] if int8 else floats


def _calibrated(model: Any, images: _Images, training: list[Example]) -> Any:
    pictures = [
        picture for _, picture in images.pictures(_sample(training, CALIBRATION_IMAGES), "Calibration")
    ]
    if not pictures:
        raise UserError(f"--int8 calibrates on training images, and none is in {images.root}; see --data")
    print(f"Calibrating int8 on {len(pictures)} training images")
    return quantize(model, pictures)


def _measure(
    path: Path, int8: bool, float_type: str, images: _Images, reference: dict[Example, int]
) -> Acceleration:
    """From the saved files and with the server's own runner, so that what is measured is what serves."""
    network = accelerator.Network(path, float_type)
    found = images.classes(list(reference), lambda picture: network.logits(picture, alone=True), "OpenVINO")
    labels, ours, theirs = np.array(
        [(key.label, found.get(key, -1), best) for key, best in reference.items()]
    ).T
    return Acceleration(
        int8,
        float_type,
        len(labels),
        top1=float(np.mean(ours == labels)),
        float32_top1=float(np.mean(theirs == labels)),
        agreement=float(np.mean(ours == theirs)),
    )


def _sample(examples: list[Example], limit: int) -> list[Example]:
    return random.Random(0).sample(examples, min(limit, len(examples)))

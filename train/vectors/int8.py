"""Finds or makes an int8 trunk for a set of photos.

Its vectors depend on the photos that calibrated it. So it stays in the store beside them, and serves again
as photos come and go.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from train.acceleration import runtime
from train.acceleration.quantization import pictures_needed, quantize
from train.acceleration.runtime import BulkNetwork, ModelFiles
from train.contract.manifest import Example, Manifest
from train.host import cpu
from train.vectors.forms import openvino_arithmetic
from train.vectors.memory import Each, Memory, shuffled

_RELATED = 0.5  # ranges from another kind of photo would double or treble the error


def is_possible() -> bool:
    return runtime.is_installed("openvino") and runtime.is_installed("nncf")


def may_pay(manifest: Manifest) -> bool:
    """Without its own instructions, int8 speeds up convolutions but not a transformer's products."""
    return is_possible() and (cpu.has_int8() or all(layer.kind != "attention" for layer in manifest.layers))


def stored_trunk(memory: Memory, training: Sequence[Example]) -> BulkNetwork | None:
    """Of the trunks that were made for these photos, the one that has seen the most."""
    keys, float_type = {memory.key(example) for example in training}, runtime.fastest_float_type()
    related = []
    for file in memory.store.files(_shelf(memory)):
        if described := memory.store.read(file, "photos", "digest"):
            photos, digest = described
            seen = 1 - len(memory.missing(openvino_arithmetic(str(digest), float_type), training)) / len(keys)
            if max(seen, sum(bytes(photo) in keys for photo in photos) / len(photos)) >= _RELATED:
                related.append((seen, file))
    for _, file in sorted(related, reverse=True):
        if stored := memory.store.read(file, "structure", "weights", used=True):
            return BulkNetwork(ModelFiles(*(part.tobytes() for part in stored)), float_type)
    return None


def calibrated_trunk(memory: Memory, training: Sequence[Example], model: Any, pictures: Each) -> BulkNetwork:
    """The float `model` in int8. Its photos come from the end of the order, and checks take the start."""
    photos = shuffled(training)[-pictures_needed(model) :]
    files = ModelFiles.of(quantize(model, list(pictures(photos))))
    memory.store.write(
        _shelf(memory),
        photos=np.array([list(memory.key(photo)) for photo in photos], np.uint8),
        digest=files.digest,
        structure=np.frombuffer(files.structure, np.uint8),
        weights=np.frombuffer(files.weights, np.uint8),
    )
    return BulkNetwork(files, runtime.fastest_float_type())


def _shelf(memory: Memory) -> str:
    return repr((memory.trunk, "int8 trunks", runtime.version()))

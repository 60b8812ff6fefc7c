"""Reads caffe-tensorflow's `.npy` files, which are pickles, without letting them run anything.

Not even NumPy's constructors are handed to the pickle: given an object type, they read bytes as pointers.
Inert stand-ins record what the pickle says, and arrays of floats are made from the record afterwards.
"""

import pickle
from functools import partial
from pathlib import Path
from typing import Any

from build.weights.pretrained import Array, Readers
from train.host.commands import UserError

PARTS = ("weights", "biases")


class _Record:
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Record
        if (module, name) == ("_codecs", "encode"):  # how Python 3 writes bytes for Python 2
            return _Record
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which weights never need")


def read_npy(path: Path) -> Readers:
    """Each layer is a list `[weights, biases]`, or a dictionary with those keys."""
    from numpy.lib import format as npy

    with path.open("rb") as file:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        if not read_header(file)[2].hasobject:
            raise UserError(f"{path} holds a single array, not a dictionary of layers")
        try:
            (layers,) = _Unpickler(file, encoding="bytes").load().state[-1]
        except pickle.UnpicklingError as error:
            raise UserError(f"{path} is refused: {error}") from None
    readers: Readers = {}
    for layer, parts in layers.items():
        for part, record in parts.items() if isinstance(parts, dict) else zip(PARTS, parts, strict=False):
            readers[f"{_text(layer)}/{_text(part)}"] = partial(_array, record)
    return readers


def _text(value: bytes | str) -> str:
    return value.decode("latin1") if isinstance(value, bytes) else value


def _array(record: _Record) -> Array:
    import numpy as np

    *_, shape, dtype, fortran_order, data = record.state
    code, byte_order = _text(dtype.arguments[0]), _text(dtype.state[1])
    if code not in ("f2", "f4", "f8") or byte_order not in ("<", ">", "="):
        raise ValueError("it is not an array of floats")
    if isinstance(data, _Record):
        data = data.arguments[0].encode("latin1")
    return np.frombuffer(data, byte_order + code).reshape(shape, order="F" if fortran_order else "C")

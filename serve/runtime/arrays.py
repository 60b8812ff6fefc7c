"""Named arrays, as a model takes and gives them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Arrays = dict[str, Array]


def slice_rows(arrays: Arrays, start: int, rows: int) -> Arrays:
    return {name: array[start : start + rows] for name, array in arrays.items()}


def join_rows(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def size_in_bytes(array: Array) -> int:
    return array.nbytes + (sum(map(len, array.ravel())) if array.dtype == object else 0)

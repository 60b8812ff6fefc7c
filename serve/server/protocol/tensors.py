"""Converts between TensorProtos and arrays."""

import math
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from grpc import StatusCode

from serve.runtime.arrays import Array
from serve.server.bounds.parsing import Limits
from serve.server.errors import invalid

VALUES_AT_ONCE = 2**15  # in one call, during which no other thread runs

_STRING = tf.string.as_datatype_enum
_POINTER_BYTES = 8
_TYPED_FIELDS = {
    dtype.as_datatype_enum: field
    for field, dtypes in {
        "float_val": [tf.float32],
        "double_val": [tf.float64],
        "int_val": [tf.int8, tf.int16, tf.int32, tf.uint8, tf.uint16],
        "int64_val": [tf.int64],
        "uint32_val": [tf.uint32],
        "uint64_val": [tf.uint64],
        "bool_val": [tf.bool],
        "string_val": [tf.string],
        "half_val": [tf.float16, tf.bfloat16],
        "scomplex_val": [tf.complex64],
        "dcomplex_val": [tf.complex128],
    }.items()
    for dtype in dtypes
}
# These fields hold the bits of a number, or its two parts.
_STORED_AS = {"half_val": np.uint16, "scomplex_val": np.float32, "dcomplex_val": np.float64}


def from_proto(name: str, proto: Any, dtype: int, limits: Limits) -> Array:
    """The array for the input `name`, which the signature declares as `dtype`."""
    if proto.dtype != dtype:
        raise invalid(f"input {name!r} takes {_type_name(dtype)}, but was given {_type_name(proto.dtype)}")
    shape = [dimension.size for dimension in proto.tensor_shape.dim]
    if proto.tensor_shape.unknown_rank or min(shape, default=0) < 0:
        raise invalid(f"input {name!r} needs a fully known shape")
    count = math.prod(shape)
    try:
        if dtype == _STRING:
            # One by one, so that other threads get their turn.
            values = [value for value in proto.string_val]  # noqa: C416
            if len(values) == count:
                return np.array(values, dtype=object).reshape(shape)
            item_bytes = _POINTER_BYTES + max(map(len, values), default=0)
        else:
            item_bytes = tf.as_dtype(dtype).size
        # The last value repeats to fill the shape, so a tiny message can describe a vast array.
        what = f"input {name!r} of shape {shape} would take"
        limits.check_bytes(count * item_bytes, what, StatusCode.INVALID_ARGUMENT)
        limits.check_values(count if dtype == _STRING else 0)
        array = tf.make_ndarray(proto)
        return (
            np.asarray(np.frompyfunc(tf.compat.as_bytes, 1, 1)(array), object) if dtype == _STRING else array
        )
    except ValueError, TypeError, OverflowError:
        raise invalid(f"the values of input {name!r} do not fit its type and its shape, {shape}") from None


def fill_proto(proto: Any, array: Array, dtype: int, *, packed: bool = False) -> None:
    proto.dtype = dtype
    proto.tensor_shape.SetInParent()
    for size in array.shape:
        proto.tensor_shape.dim.add(size=size)
    field = _TYPED_FIELDS.get(dtype)
    if field is None or (packed and dtype != _STRING):
        proto.tensor_content = array.tobytes()
    else:
        values = array.ravel().view(_STORED_AS[field]) if field in _STORED_AS else array.ravel()
        for start in range(0, len(values), VALUES_AT_ONCE):
            getattr(proto, field).extend(values[start : start + VALUES_AT_ONCE].tolist())


def _type_name(dtype: int) -> str:
    return tf.as_dtype(dtype).name if dtype in _TYPED_FIELDS else f"type number {dtype}"

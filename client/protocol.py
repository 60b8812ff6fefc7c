"""The part of TensorFlow Serving's protocol that the client speaks.

The official stubs import all of TensorFlow, which takes seconds. The messages of messages.proto are the same
on the wire, under other names so that a program can use both.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any

from client import messages_pb2

SERVICE = "tensorflow.serving.PredictionService"

# TensorFlow's DataType numbers.
FLOAT, DOUBLE, INT32, UINT8, STRING, INT64, BOOL = 1, 2, 3, 4, 7, 9, 10
# The field that lists each type's values, and its struct code when the values are packed instead.
_NUMBERS = {
    FLOAT: ("float_val", "f"),
    DOUBLE: ("double_val", "d"),
    INT32: ("int_val", "i"),
    UINT8: ("int_val", "B"),
    INT64: ("int64_val", "q"),
    BOOL: ("bool_val", "?"),
}


def string_tensor(values: Sequence[bytes]) -> Any:
    return messages_pb2.Tensor(dtype=STRING, tensor_shape={"dim": [{"size": len(values)}]}, string_val=values)


def shape_of(tensor: Any) -> list[int]:
    return [dimension.size for dimension in tensor.tensor_shape.dim]


def rows_of(tensor: Any) -> list[Sequence[Any]]:
    """A tensor's values as one flat sequence for each row, whichever way the server encoded them."""
    shape = shape_of(tensor)
    count, content = math.prod(shape), tensor.tensor_content
    values: Sequence[Any]
    if tensor.dtype == STRING:
        values = _unpack_strings(content, count) if content else tensor.string_val
    else:
        field, code = _NUMBERS[tensor.dtype]
        values = struct.unpack(f"<{count}{code}", content) if content else getattr(tensor, field)
    width = math.prod(shape[1:])
    return [values[row * width : (row + 1) * width] for row in range(shape[0] if shape else 0)]


def _unpack_strings(content: bytes, count: int) -> list[bytes]:
    """Packed strings are all their lengths, as varints, and then all their bytes."""
    lengths: list[int] = []
    position = length = shift = 0
    while len(lengths) < count:
        more, bits = divmod(content[position], 128)
        position, length, shift = position + 1, length | bits << shift, shift + 7
        if not more:
            lengths.append(length)
            length = shift = 0
    strings = []
    for length in lengths:
        strings.append(content[position : position + length])
        position += length
    return strings

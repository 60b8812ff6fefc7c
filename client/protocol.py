"""The part of TensorFlow Serving's protocol that the client speaks.

The official stubs import all of TensorFlow, which takes seconds. These messages are the same on the wire,
and live in a private pool so that a program can use both.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SERVICE = "tensorflow.serving.PredictionService"

# TensorFlow's DataType numbers.
FLOAT, DOUBLE, INT32, UINT8, STRING, INT64 = 1, 2, 3, 4, 7, 9
# The field that lists each type's values, and its struct code when the values are packed instead.
_NUMBERS = {
    FLOAT: ("float_val", "f"),
    DOUBLE: ("double_val", "d"),
    INT32: ("int_val", "i"),
    UINT8: ("int_val", "B"),
    INT64: ("int64_val", "q"),
}

# Message -> field -> number and type. A "map" has string keys.
_MESSAGES = {
    "Int64Value": {"value": (1, "int64")},
    "Any": {"value": (2, "bytes")},
    "Dimension": {"size": (1, "int64")},
    "Shape": {"dim": (2, "repeated Dimension")},
    "Tensor": {
        "dtype": (1, "int32"),
        "tensor_shape": (2, "Shape"),
        "tensor_content": (4, "bytes"),
        "float_val": (5, "repeated float"),
        "double_val": (6, "repeated double"),
        "int_val": (7, "repeated int32"),
        "string_val": (8, "repeated bytes"),
        "int64_val": (10, "repeated int64"),
    },
    "TensorInfo": {"dtype": (2, "int32")},
    "Signature": {"inputs": (1, "map TensorInfo"), "outputs": (2, "map TensorInfo")},
    "SignatureMap": {"signature_def": (1, "map Signature")},
    "ModelSpec": {
        "name": (1, "string"),
        "version": (2, "Int64Value"),
        "signature_name": (3, "string"),
        "version_label": (4, "string"),
    },
    "PredictRequest": {
        "model_spec": (1, "ModelSpec"),
        "inputs": (2, "map Tensor"),
        "output_filter": (3, "repeated string"),
    },
    "PredictResponse": {"outputs": (1, "map Tensor")},
    "GetModelMetadataRequest": {"model_spec": (1, "ModelSpec"), "metadata_field": (2, "repeated string")},
    "GetModelMetadataResponse": {"metadata": (2, "map Any")},
}


def _add_field(holder: Any, name: str, number: int, declaration: str) -> None:
    form, _, kind = declaration.rpartition(" ")
    field = holder.field.add(name=name, number=number, label="LABEL_REPEATED" if form else "LABEL_OPTIONAL")
    if form == "map":
        entry = holder.nested_type.add(name=name.title().replace("_", "") + "Entry")
        entry.options.map_entry = True
        _add_field(entry, "key", 1, "string")
        _add_field(entry, "value", 2, kind)
        field.type_name = entry.name
    elif kind in _MESSAGES:
        field.type_name = kind
    else:
        field.type = getattr(field, f"TYPE_{kind.upper()}")


def _message_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="client.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        holder = file.message_type.add(name=message_name)
        for name, (number, declaration) in fields.items():
            _add_field(holder, name, number, declaration)
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


MESSAGES = _message_classes()


def string_tensor(values: Sequence[bytes]) -> Any:
    return MESSAGES["Tensor"](dtype=STRING, tensor_shape={"dim": [{"size": len(values)}]}, string_val=values)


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

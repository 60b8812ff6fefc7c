"""Parses a protocol buffer only after counting what it holds: two bytes can stand for a whole message."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

from serve.server.bounds.parsing import BYTES_OF_A_VALUE, Limits
from serve.server.errors import invalid

_VALUES_OF_A_FIELD = 16  # it costs as much as that many packed numbers
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_PACKED_BYTES = {Field.TYPE_FLOAT: 4, Field.TYPE_DOUBLE: 8}
_OPAQUE = (Field.TYPE_STRING, Field.TYPE_BYTES)


def parse_message(kind: Any, data: bytes, limits: Limits) -> tuple[Any, int]:
    """The message, and about how many bytes it takes."""
    try:
        values = _count_values(kind.DESCRIPTOR, data, limits)
        return kind.FromString(data), len(data) + values * BYTES_OF_A_VALUE
    except DecodeError, IndexError, KeyError:
        raise invalid(f"the message is not a {kind.DESCRIPTOR.name}") from None


def _count_values(descriptor: Any, data: bytes, limits: Limits) -> int:
    values, pending = 0, [(descriptor, 0, len(data))]
    while pending:
        descriptor, place, end = pending.pop()
        while place < end:
            key, place = _varint(data, place)
            values += _VALUES_OF_A_FIELD
            if key % 8 == _VARINT:
                _, place = _varint(data, place)
            elif key % 8 == _DELIMITED:
                length, start = _varint(data, place)
                place, field = start + length, descriptor.fields_by_number.get(key // 8 % 2**29)
                if field and field.message_type:
                    pending.append((field.message_type, start, min(place, end)))
                elif field and field.type not in _OPAQUE:
                    values += length // _PACKED_BYTES.get(field.type, 1)
            else:
                place += _FIXED_BYTES[key % 8]
            limits.check_values(values)
    return values


def _varint(data: bytes, place: int) -> tuple[int, int]:
    number = 0
    for index in range(10):
        number |= (data[place + index] & 0x7F) << 7 * index
        if data[place + index] < 0x80:
            return number, place + index + 1
    raise DecodeError

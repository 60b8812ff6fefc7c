"""Parses a REST body in short steps. Base64 is lifted out first, and what is left must be small."""

import json
import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import pybase64

from serve.server.bounds.parsing import Limits
from serve.server.errors import invalid

_BASE64_START = re.compile(rb'\{\s{0,999}"b64"\s{0,999}:\s{0,999}"')
_TEXT_OF_A_VALUE = 24  # bytes: a float in full, and its comma
_MEMORY_OF_A_VALUE = 48
_VALUES_OF_A_BLOB = 16
_PIECE = 2**20
_LONGEST_ESCAPE = 6
_ANY_ZLIB_HEADER = zlib.MAX_WBITS + 32


class Body(NamedTuple):
    fields: dict[str, Any]  # in which {"b64": "2"} stands for blobs[2]
    blobs: list[bytes]
    values: int
    size: int  # in memory, roughly
    is_upload: bool = False  # it stands for photos that were posted as they are


def inflated(contents: bytes, limits: Limits) -> bytes:
    """Of gzip or deflate."""
    pieces, size, inflater = [], 0, zlib.decompressobj(_ANY_ZLIB_HEADER)
    try:
        for start in range(0, len(contents), _PIECE):
            rest = contents[start : start + _PIECE]
            while piece := b"" if inflater.eof else inflater.decompress(rest, _PIECE):
                pieces.append(piece)
                size, rest = size + len(piece), inflater.unconsumed_tail
                limits.check_bytes(size, "the request inflates to")
    except zlib.error as error:
        raise invalid(f"the request could not be inflated: {error}") from None
    return b"".join(pieces)


def parse_body(contents: bytes, limits: Limits) -> Body:
    text, spans = _without_base64(contents, limits)
    values = sum(map(text.count, (b",", b"[", b"{"))) + _VALUES_OF_A_BLOB * len(spans)
    limits.check_values(values)
    try:
        try:
            fields = msgspec.json.decode(text)
        except msgspec.DecodeError:
            fields = json.loads(text)  # slower, but it knows the protocol's NaN and Infinity
    except (ValueError, RecursionError) as error:
        raise invalid(f"the body is not JSON: {error}") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("signature_name", ""), str):
        raise invalid("the body must be a JSON object, and its signature_name a string")
    blobs = [_decoded(contents, *span) for span in spans]
    return Body(fields, blobs, values, len(text) + sum(map(len, blobs)) + values * _MEMORY_OF_A_VALUE)


def _without_base64(contents: bytes, limits: Limits) -> tuple[bytes, list[tuple[int, int]]]:
    parts: list[bytes] = []
    spans: list[tuple[int, int]] = []
    place, room = 0, limits.values * _TEXT_OF_A_VALUE
    while match := _BASE64_START.search(contents, place, place + room):
        if (end := contents.find(b'"', match.end())) < 0:
            break
        parts += contents[place : match.end()], b"%d" % len(spans)
        spans.append((match.end(), end))
        limits.check_values(_VALUES_OF_A_BLOB * len(spans))
        place, room = end, room - (match.end() - place)
    if len(contents) - place > room:
        limits.check_values(limits.values + 1)
    return b"".join([*parts, contents[place:]]), spans


def _decoded(contents: bytes, start: int, end: int) -> bytes:
    """As TensorFlow Serving does, it takes line breaks, and an end without padding."""
    try:
        try:
            return pybase64.b64decode(memoryview(contents)[start:end], validate=True)
        except ValueError:
            pieces = list(_plain_pieces(contents, start, end))
            text = b"".join([*pieces, b"=" * (-sum(map(len, pieces)) % 4)])
            pieces.clear()
            return pybase64.b64decode(text, validate=True)
    except ValueError:
        raise invalid("a 'b64' value is not base64 in the standard alphabet") from None


def _plain_pieces(contents: bytes, start: int, end: int) -> Iterator[bytes]:
    """Of a JSON string, without its escapes and white space."""
    while start < end:
        stop = min(start + _PIECE, end)
        if stop < end and (escape := contents.rfind(b"\\", stop - _LONGEST_ESCAPE, stop)) >= 0:
            stop = escape
        yield json.loads(b'"%s"' % contents[start:stop], strict=False).encode().translate(None, b" \t\r\n")
        start = stop

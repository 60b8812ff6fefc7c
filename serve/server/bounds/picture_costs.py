"""What decoding a picture will take, from its header. The bytes for each pixel are measured peaks."""

import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from client.pictures import CONVERTED, HEAD_BYTES, MAX_PIXELS, PictureError, format_of

_COPIES_OF_A_FILE = 4  # a graph's string ops make them
# An export resizes up to this many pixels by a quick method that needs more memory.
_QUICK_PIXELS, _QUICK_BYTES = 16_000_000, 18
_CONVERSION_BYTES = {"HEIC": 9, "AVIF": 12, "JPEG 2000": 28, "TIFF": 28}
_MOST_BLOCKS = 4096  # before the pixels
_MOST_SCANS = 256  # each passes over all of a progressive JPEG; encoders write a dozen
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xff\x01\xd0-\xd8]")
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_BASELINE, _SCAN = (0xC0, 0xC1), 0xDA


class Cost(NamedTuple):
    memory: int  # in bytes
    work: int  # in pixels of a baseline JPEG that would take as long


def picture_cost(contents: bytes, size: int) -> Cost:
    """For an export that resizes to `size`. Raises PictureError if the header is damaged."""
    kind = format_of(contents[:HEAD_BYTES])
    try:
        if kind == "JPEG":
            memory, work = _jpeg_cost(contents, size)
        elif kind in CONVERTED:
            from client.conversion import pixel_count

            pixels = pixel_count(contents, kind)
            memory, work = max(pixels * _CONVERSION_BYTES.get(kind, 16), _resized(pixels, 12)), 64 * pixels
        else:
            # What is left of a BMP is no format to us, but a graph may yet take it.
            measure = _MEASURES.get(kind or ("BMP" if contents.startswith(b"BM") else ""))
            pixels, depth = measure(contents) if measure else (0, 0)
            pixels = 0 if pixels > MAX_PIXELS else pixels  # the graph refuses it at once
            # A graph walks a GIF's blocks one by one.
            memory, work = (
                _resized(pixels, depth),
                8 * pixels + (1024 * len(contents) if kind == "GIF" else 0),
            )
    except (struct.error, IndexError, ValueError, ZeroDivisionError) as error:
        raise (
            error if isinstance(error, PictureError) else PictureError(f"truncated or corrupt {kind}")
        ) from None
    return Cost(memory + _COPIES_OF_A_FILE * len(contents), work)


def raw_cost(pixels: int) -> Cost:
    """Of RGB pixels that are given as they are."""
    return Cost(_resized(pixels, 6), pixels)


def _resized(pixels: int, depth: int) -> int:
    return pixels * (max(depth, 3 + _QUICK_BYTES) if pixels <= _QUICK_PIXELS else depth)


def _jpeg_cost(contents: bytes, size: int) -> Cost:
    place, frame = 2, None
    for _ in range(_MOST_BLOCKS):
        if not (found := _JPEG_MARKER.search(contents, place, place + 2**16)):
            break
        marker, place = found[0][1], found.end()
        if marker == _SCAN and frame:
            return _frame_cost(contents, frame, contents[place + 2], size)
        frame = frame or (place if marker in _FRAME_MARKERS else None)
        place += max(struct.unpack_from(">H", contents, place)[0], 2)
    raise ValueError


def _frame_cost(contents: bytes, place: int, scanned: int, size: int) -> Cost:
    """`place` follows the frame's marker, and the first scan has `scanned` channels."""
    height, width, channels = struct.unpack_from(">3xHHB", contents, place)
    pixels = height * width if height * width <= MAX_PIXELS else 0
    ratio = max(each for each in (1, 2, 4, 8) if each == 1 or each * size <= min(height, width))
    memory = _resized(pixels // ratio**2, 4)
    if contents[place - 1] in _BASELINE and scanned == channels:
        return Cost(memory, pixels)
    # Every coefficient is kept until the last scan.
    if (scans := contents.count(bytes([0xFF, _SCAN, 0]))) > _MOST_SCANS:
        raise PictureError(f"a JPEG of over {_MOST_SCANS} scans is not supported")
    shares = [(each >> 4) * (each & 15) for each in contents[place + 9 : place + 8 + 3 * channels : 3]]
    mending = 0 if contents.endswith(b"\xff\xd9") or b"\xff\xd9" in contents[-(2**16) :] else 10 * pixels
    return Cost(memory + 2 * pixels * sum(shares) // max(shares) + mending, pixels * max(scans // 4, 2))


def _png(contents: bytes) -> tuple[int, int]:
    width, height, bits, colour_type = struct.unpack_from(">16xIIBB", contents)
    has_alpha = colour_type >= 4 or b"tRNS" in contents
    return width * height, (12 if has_alpha else 4) + (14 if bits == 16 else 0)


def _bmp(contents: bytes) -> tuple[int, int]:
    width, height, bits = struct.unpack_from("<18xii2xH", contents)
    return abs(width * height), 16 if bits == 24 else 64


def _webp(contents: bytes) -> tuple[int, int]:
    if contents[12:16] == b"VP8X":
        width, height = (int.from_bytes(contents[start : start + 3], "little") + 1 for start in (24, 27))
    elif contents[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<21xI", contents)
        width, height = bits % 2**14 + 1, (bits >> 14) % 2**14 + 1
    else:
        width, height = (side % 2**14 for side in struct.unpack_from("<26xHH", contents))
    # TensorFlow decodes every frame of an animation.
    return width * height, 20 + 4 * contents.count(b"ANMF")


def _gif(contents: bytes) -> tuple[int, int]:
    """The first frame may be larger than the canvas."""
    width, height, flags = struct.unpack_from("<6xHHB", contents)
    place, is_in_extension = 13 + (flags >> 7) * (6 << flags % 8), False
    for _ in range(_MOST_BLOCKS):
        if is_in_extension:
            is_in_extension, place = contents[place] > 0, place + 1 + contents[place]
        elif contents[place] == ord("!"):
            is_in_extension, place = True, place + 2
        else:
            frame_width, frame_height = struct.unpack_from("<5xHH", contents, place)
            return max(width * height, frame_width * frame_height), 12
    raise ValueError


_MEASURES: dict[str, Callable[[bytes], tuple[int, int]]] = {
    "PNG": _png,
    "BMP": _bmp,
    "WebP": _webp,
    "GIF": _gif,
}

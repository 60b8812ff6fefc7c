"""Converts pictures with Pillow. Only a fixed list of its readers is used: some others start programs."""

import importlib
import io
import math
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from PIL import Image, ImageOps

from client.pictures import MAX_PIXELS, START_OF_SCAN, PictureError

_READERS = {
    "compressed BMP": "PIL.BmpImagePlugin:BmpImageFile",
    "TIFF": "PIL.TiffImagePlugin:TiffImageFile",
    "AVIF": "PIL.AvifImagePlugin:AvifImageFile",
    "HEIC": "pillow_heif.as_plugin:HeifImageFile",
    "JPEG 2000": "PIL.Jpeg2KImagePlugin:Jpeg2KImageFile",
    "PPM": "PIL.PpmImagePlugin:PpmImageFile",
    "JPEG": "PIL.JpegImagePlugin:JpegImageFile",
}
# A large photo that was lossy already loses next to nothing as a fine JPEG, and decodes ten times as fast.
_LOSSY, _LARGE_PIXELS = ("AVIF", "HEIC"), 2_000_000
_BLOCK = 64  # coefficients, in a JPEG
_DEEP_TOP = 2**16 - 1
_CHANNELS = ((), (1,), (3,), (4,))

warnings.filterwarnings("ignore", module=r"PIL\.(TiffImagePlugin|Image)$")  # they name no file


def converted(contents: bytes, kind: str) -> bytes:
    """The first picture in `contents`, upright, as a PNG or JPEG file. Alpha and 16 bits are kept."""
    with _reading(kind):
        picture = _opened(contents, kind)
        if picture.mode.startswith(("I", "F")) or _is_deep_colour(picture):
            return _deep_png(_deep_samples(contents, kind))
        return _shallow_file(picture, is_lossy=kind in _LOSSY)


def encoded(image: Any) -> bytes:
    """A Pillow image or a uint8 array, as a file that shows the same. The image may be changed."""
    if not isinstance(image, Image.Image):
        shape = tuple(image.shape)
        if str(image.dtype) != "uint8" or len(shape) < 2 or shape[2:] not in _CHANNELS or 0 in shape:
            wanted = "uint8 [height, width] or [height, width, channels], in RGB or RGBA"
            raise PictureError(f"an array must be {wanted}, not {image.dtype} {list(shape)}")
        image = Image.fromarray(image[..., 0] if shape[2:] == (1,) else image)
    with _reading("picture"):
        if image.mode.startswith(("I", "F")):
            return _deep_png(_in_16_bits(image))
        return _shallow_file(image, is_lossy=False)


def _shallow_file(picture: Any, is_lossy: bool) -> bytes:
    ImageOps.exif_transpose(picture, in_place=True)
    mode, file = "RGBA" if picture.has_transparency_data else "RGB", io.BytesIO()
    plain = picture if picture.mode == mode else picture.convert(mode)
    plain.info.clear()
    if is_lossy and mode == "RGB" and picture.width * picture.height > _LARGE_PIXELS:
        plain.save(file, "JPEG", quality=95, subsampling=0)
    else:
        plain.save(file, "PNG", compress_level=1)
    return file.getvalue()


def pixel_count(contents: bytes, kind: str) -> int:
    """By the header."""
    with _reading(kind):
        return math.prod(_opened(contents, kind).size)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except PictureError:
        raise
    except Image.DecompressionBombError:
        raise PictureError(f"too many pixels for a {kind} file; convert it to JPEG") from None
    except Exception:  # each decoder has its own kinds
        raise PictureError(f"truncated or corrupt {kind}, or a variant that is not supported") from None


def holds_every_pixel(jpeg: bytes, scans: bytes) -> bool:
    """For a file without its end marker: no pixel may depend on what is put in place of the rest."""

    def checksum(filling: bytes) -> int:
        picture = _opened(jpeg + filling * 512 + b"\xff\xd9", "JPEG")
        if not picture.info.get("progressive"):
            picture.draft(None, (picture.width // 8 or 1, picture.height // 8 or 1))
        return zlib.crc32(picture.tobytes())

    try:
        has_every_scan = _finished_coefficients(scans) >= _BLOCK * _opened(jpeg, "JPEG").layers
        return has_every_scan and checksum(b"\x00") == checksum(b"\xb6\x5d") == checksum(b"")
    except OSError, SyntaxError, ValueError, IndexError:
        return False


def _finished_coefficients(scans: bytes) -> int:
    """A progressive file that ends between two scans decodes without complaint, to a coarser picture."""
    finished = 0
    for match in re.finditer(START_OF_SCAN, scans):
        channels = scans[match.end() + 2]
        start = match.end() + 3 + 2 * channels
        first, last, bits = scans[start : start + 3]
        finished += 0 if bits % 16 else channels * (last - first + 1)
    return finished


def _opened(contents: bytes, kind: str) -> Any:
    module, _, reader = _READERS[kind].partition(":")
    picture = getattr(importlib.import_module(module), reader)(io.BytesIO(contents))
    if picture.width * picture.height > MAX_PIXELS:
        raise PictureError(f"over the limit of {MAX_PIXELS:,} pixels")
    return picture


def _is_deep_colour(picture: Any) -> bool:
    return picture.format == "TIFF" and picture.mode in ("RGB", "RGBA") and ";16" in picture.tile[0].args[0]


def _deep_samples(contents: bytes, kind: str) -> Any:
    """uint16 [height, width, channels]."""
    picture = _opened(contents, kind)
    if _is_deep_colour(picture):
        # Pillow keeps a colour's high byte alone. Told the other byte order, it keeps the low one.
        low = _opened(contents, kind)
        swap = str.maketrans("LBN", "BLB")
        low.tile = [
            tile._replace(args=(tile.args[0][:-1] + tile.args[0][-1].translate(swap), *tile.args[1:]))
            for tile in low.tile
        ]
        return _samples(picture).astype("uint16") * 256 + _samples(low)
    return _in_16_bits(picture)


def _samples(picture: Any) -> Any:
    import numpy as np

    return np.atleast_3d(np.asarray(ImageOps.exif_transpose(picture)))


def _in_16_bits(picture: Any) -> Any:
    values = _samples(picture)
    if not 0 <= values.min() <= values.max() <= _DEEP_TOP:
        raise PictureError(
            f"its values lie outside 0 to {_DEEP_TOP:,}; scale them, and save it in 8 or 16 bits"
        )
    is_fraction = picture.mode == "F" and values.max() <= 1
    return (values * _DEEP_TOP + 0.5 if is_fraction else values).astype("uint16")


def _deep_png(samples: Any) -> bytes:
    """Pillow writes no colour in 16 bits."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width, channels = samples.shape
    header = struct.pack(">IIBB3x", width, height, 16, {1: 0, 3: 2, 4: 6}[channels])
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows, 1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))

"""Which files are pictures, and the one step that turns other formats into those that a graph decodes.

The build, the client and the server all call it, so that each sees the same pixels.
"""

import io
import re
import stat
from pathlib import Path

_RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".dcm")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp"),
    *(
        ".tif",
        ".tiff",
        ".heic",
        ".heif",
        ".hif",
        ".avif",
        ".jp2",
        ".j2k",
        ".jpx",
        ".ppm",
        ".pgm",
        ".pbm",
        ".pnm",
    ),
    # These cannot be read. They are listed so that such a file is named, and none goes missing.
    *(".jxl", *_RAW_SUFFIXES),
)
HEAD_BYTES = 64
MAX_PIXELS = 250_000_000
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "GIF": rb"GIF8.a",
    "WebP": rb"RIFF....WEBP",
    "BMP": rb"BM.{12}[\x28-\x7c]\0\0\0.{12}[\0\3]\0\0\0",
    "compressed BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(?:.{4}){0,8}?avi[fs]",
    "HEIC": rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
    "JPEG 2000": rb"\0\0\0\x0cjP  \r\n|\xff\x4f\xff\x51",
    "PPM": rb"P[1-6]\s+[#\d]",
    "JPEG XL": rb"\xff\x0a|....JXL ",
}
_PATTERNS = {name: re.compile(signature, re.DOTALL) for name, signature in _SIGNATURES.items()}
CONVERTED = ("compressed BMP", "TIFF", "AVIF", "HEIC", "JPEG 2000", "PPM")
START_OF_SCAN, _JPEG_END = b"\xff\xda", b"\xff\xd9"


class PictureError(ValueError):
    """Why a picture cannot be read."""


def format_of(contents: bytes) -> str | None:
    """By the first HEAD_BYTES."""
    return next((name for name, pattern in _PATTERNS.items() if pattern.match(contents)), None)


def has_picture_suffix(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_picture_file(path: Path) -> bool:
    """Whether a file is meant as a picture: by its name or, failing that, by its first bytes."""
    if has_picture_suffix(path.name):
        return True
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return False
        with path.open("rb") as file:
            return format_of(file.read(HEAD_BYTES)) is not None
    except OSError:
        return False


def head_fault(name: str, head: bytes) -> str | None:
    """Why a file with this name and these first bytes cannot be used, if that shows already."""
    if not head:
        return "the file is empty"
    return format_fault(name, head) or (None if format_of(head) else "not an image in a format that is read")


def format_fault(name: str, head: bytes) -> str | None:
    """For a picture in a format that is known, but not read."""
    kind = format_of(head)
    # A camera's raw file is a TIFF, of which Pillow would read only the thumbnail.
    is_raw = name.lower().endswith(_RAW_SUFFIXES) and kind in ("TIFF", None)
    if is_raw or kind == "JPEG XL":
        return f"{'this raw format' if is_raw else kind} is not supported; convert it to JPEG or PNG"
    return None


def for_graph(contents: bytes) -> bytes:
    """`contents` itself, unless it has to be converted or mended. Raises PictureError if that fails."""
    kind = format_of(contents)
    if kind in CONVERTED:
        from client.conversion import converted  # Pillow is slow to import

        return converted(contents, kind)
    if may_lack_end(contents):
        from client.conversion import holds_every_pixel

        if (scans := _scans(contents)) and _JPEG_END not in scans and holds_every_pixel(contents, scans):
            return contents + _JPEG_END
    return contents


def may_lack_end(contents: bytes) -> bool:
    """Whether it is a JPEG that does not close with its end marker. Phones put other data after that."""
    return format_of(contents) == "JPEG" and not contents.endswith(_JPEG_END)


def _scans(jpeg: bytes) -> bytes:
    """From the picture's first scan on. Thumbnails before it have markers of their own."""
    file = io.BytesIO(jpeg)
    file.seek(2)
    while len(segment := file.read(4)) == 4 and segment[0] == 0xFF:
        if segment.startswith(START_OF_SCAN):
            return segment + file.read()
        file.seek(-3 if segment[1] == 0xFF else max(int.from_bytes(segment[2:]) - 2, 0), io.SEEK_CUR)
    return b""

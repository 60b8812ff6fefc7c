"""Tell an image's format from its first bytes."""

from enum import IntEnum

from graphs.images.binary import match_signature
from graphs.lazy import Tensor, tf


class ImageFormat(IntEnum):
    """Graphs store these numbers as the "mask", so they never change."""

    UNKNOWN = 0
    JPEG = 1
    PNG = 2
    BMP = 3
    GIF = 4
    WEBP = 5


# In the order of ImageFormat. PNG's includes the first chunk's name, which fixes where its size is read.
_SIGNATURES = [b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n????IHDR", b"BM", b"GIF8?a", b"RIFF????WEBP"]
_UNSUPPORTED = {
    b"????ftyphei": "HEIC",
    b"????ftypmif1": "HEIF",
    b"????ftypavi": "AVIF",
    b"II*\0": "TIFF",
    b"MM\0*": "TIFF",
    b"????jP  ": "JPEG 2000",
    b"\xff\x0a": "JPEG XL",
    b"????JXL ": "JPEG XL",
}


def image_format(contents: Tensor) -> Tensor:
    """The ImageFormat of a file's contents, as an int32 scalar."""
    with tf.name_scope("image_format"):
        return match_signature(contents, _SIGNATURES)


def unknown_format_reason(contents: Tensor) -> Tensor:
    """What to tell the owner of a file whose format is UNKNOWN."""
    reasons = [
        "not a JPEG, PNG, BMP, GIF or WebP image",
        *(f"{name} is not supported; convert it to JPEG or PNG" for name in _UNSUPPORTED.values()),
    ]
    reason = tf.gather(reasons, match_signature(contents, list(_UNSUPPORTED)))
    return tf.where_v2(tf.equal(contents, ""), "the file is empty", reason)

"""Refuse an image inside the graph, and put the resulting error into plain words."""

import re
from contextlib import AbstractContextManager

from graphs.lazy import Tensor, tf

MAX_PIXELS = 250_000_000
MAX_SIDE = 65_535  # JPEG's and GIF's own limit; it bounds the memory that resizing a thin strip takes

_REFUSAL = re.compile(r"assertion failed: \[(.*?)\]")
# How TensorFlow's decoders word their errors.
_DECODER_ERRORS = {
    "JPEG": r"Invalid JPEG data|jpeg::Uncompress",
    "PNG": r"Invalid PNG",
    "GIF": r"Invalid GIF",
    "WebP": r"decode WebP",
}
_NODE_TAG = re.compile(r"\{\{.*?\}\}")


def corrupt(format_name: str) -> str:
    return f"truncated or corrupt {format_name}"


def require(condition: Tensor, reason: Tensor | str) -> AbstractContextManager[None]:
    """Ops made in this context run only if `condition` holds; otherwise InvalidArgument gives `reason`."""
    return tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[reason])])


def checked_shape(shape: Tensor) -> Tensor:
    """A header's height and width as int32, available only if they are within the limits."""
    sides = tf.cast(shape, tf.float64)  # the product of two 32-bit fields overflows int64
    with (
        require(tf.reduce_prod(sides) <= MAX_PIXELS, f"over the limit of {MAX_PIXELS:,} pixels"),
        require(tf.reduce_max(sides) <= MAX_SIDE, f"over the limit of {MAX_SIDE:,} pixels on a side"),
        require(tf.reduce_min(sides) > 0, "the image has no pixels"),
    ):
        return tf.cast(sides, tf.int32)


def failure_reason(message: str) -> str:
    """The short cause behind a TensorFlow error message from decoding an image."""
    if refusal := _REFUSAL.search(message):
        return refusal[1]
    for format_name, wording in _DECODER_ERRORS.items():
        if re.search(wording, message):
            return corrupt(format_name)
    return _NODE_TAG.sub("", message).strip().partition("\n")[0]

"""Decode a WebP file's first frame."""

from graphs.images.binary import match_signature, read_bytes, read_numbers
from graphs.images.failures import corrupt, require
from graphs.images.tones import on_ground
from graphs.lazy import Tensor, tf

_KINDS = [b"?" * 12 + chunk for chunk in (b"VP8 ", b"VP8L", b"VP8X")]
_FLAGS, _ANIMATION, _ALPHA = 20, 0x02, 0x10  # the extended kind's byte of flags, and two of its bits


def webp_shape(contents: Tensor) -> Tensor:
    """Each of the three kinds of WebP file packs its size in its own way."""
    kind = match_signature(contents, _KINDS)
    fields = read_numbers(contents, (28, 2), (26, 2), (21, 4), (27, 3), (24, 3), order="little")
    lossy = fields[:2] % 2**14
    lossless = fields[2] // [2**14, 1] % 2**14 + 1
    extended = fields[3:] + 1
    with require(kind > 0, corrupt("WebP")):
        return tf.gather([lossy, lossless, extended], kind - 1)


def decode_webp(contents: Tensor) -> Tensor:
    flags = read_bytes(contents, _FLAGS, 1)[0]
    is_animated = tf.equal(match_signature(contents, _KINDS[2:]), 1) & (
        tf.bitwise.bitwise_and(flags, _ANIMATION) > 0
    )

    def with_alpha() -> Tensor:
        """TensorFlow 2.20 and 2.21 crash on an animation that is not marked as having alpha."""
        marked = tf.gather([bytes([byte | _ALPHA]) for byte in range(256)], flags)
        return tf.strings.join(
            [tf.strings.substr(contents, 0, _FLAGS), marked, tf.strings.substr(contents, _FLAGS + 1, -1)]
        )

    # The decoder cannot drop alpha itself, and older servers lack the DecodeWebP op.
    picture = tf.io.decode_image(
        tf.cond(is_animated, with_alpha, lambda: contents), 0, expand_animations=False
    )
    picture = tf.ensure_shape(picture, [None, None, None])
    return tf.cond(tf.equal(tf.shape(picture)[2], 4), lambda: on_ground(picture), lambda: picture)

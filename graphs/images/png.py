"""Decode PNG, in as few channels and bits as the file allows."""

from functools import partial

from graphs.images.binary import read_bytes, read_numbers
from graphs.images.tones import narrowed, on_ground
from graphs.lazy import Tensor, tf

_ALPHA_TYPES = 4  # the colour types from here on have an alpha channel


def png_shape(contents: Tensor) -> Tensor:
    return read_numbers(contents, (20, 4), (16, 4), order="big")


def decode_png(contents: Tensor) -> Tensor:
    depth, colour_type = tf.unstack(read_bytes(contents, 24, 2))
    # A false find, among the pixels, only costs the time of an opaque fourth channel.
    has_clear_colour = tf.size(tf.raw_ops.StringSplitV2(input=[contents], sep="tRNS", maxsplit=1).values) > 1
    decode = partial(tf.io.decode_png, contents)
    decoders = [
        lambda: decode(3),
        lambda: on_ground(decode(4)),
        lambda: narrowed(decode(3, tf.uint16)),
        lambda: on_ground(narrowed(decode(4, tf.uint16))),
    ]
    has_alpha = tf.cast((colour_type >= _ALPHA_TYPES) | has_clear_colour, tf.int32)
    return tf.switch_case(has_alpha + 2 * tf.cast(tf.equal(depth, 16), tf.int32), decoders)

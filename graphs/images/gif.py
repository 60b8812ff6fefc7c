"""Decode a GIF's first frame.

TensorFlow's decoder unpacks every frame, at whatever size each one claims, and paints transparent pixels
black. So it is given a file that holds the first frame alone, whose size has been checked.
"""

from graphs.images.binary import read_bytes, read_numbers
from graphs.images.failures import checked_shape, corrupt, require
from graphs.images.tones import GROUND
from graphs.lazy import Tensor, tf

_GRAPHIC_CONTROL = b"!\xf9\x04"
_SCREEN_HEADER = 13
_FRAME_HEADER = 10
_EXTENSION, _FRAME, _TRAILER = ord("!"), b",", b";"


def gif_shape(contents: Tensor) -> Tensor:
    return read_numbers(contents, (8, 2), (6, 2), order="little")


def decode_gif(contents: Tensor, shape: Tensor) -> Tensor:
    header_end = _SCREEN_HEADER + _palette_length(read_bytes(contents, 10, 1)[0])
    start = _skip_extensions(contents, header_end)
    fields = read_numbers(
        contents, (0, 1), (9, 1), (3, 2), (1, 2), (7, 2), (5, 2), order="little", start=start
    )
    fields = tf.cast(fields, tf.int32)
    corner, frame_shape = fields[2:4], fields[4:]
    pixels_start = start + _FRAME_HEADER + _palette_length(fields[1]) + 1  # one byte gives the code size
    end = _skip_blocks(contents, pixels_start)

    with require(tf.equal(fields[0], ord(_FRAME)) & (end <= tf.strings.length(contents)), corrupt("GIF")):
        header = tf.strings.substr(contents, 0, header_end)
        clear = _clear_index(tf.strings.substr(contents, header_end, start - header_end))
        frame = tf.strings.substr(contents, start + 5, end - start - 5)  # from just after its corner
    with tf.control_dependencies([checked_shape(frame_shape)]):
        still = tf.strings.join([header, _FRAME + bytes(4), frame, _TRAILER])
    # The frame's own palette follows the five bytes that are left of its header.
    has_own = fields[1] >= 128
    palette = tf.where_v2(has_own, header_end + _FRAME_HEADER, _SCREEN_HEADER)
    colours = tf.where_v2(has_own, _palette_length(fields[1]), header_end - _SCREEN_HEADER) // 3
    still = tf.cond(
        (clear >= 0) & (clear < colours), lambda: _grounded(still, palette + 3 * clear), lambda: still
    )
    picture = tf.io.decode_gif(still)[0]

    # A frame may cover only a part of the canvas, or overhang it.
    corner = tf.minimum(corner, shape)
    visible = tf.minimum(frame_shape, shape - corner)
    margins = tf.concat([tf.stack([corner, shape - corner - visible], axis=1), [[0, 0]]], axis=0)
    return tf.pad(picture[: visible[0], : visible[1]], margins, constant_values=GROUND)


def _clear_index(extensions: Tensor) -> Tensor:
    """The palette entry that stands for transparency, or -1."""
    pieces = tf.raw_ops.StringSplitV2(input=[extensions], sep=_GRAPHIC_CONTROL, maxsplit=1).values
    flags, _, _, index = tf.unstack(read_bytes(tf.concat([pieces, ["", ""]], 0)[1], 0, 4))
    return tf.where_v2(tf.equal(flags % 2, 1), index, -1)


def _grounded(still: Tensor, place: Tensor) -> Tensor:
    """With the ground's colour at `place`."""
    before, after = tf.strings.substr(still, 0, place), tf.strings.substr(still, place + 3, -1)
    return tf.strings.join([before, bytes([GROUND] * 3), after])


def _palette_length(flags: Tensor) -> Tensor:
    return flags // 128 * tf.bitwise.left_shift(6, flags % 8)


def _skip_extensions(contents: Tensor, position: Tensor) -> Tensor:
    """The position after the extensions, if any, that start at `position`."""
    is_extension = tf.equal(read_bytes(contents, position, 1)[0], _EXTENSION)
    return tf.cond(is_extension, lambda: _skip_blocks(contents, position + 2), lambda: position)


def _skip_blocks(contents: Tensor, position: Tensor) -> Tensor:
    """The position after a chain of blocks and any extensions that follow it.

    Each block starts with its length, and an empty one ends a chain. An extension is two bytes and a chain.
    """

    def skip(position: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        length, following = tf.unstack(read_bytes(contents, position, 2))
        starts_extension = tf.equal(length, 0) & tf.equal(following, _EXTENSION)
        return position + tf.where_v2(starts_extension, 3, 1 + length), starts_extension | (length > 0)

    # Encoders fill their blocks to about 255 bytes. A file of tiny ones would take seconds to walk.
    most_blocks = tf.strings.length(contents) // 64 + 1024
    return tf.while_loop(lambda _, more: more, skip, (position, True), maximum_iterations=most_blocks)[0]

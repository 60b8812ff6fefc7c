"""Read the EXIF orientation, and apply it to pictures and boxes."""

from graphs.images.binary import read_bytes
from graphs.lazy import Tensor, tf

UPRIGHT = 1

_JPEG_MARKER = b"Exif\0\0"
_JPEG_START = b"\xff\xd8\xff"
# PNG's or WebP's chunk header, then TIFF's byte-order mark. \C is any one byte.
_CHUNK = r"(?:eXIf|EXIF\C{4})(?:Exif\x00\x00)?(II\*\x00|MM\x00\*)"
_CHUNK_MARKER = "<EXIF chunk>"

_ORIENTATION_TAG = 0x0112
_LONG_TYPE = 4
_MAX_ENTRIES = 128  # entries are sorted by tag, and fewer than twenty standard tags precede ours
_ENTRY_WORDS = 6  # tag, type, two words of count, two of value

# The steps that turn a stored picture upright, by orientation: flip its rows, flip its columns, transpose.
_STEPS = [[step == "1" for step in row] for row in ("000", "010", "110", "100", "001", "101", "111", "011")]


def jpeg_orientation(contents: Tensor) -> Tensor:
    pieces = _split_once(contents, _JPEG_MARKER)

    def parse() -> Tensor:
        # After a second start marker, the block describes a thumbnail or a gain map, and not this picture.
        is_own = tf.size(tf.strings.split([pieces[0]], _JPEG_START, maxsplit=2).values) <= 2
        return tf.where_v2(is_own, _tiff_orientation(pieces[1]), UPRIGHT)

    return tf.cond(tf.size(pieces) > 1, parse, lambda: UPRIGHT)


def chunk_orientation(contents: Tensor) -> Tensor:
    """The orientation of a PNG or WebP file, whose EXIF chunk may lie before or after the pixels."""
    marked = tf.strings.regex_replace(contents, _CHUNK, _CHUNK_MARKER + r"\1", replace_global=False)
    pieces = _split_once(marked, _CHUNK_MARKER)
    return tf.cond(tf.size(pieces) > 1, lambda: _tiff_orientation(pieces[1]), lambda: UPRIGHT)


def turn_upright(picture: Tensor, orientation: Tensor) -> Tensor:
    def turn() -> Tensor:
        steps = tf.gather(_STEPS, orientation - 1)
        flipped = tf.reverse(picture, tf.where_v2(steps[:2])[:, 0])
        return tf.transpose(flipped, tf.where_v2(steps[2], [1, 0, 2], [0, 1, 2]))

    return tf.cond(tf.equal(orientation, UPRIGHT), lambda: picture, turn)


def stored_corners(box: Tensor, orientation: Tensor, shape: Tensor) -> Tensor:
    """An upright (left, top, right, bottom) as [[top, left], [bottom, right]] of the stored picture."""
    steps = tf.gather(_STEPS, orientation - 1)
    corners = tf.gather(box, tf.where_v2(steps[2], [[0, 1], [2, 3]], [[1, 0], [3, 2]]))
    return tf.where_v2(steps[:2], shape - corners[::-1], corners)


def _split_once(contents: Tensor, marker: bytes | str) -> Tensor:
    return tf.raw_ops.StringSplitV2(input=[contents], sep=marker, maxsplit=1).values


def _tiff_orientation(tiff: Tensor) -> Tensor:
    """The orientation in the first directory of a TIFF block; UPRIGHT if it is absent or malformed."""
    is_big_endian = tf.equal(tf.strings.substr(tiff, 0, 2), "MM")
    byte_weights = tf.where_v2(is_big_endian, [256, 1], [1, 256])

    def read_words(start: Tensor | int, count: int) -> Tensor:
        return tf.reduce_sum(tf.reshape(read_bytes(tiff, start, 2 * count), [count, 2]) * byte_weights, 1)

    _, magic, first, second = tf.unstack(read_words(0, 4))
    offset = tf.where_v2(is_big_endian, first * 65536 + second, second * 65536 + first)
    directory = read_words(tf.maximum(offset, 0), 1 + _MAX_ENTRIES * _ENTRY_WORDS)
    entries = tf.reshape(directory[1:], [_MAX_ENTRIES, _ENTRY_WORDS])[: directory[0]]
    tags, types, _, _, values, low_words = tf.unstack(entries, axis=1)
    values = tf.where_v2(is_big_endian & tf.equal(types, _LONG_TYPE), low_words, values)
    is_valid = tf.equal(magic, 42) & (offset > 0) & tf.equal(tags, _ORIENTATION_TAG) & (values <= len(_STEPS))
    return tf.maximum(tf.reduce_max(tf.where_v2(is_valid, values, UPRIGHT)), UPRIGHT)

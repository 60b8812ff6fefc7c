"""Read the EXIF orientation, and apply it to pictures and boxes."""

from graphs.images.binary import read_bytes
from graphs.lazy import Tensor, tf

UPRIGHT = 1

_JPEG_MARKER = b"Exif\0\0"
_APP1, _START_OF_SCAN = 0xE1, 0xDA
_SEGMENT_HEAD = 4 + len(_JPEG_MARKER)
_MAX_SEGMENTS = 300  # a colour profile may take 255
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
    """From the picture's own EXIF segment. Thumbnails and gain maps, before or after it, have theirs."""

    def goes_on(position: Tensor, head: Tensor) -> Tensor:
        return tf.equal(head[0], 0xFF) & tf.not_equal(head[1], _START_OF_SCAN) & ~is_exif(head)

    def is_exif(head: Tensor) -> Tensor:
        return tf.equal(head[1], _APP1) & tf.reduce_all(tf.equal(head[4:], list(_JPEG_MARKER)))

    def skip(position: Tensor, head: Tensor) -> tuple[Tensor, Tensor]:
        following = position + tf.where_v2(tf.equal(head[1], 0xFF), 1, 2 + head[2] * 256 + head[3])
        return following, head_at(following)

    def head_at(position: Tensor | int) -> Tensor:
        return tf.ensure_shape(read_bytes(contents, position, _SEGMENT_HEAD), [_SEGMENT_HEAD])

    def parse() -> Tensor:
        position, head = tf.while_loop(goes_on, skip, (2, head_at(2)), maximum_iterations=_MAX_SEGMENTS)
        start = tf.minimum(position + _SEGMENT_HEAD, tf.strings.length(contents))
        return tf.where_v2(
            is_exif(head), _tiff_orientation(tf.strings.substr(contents, start, 2**16)), UPRIGHT
        )

    return tf.cond(tf.size(_split_once(contents, _JPEG_MARKER)) > 1, parse, lambda: UPRIGHT)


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

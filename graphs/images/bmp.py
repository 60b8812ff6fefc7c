"""Decode BMP. TensorFlow's decoder ignores palettes and colour masks, and refuses trailing bytes."""

from graphs.images.binary import read_bytes, read_numbers
from graphs.images.failures import corrupt, require
from graphs.images.tones import on_ground
from graphs.lazy import Tensor, tf

_FILE_HEADER = 14
_INFO_HEADER = 40
_PLAIN, _MASKED = 0, 3  # the two compression codes that compress nothing
_DEPTHS = [1, 2, 4, 8, 16, 24, 32]
_DEFAULT_MASKS = {16: [0x7C00, 0x03E0, 0x001F], 32: [0xFF0000, 0x00FF00, 0x0000FF]}


def bmp_shape(contents: Tensor) -> Tensor:
    fields = read_numbers(contents, (14, 4), (28, 2), (30, 4), (22, 4), (18, 4), order="little")
    header, depth, compression, _, _ = tf.unstack(tf.cast(fields, tf.int32))
    is_whole = tf.strings.length(contents) > _FILE_HEADER + _INFO_HEADER
    is_plain = (header >= _INFO_HEADER) & tf.reduce_any(tf.equal(compression, [_PLAIN, _MASKED]))
    with (
        require(
            is_whole & ((header < _INFO_HEADER) | tf.reduce_any(tf.equal(depth, _DEPTHS))), corrupt("BMP")
        ),
        require(~is_whole | is_plain, "compressed or OS/2 BMP is not supported; convert it to PNG"),
    ):
        return tf.abs(tf.cast(tf.cast(fields[3:], tf.int32), tf.int64))  # both sides are signed


def decode_bmp(contents: Tensor, shape: Tensor) -> Tensor:
    fields = read_numbers(contents, (10, 4), (14, 4), (22, 4), (28, 2), (30, 4), order="little")
    offset, header, signed_height, depth, compression = tf.unstack(tf.cast(fields, tf.int32))
    height, width = tf.unstack(shape)
    stride = (width * depth + 31) // 32 * 4
    with require((offset > 0) & (offset <= tf.strings.length(contents) - height * stride), corrupt("BMP")):
        data = tf.io.decode_raw(tf.strings.substr(contents, offset, height * stride), tf.uint8)
    rows = tf.reshape(data, [height, stride])

    # Only the longer headers have a mask for alpha. Without one, the fourth byte is padding.
    has_alpha = (header > _INFO_HEADER + 12) & tf.equal(compression, _MASKED)
    alpha_mask = tf.where_v2(has_alpha, tf.cast(read_numbers(contents, (66, 4), order="little"), tf.int32), 0)

    def direct() -> Tensor:
        samples = tf.reshape(rows[:, : width * depth // 8], [height, width, -1])
        return tf.cond(
            tf.equal(depth, 24),
            lambda: tf.reverse(samples, [2]),
            lambda: _with_alpha(samples, _colour_masks(contents, depth, compression), alpha_mask),
        )

    picture = tf.cond(
        depth <= 8, lambda: _look_up(rows, _palette(contents, header), depth)[:, :width], direct
    )
    return tf.cond(signed_height > 0, lambda: tf.reverse(picture, [0]), lambda: picture)


def _palette(contents: Tensor, header: Tensor) -> Tensor:
    entries = tf.reshape(read_bytes(contents, tf.maximum(_FILE_HEADER + header, 0), 256 * 4), [256, 4])
    return tf.cast(entries[:, 2::-1], tf.uint8)


def _look_up(rows: Tensor, palette: Tensor, depth: Tensor) -> Tensor:
    """Expand each byte to the colours of the one to eight pixels that it holds."""
    shifted = tf.bitwise.right_shift(tf.range(256)[:, None], tf.range(8 - depth, -1, -depth))
    colours_by_byte = tf.gather(palette, shifted % tf.bitwise.left_shift(1, depth))
    return tf.reshape(tf.gather(colours_by_byte, tf.cast(rows, tf.int32)), [tf.shape(rows)[0], -1, 3])


def _colour_masks(contents: Tensor, depth: Tensor, compression: Tensor) -> Tensor:
    stated = read_numbers(contents, (54, 4), (58, 4), (62, 4), order="little")
    default = tf.where_v2(tf.equal(depth, 16), _DEFAULT_MASKS[16], _DEFAULT_MASKS[32])
    return tf.where_v2(tf.equal(compression, _MASKED), tf.cast(stated, tf.int32), default)


def _with_alpha(samples: Tensor, masks: Tensor, alpha_mask: Tensor) -> Tensor:
    def blended() -> Tensor:
        picture = _unmask(samples, tf.concat([masks, alpha_mask], 0))
        # Viewers take an alpha channel of zeros for one that was never filled.
        return tf.cond(
            tf.reduce_max(picture[:, :, 3]) > 0, lambda: on_ground(picture), lambda: picture[:, :, :3]
        )

    return tf.cond(tf.equal(alpha_mask[0], 0), lambda: _unmask(samples, masks), blended)


def _unmask(samples: Tensor, masks: Tensor) -> Tensor:
    """Scale the bits under each channel's mask to 0..255, for pixels of two or four bytes."""
    padded = tf.pad(samples, [[0, 0], [0, 0], [0, 4 - tf.shape(samples)[2]]])
    words = tf.bitcast(tf.ensure_shape(padded, [None, None, 4]), tf.uint32)
    channels = []
    for mask in tf.unstack(tf.bitcast(masks, tf.uint32)):
        scale = 255 / tf.maximum(tf.cast(mask, tf.float32), 1.0)
        channels.append(
            tf.cast(tf.cast(tf.bitwise.bitwise_and(words, mask), tf.float32) * scale + 0.5, tf.uint8)
        )
    return tf.stack(channels, axis=2)

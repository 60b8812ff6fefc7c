"""Squash pictures to a square with a triangle filter that widens as they shrink, like Pillow's BILINEAR."""

from collections.abc import Callable
from functools import cache

from graphs.images.failures import checked_shape
from graphs.images.tracing import traced
from graphs.lazy import Tensor, tf

# The quick method holds about 20 bytes for each source pixel; the frugal one holds almost none.
_QUICK_PIXELS = 16_000_000
_STRIP_ROWS = 8
# oneDNN takes a millisecond to compile a product of a new shape, so shapes are rounded up to a few.
_WIDTH_MULTIPLE = 128
_SPAN_MULTIPLE = 4


def resize_pictures(pixels: Tensor, size: int) -> Tensor:
    """uint8 [batch, height, width, 3] as uint8 [batch, size, size, 3]; unchanged if it has that size."""
    if pixels.shape.is_compatible_with([None, size, size, 3]) and pixels.shape[1:].is_fully_defined():
        return pixels
    return _batch_resizer(size)(pixels)


def resize_picture(picture: Tensor, size: int) -> Tensor:
    """uint8 [height, width, 3] as uint8 [size, size, 3]."""
    shape = tf.shape(picture)[:2]
    needs_resizing = tf.cast(tf.reduce_any(tf.not_equal(shape, size)), tf.int32)
    is_large = tf.cast(tf.reduce_prod(shape) > _QUICK_PIXELS, tf.int32)
    methods = [
        lambda: picture,
        lambda: _resize_quickly(picture, size),
        lambda: _resize_frugally(picture, size),
    ]
    return tf.ensure_shape(tf.switch_case(needs_resizing * (1 + is_large), methods), [size, size, 3])


@cache
def _batch_resizer(size: int) -> Callable[..., Tensor]:
    def resize_batch(pixels: Tensor) -> Tensor:
        def resize_each() -> Tensor:
            with tf.control_dependencies([checked_shape(shape)]):
                return tf.map_fn(lambda picture: resize_picture(picture, size), tf.identity(pixels))

        shape = tf.shape(pixels)[1:3]
        resized = tf.cond(tf.reduce_all(tf.equal(shape, size)), lambda: pixels, resize_each)
        return tf.ensure_shape(resized, [None, size, size, 3])

    return traced(resize_batch, tf.TensorSpec([None, None, None, 3], tf.uint8))


def _resize_quickly(picture: Tensor, size: int) -> Tensor:
    """Filter whole rows at a time, which vectorizes; a transpose makes rows of the columns."""
    height, width, _ = tf.unstack(tf.shape(picture))
    padded = tf.pad(tf.reshape(picture, [height, -1]), [[0, 0], [0, -width % _WIDTH_MULTIPLE * 3]])
    rows = _resample_rows(padded, height, size)
    columns = _resample_rows(tf.reshape(tf.transpose(rows), [-1, 3 * size]), width, size)
    return tf.reshape(_rounded(tf.transpose(tf.reshape(columns, [3 * size, size]))), [size, size, 3])


def _resample_rows(rows: Tensor, count: Tensor, size: int) -> Tensor:
    """[count, n] as float32 [size, n]: each new row is a weighted mean of the old rows around it.

    The weights form a banded matrix. It is multiplied in strips of a few new rows, each with only the old
    rows that it touches.
    """
    strip = max(rows for rows in range(1, _STRIP_ROWS + 1) if size % rows == 0)
    step = tf.cast(count, tf.float32) / size
    radius = tf.maximum(step, 1.0)
    centres = tf.reshape((tf.range(float(size)) + 0.5) * step - 0.5, [-1, strip, 1])
    span = tf.ceil(((strip - 1) * step + 2 * radius) / _SPAN_MULTIPLE) * _SPAN_MULTIPLE
    taps = tf.floor(centres[:, :1] - radius) + 1 + tf.range(span)
    sources = tf.clip_by_value(taps, 0.0, tf.cast(count - 1, tf.float32))
    weights = tf.maximum(radius - tf.abs(taps - centres), 0.0) * tf.cast(tf.equal(sources, taps), tf.float32)
    weights /= tf.reduce_sum(weights, axis=2, keepdims=True)
    neighbours = tf.gather(rows, tf.cast(tf.squeeze(sources, 1), tf.int32))
    return tf.reshape(tf.matmul(weights, tf.cast(neighbours, tf.float32)), [size, -1])


def _resize_frugally(picture: Tensor, size: int) -> Tensor:
    resized = tf.raw_ops.ScaleAndTranslate(
        images=tf.expand_dims(picture, 0),
        size=[size, size],
        scale=size / tf.cast(tf.shape(picture)[:2], tf.float32),
        translation=[0.0, 0.0],
        kernel_type="triangle",
    )
    return _rounded(tf.squeeze(resized, 0))


def _rounded(values: Tensor) -> Tensor:
    # The weights are positive and sum to one, so no value can leave 0..255.
    return tf.cast(values + 0.5, tf.uint8)

"""Squash pictures to a square with a triangle filter that widens as they shrink, as Pillow's BILINEAR does."""

from collections.abc import Callable
from functools import cache

from graphs.images.failures import checked_shape
from graphs.images.tracing import traced
from graphs.lazy import Tensor, tf

# The quick method holds about 36 bytes for each source pixel; the frugal one holds almost none.
_QUICK_PIXELS = 2_000_000


def resize_pictures(pixels: Tensor, size: int) -> Tensor:
    """uint8 [batch, height, width, 3] as uint8 [batch, size, size, 3]; unchanged if it has that size."""
    if pixels.shape.is_compatible_with([None, size, size, 3]) and pixels.shape[1:].is_fully_defined():
        return pixels
    return tf.ensure_shape(_batch_resizer(size)(pixels), [None, size, size, 3])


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
        return tf.cond(tf.reduce_all(tf.equal(shape, size)), lambda: pixels, resize_each)

    return traced(resize_batch, tf.TensorSpec([None, None, None, 3], tf.uint8))


def _resize_quickly(picture: Tensor, size: int) -> Tensor:
    """Filter whole rows at a time, which vectorizes; a transpose makes rows of the columns."""
    height, width, _ = tf.unstack(tf.shape(picture))
    rows = _resample_rows(tf.reshape(tf.cast(picture, tf.float32), [height, -1]), height, size)
    columns = _resample_rows(tf.reshape(tf.transpose(rows), [width, 3 * size]), width, size)
    return tf.reshape(_rounded(tf.transpose(tf.reshape(columns, [3 * size, size]))), [size, size, 3])


def _resample_rows(rows: Tensor, count: Tensor, size: int) -> Tensor:
    """float32 [count, n] as [size, n]: each new row is a weighted mean of the old rows around it."""
    step = tf.cast(count, tf.float32) / size
    radius = tf.maximum(step, 1.0)
    centres = step * [[row + 0.5] for row in range(size)] - 0.5
    taps = tf.floor(centres - radius) + tf.range(1.0, 2 * radius + 1)
    sources = tf.clip_by_value(taps, 0.0, tf.cast(count - 1, tf.float32))
    weights = tf.where_v2(tf.equal(sources, taps), tf.maximum(radius - tf.abs(taps - centres), 0.0), 0.0)
    weights /= tf.reduce_sum(weights, axis=1, keepdims=True)
    neighbours = tf.gather(rows, tf.cast(sources, tf.int32))
    return tf.squeeze(tf.matmul(tf.expand_dims(weights, 1), neighbours), 1)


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

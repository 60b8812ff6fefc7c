"""Brings transparent and 16-bit pixels to the 8-bit RGB that a viewer would show."""

from collections.abc import Callable

from graphs.lazy import Tensor, tf

GROUND = 128  # grey, on which both black and white ink show
_DEPTHS = [10, 12, 14, 16]
_STRIP_PIXELS = 2**18


def on_ground(picture: Tensor) -> Tensor:
    """uint8 RGBA as RGB."""

    def blend(strip: Tensor) -> Tensor:
        values = tf.cast(strip, tf.float32)
        return tf.cast((values[:, :, :3] - GROUND) * (values[:, :, 3:] / 255) + (GROUND + 0.5), tf.uint8)

    is_opaque = tf.equal(tf.reduce_min(picture[:, :, 3]), 255)
    return tf.cond(is_opaque, lambda: picture[:, :, :3], lambda: _by_strips(blend, picture))


def narrowed(picture: Tensor) -> Tensor:
    """uint16 as uint8. Cameras often fill only the low bits, so the brightest colour sets the depth."""
    brightest = tf.cast(tf.reduce_max(tf.reduce_max(picture, [0, 1])[:3]), tf.int32)
    depth = tf.gather(_DEPTHS, tf.reduce_sum(tf.cast(brightest >= [2**bits for bits in _DEPTHS], tf.int32)))
    shifts = tf.cast(tf.stack([depth - 8] * 3 + [8])[: tf.shape(picture)[2]], tf.uint16)
    return _by_strips(lambda strip: tf.cast(tf.bitwise.right_shift(strip, shifts), tf.uint8), picture)


def _by_strips(convert: Callable[[Tensor], Tensor], picture: Tensor) -> Tensor:
    """A few rows at a time, so that wider numbers are never held for a whole picture."""
    height, width, _ = tf.unstack(tf.shape(picture), 3)
    rows = _STRIP_PIXELS // width + 1
    count = (height + rows - 1) // rows

    def step(index: Tensor, strips: Tensor) -> tuple[Tensor, Tensor]:
        return index + 1, strips.write(index, convert(picture[index * rows : (index + 1) * rows]))

    empty = tf.TensorArray(tf.uint8, count, infer_shape=False)
    return tf.while_loop(lambda index, _: index < count, step, (0, empty), parallel_iterations=1)[1].concat()

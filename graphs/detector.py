"""Tells an image that is of none of the classes. A run fits its variables, and the export sets them."""

import math

from graphs.lazy import Tensor, Variable, tf

_MOST_AXES = 768  # wider vectors are reduced


def unknown(vectors: Tensor, margins: Tensor, classes: int) -> Tensor:
    """Whether each is far from every class, less so the clearer its margin. As it starts, none is."""

    def fitted(name: str, *shape: int, start: float = 0.0) -> Variable:
        return tf.Variable(
            tf.fill(tf.constant(shape, tf.int32), start), trainable=False, name=name, use_resource=True
        )

    width = vectors.shape[1]
    axes = min(width, _MOST_AXES)
    with tf.name_scope("detector"):
        units = vectors * tf.rsqrt(tf.reduce_sum(tf.square(vectors), 1, keepdims=True) + 1e-12)
        places = tf.matmul(units - fitted("origin", width), fitted("projection", width, axes))
        centres = fitted("centres", classes + 1, axes).value()  # the last is for images with no label
        reach = tf.reduce_sum(tf.square(centres), 1) - 2 * tf.matmul(places, centres, transpose_b=True)
        squares = tf.reduce_sum(tf.square(places - tf.gather(centres, tf.argmin(reach, 1))), 1)
        strangeness = tf.log1p(squares) - fitted("margin_weight") * margins
        return strangeness > fitted("threshold", start=math.inf)

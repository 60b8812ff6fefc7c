"""Functions that stand in for single ops on particular hardware: the same maths, in a faster form."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

from graphs.lazy import Operation, Tensor, tf

type Substitute = Callable[..., Tensor]

# Past this many values of upstream gradient, oneDNN drops to a reference kernel that takes minutes.
_LARGEST_FLOAT32_GRADIENT = 2**27 - 1


def for_float32_on_cpu(op: Operation) -> Substitute | None:
    if op.type != "Conv2DBackpropFilter":
        return None
    parts = math.ceil(op.inputs[2].shape.num_elements() / _LARGEST_FLOAT32_GRADIENT)
    geometry = {name: op.get_attr(name) for name in ("strides", "padding", "explicit_paddings", "dilations")}
    return partial(convolution_gradient_in_parts, parts=parts, **geometry) if parts > 1 else None


def for_bfloat16_under_xla(op: Operation) -> Substitute | None:
    if op.type not in ("MaxPoolGrad", "Conv2D", "Conv2DBackpropFilter") or op.get_attr("T") != tf.bfloat16:
        return None
    _, height, width, channels = op.inputs[0].shape
    _, stride, column_stride, _ = op.get_attr("strides")
    if height != width or stride != column_stride:
        return None
    if op.type == "MaxPoolGrad":
        _, window, columns, _ = op.get_attr("ksize")
        return partial(max_pool_gradient, window=window, stride=stride) if window == columns <= 3 else None
    if stride != 2 or channels > 4 or height % 2 or op.get_attr("padding") != b"VALID":
        return None
    if op.type == "Conv2D":
        return folded_convolution
    return partial(folded_convolution_gradient, shape=op.outputs[0].shape)


def convolution_gradient_in_parts(
    images: Tensor, sizes: Tensor, upstream: Tensor, *, parts: int, **geometry: Any
) -> Tensor:
    """The gradient of the weights, summed over parts of the batch."""
    rows = max(1, images.shape[0] // parts)
    batches = [slice(start, start + rows) for start in range(0, images.shape[0], rows)]
    gradient = partial(tf.raw_ops.Conv2DBackpropFilter, filter_sizes=sizes, **geometry)
    return tf.add_n([gradient(input=images[batch], out_backprop=upstream[batch]) for batch in batches])


def max_pool_gradient(
    images: Tensor, pooled: Tensor, upstream: Tensor, *, window: int, stride: int
) -> Tensor:
    """As a sum of shifted copies, which fuses into one kernel. XLA's own is a scatter with atomic adds."""
    from tensorflow.compiler.tf2xla.python import xla

    size, span = images.shape[1], (pooled.shape[1] - 1) * stride + 1
    overhang = max(span - 1 + window - size, 0)
    margin = [overhang // 2, overhang - overhang // 2]
    padded = tf.pad(images, [[0, 0], margin, margin, [0, 0]], constant_values=images.dtype.min)
    offsets = list(product(range(window), repeat=2))

    # As in the op, the first of equal values wins.
    winner = tf.zeros(pooled.shape, tf.int8)
    for number, (top, left) in reversed(list(enumerate(offsets))):
        candidates = padded[:, top : top + span : stride, left : left + span : stride]
        winner = tf.where_v2(tf.equal(candidates, pooled), tf.constant(number, tf.int8), winner)
    # Or XLA would work the winners out again for each copy.
    (winner,) = xla.optimization_barrier(winner)

    zero, slack, copies = tf.zeros([], upstream.dtype), size + overhang - span, []
    for number, (top, left) in enumerate(offsets):
        won = tf.where_v2(tf.equal(winner, tf.constant(number, tf.int8)), upstream, zero)
        gaps = [0, stride - 1, stride - 1, 0]
        copies.append(xla.pad(won, zero, [0, top, left, 0], [0, slack - top, slack - left, 0], gaps))
    inside = slice(margin[0], margin[0] + size)
    return tf.add_n(copies)[:, inside, inside]


def folded_convolution(images: Tensor, weights: Tensor) -> Tensor:
    """Stride 2 as stride 1 over 2x2 blocks of pixels. Three channels leave the tensor cores nearly idle."""
    window, _, channels, outputs = weights.shape
    spare_rows, spare_channels = [0, window % 2], [0, 4 - channels]
    blocks = tf.space_to_depth(tf.pad(images, [[0, 0], [0, 0], [0, 0], spare_channels]), 2)
    weights = tf.pad(weights, [spare_rows, spare_rows, spare_channels, [0, 0]])
    half = weights.shape[0] // 2
    weights = tf.transpose(tf.reshape(weights, [half, 2, half, 2, 4, outputs]), [0, 2, 1, 3, 4, 5])
    return tf.nn.conv2d(blocks, tf.reshape(weights, [half, half, 16, outputs]), 1, "VALID")


def folded_convolution_gradient(images: Tensor, sizes: Tensor, upstream: Tensor, *, shape: Any) -> Tensor:
    # A convolution is linear in its weights, so their values do not matter.
    weights = tf.zeros(shape, images.dtype)
    return tf.gradients(folded_convolution(images, weights), weights, upstream)[0]

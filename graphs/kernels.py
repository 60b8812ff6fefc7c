"""The ops behind the layers, with Caffe's arithmetic. Tensors are [batch, height, width, channels]."""

import math

from graphs.lazy import Tensor, tf


def convolve(images: Tensor, weights: Tensor, stride: int = 1, groups: int = 1) -> Tensor:
    """Convolve with half a window of zeros on every side."""
    if groups > 1:
        # TensorFlow's own grouped convolution has no gradient on every CPU.
        pairs = zip(tf.split(images, groups, 3), tf.split(weights, groups, 3), strict=True)
        return tf.concat([convolve(part, kernel, stride) for part, kernel in pairs], 3)
    if stride == 1:
        return tf.nn.conv2d(images, weights, 1, "SAME")
    # With a stride, SAME puts less padding before the picture than after it.
    margin = [weights.shape[0] // 2] * 2
    return tf.nn.conv2d(tf.pad(images, [[0, 0], margin, margin, [0, 0]]), weights, stride, "VALID")


def activate(product: Tensor, biases: Tensor, relu: bool) -> Tensor:
    output = tf.nn.bias_add(product, biases)
    return tf.nn.relu(output) if relu else output


def max_pool(images: Tensor, window: int, stride: int, padding: int) -> Tensor:
    """Pool square images, rounding the output's size up."""
    size = images.shape[1]
    pooled_size = max(1, math.ceil((size + 2 * padding - window) / stride) + 1)
    overhang = (pooled_size - 1) * stride + window - size
    if overhang == 0:
        return tf.nn.max_pool(images, window, stride, "VALID")
    if pooled_size == math.ceil(size / stride) and overhang // 2 == padding:
        return tf.nn.max_pool(images, window, stride, "SAME")
    margin = [padding, overhang - padding]
    padded = tf.pad(images, [[0, 0], margin, margin, [0, 0]], constant_values=images.dtype.min)
    return tf.nn.max_pool(padded, window, stride, "VALID")


def standardize(values: Tensor, epsilon: float) -> Tensor:
    """Zero mean and unit variance along the last axis."""
    centred = values - tf.reduce_mean(values, -1, keepdims=True)
    return centred * tf.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + epsilon)


def lrn(images: Tensor, radius: int, alpha: float, beta: float) -> Tensor:
    # The op has no bfloat16 kernel.
    return tf.cast(tf.nn.lrn(tf.cast(images, tf.float32), radius, 1.0, alpha, beta), images.dtype)


def banded_lrn(images: Tensor, radius: int, alpha: float, beta: float) -> Tensor:
    """`lrn`, with the sum over neighbouring channels as a 1x1 convolution, which runs on the matrix units."""
    channels = images.shape[3]
    band = tf.linalg.band_part(tf.fill([1, 1, channels, channels], alpha), radius, radius)
    band = tf.cast(band, images.dtype)

    @tf.custom_gradient
    def normalize(inputs: Tensor) -> tuple[Tensor, object]:
        energy = tf.nn.bias_add(convolve(tf.square(inputs), band), tf.ones([channels], inputs.dtype))
        factor = _inverse_power(energy, beta)
        outputs = inputs * factor

        def gradient(upstream: Tensor) -> Tensor:
            # Half the passes over memory that automatic differentiation makes.
            return upstream * factor + inputs * convolve(upstream * outputs / energy, band * (-2 * beta))

        return outputs, gradient

    return normalize(images)


def _inverse_power(base: Tensor, exponent: float) -> Tensor:
    if exponent != 0.75:
        return tf.pow(base, -exponent)
    # Two square roots cost a fraction of a general power.
    root = tf.rsqrt(base)
    return root * tf.sqrt(root)

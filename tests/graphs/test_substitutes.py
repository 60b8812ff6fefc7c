import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from graphs.substitutes import folded_convolution, folded_convolution_gradient, max_pool_gradient
from tests.in_process import evaluated

RANDOM = np.random.default_rng(0)


def small_integers(shape):
    """They add up exactly, and pooling windows are full of ties."""
    return tf.constant(RANDOM.integers(-2, 3, shape), tf.float32)


@pytest.mark.parametrize("size", [7, 8])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("window", "stride"), [(3, 1), (3, 2), (2, 2)])
def test_the_pooling_gradient_equals_the_ops(size, padding, window, stride):
    def both():
        images = small_integers([2, size, size, 3])
        pooled = tf.nn.max_pool(images, window, stride, padding)
        upstream = small_integers(pooled.shape)
        substitute = tf.function(max_pool_gradient, jit_compile=True, autograph=False)
        ours = substitute(images, pooled, upstream, window=window, stride=stride)
        return ours, tf.gradients(pooled, images, upstream)[0]

    np.testing.assert_array_equal(*evaluated(both))


@pytest.mark.parametrize(("window", "channels"), [(7, 3), (3, 1), (4, 4)])
def test_the_folded_convolution_and_its_gradient_equal_the_ops(window, channels):
    def both():
        images, weights = small_integers([2, 14, 14, channels]), small_integers([window, window, channels, 5])
        output = tf.nn.conv2d(images, weights, 2, "VALID")
        upstream = small_integers(output.shape)
        gradient = folded_convolution_gradient(images, None, upstream, shape=weights.shape)
        return [folded_convolution(images, weights), gradient], [
            output,
            *tf.gradients(output, weights, upstream),
        ]

    np.testing.assert_equal(*evaluated(both))

import math

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from graphs import kernels
from graphs.architecture import scale_pixels
from graphs.backbones import GoogLeNet
from graphs.network import PLAIN, Network, Speedups
from graphs.parameters import Parameters
from graphs.randomness import Randomness
from tests.in_process import evaluated
from train.contract.manifest import PixelScaling


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def network(images, **options):
    return Network(tf.constant(images), Parameters(), classes=3, **options)


def test_layers_chain_and_are_found_by_name():
    with tf.Graph().as_default():
        net = network(noise(2, 8, 8, 4))
        net.feed("data").conv(3, 6, "conv1", groups=2, relu=False).relu("relu1").lrn("norm1")
        both = net.concat(
            net.feed("norm1").max_pool(2, 2, "max"), net.feed("data").avg_pool(2, 2, "mean"), name="both"
        )
        both.fc(5, "fc1").dropout(0.5, "drop1").softmax("prob")
        weights, biases = net.get_params("conv1")
        assert (weights.op.name, weights.shape, biases.op.name) == (
            "conv1/weights",
            (3, 3, 2, 6),
            "conv1/biases",
        )
        assert net.get_output("both").shape == (2, 4, 4, 10)
        assert net.get_output("prob").op.name.startswith("prob/")
        with pytest.raises(ValueError, match="two layers named fc1"):
            both.fc(5, "fc1")


def test_each_group_sees_only_its_own_channels():
    def slopes():
        net = network(noise(1, 4, 4, 4))
        output = net.feed("data").conv(3, 6, "conv", groups=2, relu=False).output
        return tf.gradients(output[..., :3], net.get_output("data"))[0]

    assert np.any(evaluated(slopes), (0, 1, 2)).tolist() == [True, True, False, False]


def test_a_strided_convolution_pads_three_on_each_side():
    impulse, weights = np.zeros((1, 8, 8, 1), np.float32), noise(7, 7, 1, 1)
    impulse[0, 0, 0] = 1
    output = evaluated(lambda: kernels.convolve(tf.constant(impulse), tf.constant(weights), stride=2))
    np.testing.assert_allclose(output[0, :2, :2, 0], weights[3::-2, 3::-2, 0, 0])


@pytest.mark.parametrize("size", [7, 8, 112, 113])
@pytest.mark.parametrize(("window", "stride", "padding"), [(3, 2, 0), (3, 1, 1), (2, 2, 0), (3, 2, 1)])
def test_pooling_rounds_up_as_caffe_does(size, window, stride, padding):
    images = noise(1, size, size, 1)
    starts = range(-padding, stride * math.ceil((size + 2 * padding - window) / stride) - padding + 1, stride)
    spans = [slice(max(start, 0), start + window) for start in starts]
    expected = [[images[0, rows, columns].max() for columns in spans] for rows in spans]
    pooled = evaluated(lambda: kernels.max_pool(tf.constant(images), window, stride, padding))
    np.testing.assert_array_equal(pooled[0, :, :, 0], expected)


@pytest.mark.parametrize("speedups", [PLAIN, Speedups()])
def test_lrn_follows_the_formula(speedups):
    values = 300 * noise(1, 1, 1, 8)
    energy = np.convolve(values.ravel() ** 2, np.ones(5), "same")
    output = evaluated(lambda: network(values, speedups=speedups).feed("data").lrn("norm").output)
    np.testing.assert_allclose(output, values * (1 + 2e-5 * energy) ** -0.75, rtol=1e-5)


def test_dropout_acts_only_in_training_and_keeps_the_mean():
    def outputs():
        random = Randomness(0, tf.constant(0, tf.int64), tf.range(4), 4)
        ones = np.ones((4, 1000), np.float32)
        return [
            network(ones, random=each).feed("data").dropout(0.75, "drop").output for each in (random, None)
        ]

    training, serving = evaluated(outputs)
    assert set(training.ravel()) == {0, 4}
    assert training.mean() == pytest.approx(1, abs=0.1)
    assert (serving == 1).all()


@pytest.mark.parametrize("speedups", [Speedups(True, False), Speedups(False, True)])
def test_a_speedup_keeps_the_variables_the_outputs_and_the_gradients(speedups):
    def one_pass(speedups):
        net = network(100 * noise(2, 32, 32, 3), speedups=speedups)
        output = GoogLeNet()(net.feed("data")).output
        variables = tf.trainable_variables()
        gradients = tf.gradients(tf.nn.l2_loss(output), variables)
        return {"output": output} | dict(zip((each.name for each in variables), gradients, strict=True))

    plain, fast = evaluated(lambda: one_pass(PLAIN)), evaluated(lambda: one_pass(speedups))
    assert plain.keys() == fast.keys()
    for name, value in plain.items():
        assert np.linalg.norm(fast[name] - value) <= 1e-3 * np.linalg.norm(value), name


def test_scaling_reorders_the_channels_before_it_centres_them():
    red = np.array([[[[255.0, 0, 0]]]], np.float32)
    scaled = evaluated(
        lambda: scale_pixels(tf.constant(red), PixelScaling("BGR", (104, 117, 123), (1, 1, 2)))
    )
    assert scaled.ravel().tolist() == [-104, -117, 66]

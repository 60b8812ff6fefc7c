"""A chainable network builder: `net.feed("data").conv(3, 64, "conv1").max_pool(2, 2, "pool1")`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphs import kernels
from graphs.lazy import Tensor, Variable, tf
from graphs.parameters import Kind, Parameters, Start
from graphs.randomness import Randomness


@dataclass(frozen=True)
class Speedups:
    """Ways to emit a network that keep its variables and its maths."""

    merge_convolutions: bool = True
    banded_lrn: bool = True
    substitutes: bool = True


PLAIN = Speedups(merge_convolutions=False, banded_lrn=False, substitutes=False)


class Network:
    """One pass over `images`, the layer "data", in their precision. With `random`, it is a training pass."""

    def __init__(
        self,
        images: Tensor,
        parameters: Parameters,
        classes: int,
        speedups: Speedups = PLAIN,
        random: Randomness | None = None,
        dtype: Any = None,
    ) -> None:
        self.parameters = parameters
        self.classes = classes
        self.speedups = speedups
        self.random = random
        self.dtype = dtype or images.dtype  # of the products, where layers mix precisions
        self.layers: dict[str, Layer] = {}
        self.auxiliary_logits: list[tuple[Layer, float]] = []  # each with its weight in the loss
        self.add("data", "input", images)

    @property
    def training(self) -> bool:
        return self.random is not None

    def add(self, name: str, kind: str, output: Tensor) -> Layer:
        """Record `output` as a layer; any op can become one this way."""
        if name in self.layers:
            raise ValueError(f"the network has two layers named {name}")
        self.layers[name] = Layer(self, name, kind, output)
        return self.layers[name]

    def feed(self, name: str) -> Layer:
        """The layer `name`, to chain further layers on."""
        if name not in self.layers:
            raise ValueError(f"the network has no layer named {name}")
        return self.layers[name]

    def concat(self, *branches: Layer, name: str) -> Layer:
        with tf.name_scope(name):
            return self.add(name, "concat", tf.concat([branch.output for branch in branches], -1))

    def get_output(self, name: str) -> Tensor:
        return self.feed(name).output

    def get_params(self, name: str) -> tuple[Variable, Variable]:
        """The weights and the biases of the layer `name`."""
        declared = self.parameters.by_path
        if not {f"{name}/weights", f"{name}/biases"} <= declared.keys():
            raise ValueError(f"the network has no layer named {name} that has weights and biases")
        return declared[f"{name}/weights"].variable, declared[f"{name}/biases"].variable

    def parameter(
        self,
        path: str,
        shape: list[int],
        kind: Kind,
        dtype: Any = "float32",
        start: Start = "pretrained",
        fill: float = 0.0,
    ) -> Tensor:
        """The value of `<layer>/<part>`. Without weights a bias, scale or statistic starts at `fill`."""
        declared = self.parameters.declare(path, shape, kind, start, fill)
        return self.parameters.value(declared, tf.as_dtype(dtype))


@dataclass(frozen=True, eq=False)
class Layer:
    """A named output. Each method adds a layer that reads this one, and returns it.

    `start` says where a layer's weights come from. Only "pretrained" layers are ever loaded, and
    without pretrained weights they start at random too.
    """

    net: Network
    name: str
    kind: str
    output: Tensor

    @property
    def shape(self) -> list[int]:
        """Of one example."""
        return self.output.shape.as_list()[1:]

    def conv(
        self,
        window: int,
        channels: int,
        name: str,
        *,
        stride: int = 1,
        groups: int = 1,
        relu: bool = True,
        start: Start = "pretrained",
    ) -> Layer:
        if self.shape[-1] % groups or channels % groups:
            raise ValueError(f"{name}: {groups} groups do not divide its input and output channels")
        weights, biases = self.kernel(name, [window, window, self.shape[-1] // groups, channels], start)
        with tf.name_scope(name):
            product = kernels.convolve(self.output, weights, stride, groups)
            return self.net.add(name, "conv", kernels.activate(product, biases, relu))

    def pointwise_convs(self, channels: Mapping[str, int], scope: str) -> list[Layer]:
        """A 1x1 convolution for each name. Merged into one, they read this layer only once."""
        if not self.net.speedups.merge_convolutions:
            return [self.conv(1, width, name) for name, width in channels.items()]
        values = [self.kernel(name, [1, 1, self.shape[-1], width]) for name, width in channels.items()]
        with tf.name_scope(scope):
            weights, biases = (tf.concat(list(parts), -1) for parts in zip(*values, strict=True))
            merged = kernels.activate(kernels.convolve(self.output, weights), biases, relu=True)
            outputs = tf.split(merged, list(channels.values()), 3)
        return [self.net.add(name, "conv", output) for name, output in zip(channels, outputs, strict=True)]

    def fc(self, width: int, name: str, *, relu: bool = True, start: Start = "pretrained") -> Layer:
        inputs = math.prod(self.shape)
        weights, biases = self.kernel(name, [inputs, width], start)
        with tf.name_scope(name):
            product = tf.matmul(tf.reshape(self.output, [-1, inputs]), weights)
            return self.net.add(name, "fc", kernels.activate(product, biases, relu))

    def relu(self, name: str) -> Layer:
        with tf.name_scope(name):
            return self.net.add(name, "relu", tf.nn.relu(self.output))

    def lrn(self, name: str, radius: int = 2, alpha: float = 2e-5, beta: float = 0.75) -> Layer:
        """Local response normalisation. `alpha` is Caffe's, divided by the size of the window."""
        normalize = kernels.banded_lrn if self.net.speedups.banded_lrn else kernels.lrn
        with tf.name_scope(name):
            return self.net.add(name, "lrn", normalize(self.output, radius, alpha, beta))

    def max_pool(self, window: int, stride: int, name: str, padding: int = 0) -> Layer:
        with tf.name_scope(name):
            return self.net.add(name, "max_pool", kernels.max_pool(self.output, window, stride, padding))

    def avg_pool(self, window: int, stride: int, name: str) -> Layer:
        with tf.name_scope(name):
            pooled = tf.nn.avg_pool(self.output, min(window, self.shape[0]), stride, "VALID")
            return self.net.add(name, "avg_pool", pooled)

    def global_pool(self, name: str) -> Layer:
        """The mean of each channel. It and all that follows are float32, as long sums need."""
        with tf.name_scope(name):
            return self.net.add(name, "avg_pool", tf.reduce_mean(tf.cast(self.output, tf.float32), [1, 2]))

    def pooled(self, name: str) -> Layer:
        """One vector for the whole map. A trunk may have its own way to that; see `graphs.trunk`."""
        return self.global_pool(name)

    def layer_norm(self, name: str) -> Layer:
        """Zero mean and unit variance over the channels, without parameters."""
        with tf.name_scope(name):
            return self.net.add(name, "layer_norm", kernels.standardize(self.output, 1e-5))

    def dropout(self, rate: float, name: str) -> Layer:
        """Zero a share `rate` of the values, in training only."""
        output = self.output
        if self.net.random and rate:
            with tf.name_scope(name):
                kept = self.net.random.uniform(shape=tuple(self.shape)) >= rate
                output *= tf.cast(tf.cast(kept, tf.float32) / (1 - rate), output.dtype)
        return self.net.add(name, "dropout", output)

    def softmax(self, name: str) -> Layer:
        with tf.name_scope(name):
            return self.net.add(name, "softmax", tf.nn.softmax(tf.cast(self.output, tf.float32)))

    def kernel(self, name: str, shape: list[int], start: Start = "pretrained") -> tuple[Tensor, Tensor]:
        """Weights of `shape` and their biases, in this layer's precision, for a layer `name` to come."""
        weights = self.net.parameter(f"{name}/weights", shape, "kernel", self.output.dtype, start)
        return weights, self.net.parameter(f"{name}/biases", shape[-1:], "bias", self.output.dtype, start)

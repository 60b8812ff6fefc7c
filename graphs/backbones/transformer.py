"""The one transformer (Dosovitskiy et al., 2020) behind the image and text towers.

Tokens are [batch, tokens, width]. Their running sum, the norms and the softmax are float32; the products are
in the network's precision.
"""

import math
from dataclasses import dataclass
from typing import Any

from graphs import kernels
from graphs.lazy import Tensor, tf
from graphs.network import Layer


@dataclass(frozen=True)
class Transformer:
    width: int
    depth: int
    heads: int
    exact_gelu: bool = False
    layer_scale: bool = False
    epsilon: float = 1e-6

    def patches(self, images: Layer, size: int, name: str) -> Layer:
        """A token for each whole square of `size` pixels, as a map."""
        if images.shape[0] < size:
            raise ValueError(f"pictures of {images.shape[0]} pixels are smaller than a patch of {size}")
        weights, biases = images.kernel(name, [size, size, 3, self.width])
        with tf.name_scope(name):
            tokens = tf.nn.bias_add(tf.nn.conv2d(images.output, weights, size, "VALID"), biases)
            return images.net.add(name, "conv", tf.cast(tokens, tf.float32))

    def positioned(self, patches: Layer, side: int, name: str) -> Layer:
        """The map as tokens, with positions that were learnt on a grid of `side` and are resized to fit."""
        positions = patches.net.parameter(f"{name}/embedding", [side * side, self.width], "embedding")
        rows = patches.shape[0]
        with tf.name_scope(name):
            if rows != side:
                resize = tf.constant(_bicubic(side, rows))
                positions = tf.matmul(resize, tf.reshape(positions, [side, -1]))
                positions = tf.matmul(resize[None], tf.reshape(positions, [rows, side, self.width]))
            tokens = tf.reshape(patches.output, [-1, rows * rows, self.width])
            return patches.net.add(name, "positions", tokens + tf.reshape(positions, tokens.shape[1:]))

    def blocks(self, tokens: Layer, prefix: str, count: int | None = None) -> Layer:
        for number in range(self.depth if count is None else count):
            tokens = self.block(tokens, self.norm(tokens, f"{prefix}{number}_norm1"), f"{prefix}{number}")
        return tokens

    def block(self, tokens: Layer, normed: Layer, name: str) -> Layer:
        return self.feed_forward(
            self._add(tokens, self.attention(normed, normed, name), f"{name}_sum1"), name
        )

    def attention(self, asking: Layer, source: Layer, name: str) -> Layer:
        """What each token of `asking` finds in `source`. A batch of one in `asking` serves every example."""
        depth = self.width // self.heads

        def by_head(tokens: Layer, part: str) -> Tensor:
            projected = dense(tokens, self.width, f"{name}_{part}").output
            with tf.name_scope(f"{name}_{part}_heads"):
                return tf.transpose(
                    tf.reshape(projected, [-1, tokens.shape[0], self.heads, depth]), [0, 2, 1, 3]
                )

        query, key, value = by_head(asking, "query"), by_head(source, "key"), by_head(source, "value")
        with tf.name_scope(f"{name}_attention"):
            scores = tf.cast(tf.matmul(query, key, transpose_b=True), tf.float32) * depth**-0.5
            found = tf.matmul(tf.cast(tf.nn.softmax(scores), value.dtype), value)
            joined = tf.reshape(tf.transpose(found, [0, 2, 1, 3]), [-1, asking.shape[0], self.width])
        return dense(source.net.add(f"{name}_attention", "attention", joined), self.width, f"{name}_out")

    def feed_forward(self, tokens: Layer, name: str) -> Layer:
        normed = self.norm(tokens, f"{name}_norm2")
        hidden = dense(normed, 4 * self.width, f"{name}_fc1", self._gelu)
        return self._add(tokens, dense(hidden, self.width, f"{name}_fc2"), f"{name}_sum2")

    def norm(self, tokens: Layer, name: str) -> Layer:
        scale = tokens.net.parameter(f"{name}/scale", [self.width], "scale", fill=1)
        biases = tokens.net.parameter(f"{name}/biases", [self.width], "bias")
        with tf.name_scope(name):
            normed = kernels.standardize(tokens.output, self.epsilon) * scale + biases
            return tokens.net.add(name, "layer_norm", normed)

    def _add(self, tokens: Layer, branch: Layer, name: str) -> Layer:
        with tf.name_scope(name):
            change = tf.cast(branch.output, tf.float32)
            if self.layer_scale:
                change *= tokens.net.parameter(f"{name}/scale", [self.width], "scale", fill=0.1)
            return tokens.net.add(name, "add", tf.cast(tokens.output, tf.float32) + change)

    def _gelu(self, values: Tensor) -> Tensor:
        from tensorflow import nn

        return nn.gelu(values, approximate=not self.exact_gelu)


def dense(tokens: Layer, width: int, name: str, activation: Any = None) -> Layer:
    """The same fully connected layer for each token."""
    net, inputs = tokens.net, tokens.shape[-1]
    weights = net.parameter(f"{name}/weights", [inputs, width], "kernel", net.dtype)
    biases = net.parameter(f"{name}/biases", [width], "bias", net.dtype)
    with tf.name_scope(name):
        # As one matrix, so that the product, the biases and the activation fuse.
        rows = tf.nn.bias_add(
            tf.matmul(tf.reshape(tf.cast(tokens.output, net.dtype), [-1, inputs]), weights), biases
        )
        output = tf.reshape(activation(rows) if activation else rows, [-1, *tokens.shape[:-1], width])
        return net.add(name, "fc", output)


def reshaped(tokens: Layer, shape: list[int], name: str, among: slice = slice(None)) -> Layer:
    """Some of the tokens in another shape, as float32."""
    with tf.name_scope(name):
        chosen = tokens.output if among == slice(None) else tokens.output[:, among]
        return tokens.net.add(name, "reshape", tf.reshape(tf.cast(chosen, tf.float32), [-1, *shape]))


def _bicubic(old: int, new: int) -> list[list[float]]:
    """The matrix that resizes an axis as PyTorch does, whose cubic differs from TensorFlow's."""
    sharpness = -0.75
    matrix = [[0.0] * old for _ in range(new)]
    for index, row in enumerate(matrix):
        centre = (index + 0.5) * old / new - 0.5
        for tap in range(math.floor(centre) - 1, math.floor(centre) + 3):
            gap = abs(tap - centre)
            near = ((sharpness + 2) * gap - sharpness - 3) * gap**2 + 1
            far = sharpness * (gap - 1) * (gap - 2) ** 2
            row[min(max(tap, 0), old - 1)] += near if gap <= 1 else far
    return matrix


def tuning_recipes(frozen_before: str) -> dict[str, dict[str, Any]]:
    """A pretrained transformer wants Adam, at a far lower rate than a convolutional network."""
    optimizer = {"name": "Adam", "learning_rate": 5e-5}
    return {"default": {"MODEL": {"frozen_before": frozen_before}, "OPTIMIZER": optimizer}}

"""Heads turn the backbone's map of features into one vector for each image: its embedding."""

from dataclasses import dataclass

from graphs.lazy import tf
from graphs.network import Layer
from graphs.registry import HEADS
from graphs.settings import BelowOne


@HEADS.register
@dataclass(frozen=True)
class PooledHead:
    """The trunk's pooled vector: for a convolutional one, the mean of each channel."""

    layer_norm: bool = True
    dropout: BelowOne = 0.0

    def __call__(self, features: Layer) -> Layer:
        layer = features.pooled("head_pool")
        if self.layer_norm:
            layer = layer.layer_norm("head_norm")
        return layer.dropout(self.dropout, "head_dropout")


@HEADS.register
@dataclass(frozen=True)
class FullyConnectedHead:
    """VGG16's pool5, fc6 and fc7."""

    dropout: BelowOne = 0.5

    def __call__(self, features: Layer) -> Layer:
        return (
            features.max_pool(2, 2, "pool5")
            .fc(4096, "fc6")
            .dropout(self.dropout, "drop6")
            .fc(4096, "fc7")
            .dropout(self.dropout, "drop7")
        )


def unit_vector(features: Layer) -> Layer:
    """The head of a frozen trunk: its pooled vector, at length 1 so that one penalty suits any trunk."""
    pooled = features.pooled("head_pool")
    with tf.name_scope("head_unit"):
        length = tf.sqrt(tf.reduce_sum(tf.square(pooled.output), 1, keepdims=True) + 1e-12)
        return pooled.net.add("head_unit", "unit_length", pooled.output / length)

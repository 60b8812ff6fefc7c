"""The path from pictures to logits, which training, evaluation and serving all take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from graphs.lazy import Tensor, tf
from graphs.network import PLAIN, Layer, Network, Speedups
from graphs.parameters import Parameters
from graphs.tasks import Task
from graphs.transforms import Batch, Transform
from graphs.trunk import evidence_layer
from graphs.weight_sets import Scaling

type Stack = Callable[[Layer], Layer]  # a backbone, which emits the trunk, or a head

LOGITS_LAYER = "new_logits"


@dataclass(frozen=True)
class Forward:
    net: Network
    evidence: Tensor  # the map that activation maps are drawn on
    embedding: Tensor
    vectors: Tensor  # the embedding as the classifier reads it; feeding this skips all that comes before
    logits: Tensor


@dataclass(frozen=True)
class Architecture:
    backbone: Stack
    head: Stack
    task: Task
    scaling: Scaling
    size: int  # of the decoded pictures
    view: Sequence[Transform]  # what evaluation and serving do to a decoded picture

    def forward(
        self, batch: Batch, parameters: Parameters, dtype: Any, speedups: Speedups = PLAIN
    ) -> Forward:
        with tf.name_scope("scale"):
            images = tf.cast(scale_pixels(batch.images, self.scaling), dtype)
        net = Network(images, parameters, len(self.task.classes), speedups, batch.randomness)
        features = self.backbone(net.feed("data"))
        embedding = self.head(features)
        vectors = Layer(net, embedding.name, embedding.kind, tf.identity(embedding.output, "vectors"))
        logits = vectors.fc(net.classes, LOGITS_LAYER, relu=False, start="zero")
        return Forward(
            net,
            evidence_layer(features).output,
            embedding.output,
            vectors.output,
            tf.cast(logits.output, tf.float32),
        )


def transformed(batch: Batch, transforms: Sequence[Transform]) -> Batch:
    for transform in transforms:
        with tf.name_scope(type(transform).__name__):
            batch = transform(batch)
    return batch


def viewed(pixels: Tensor, view: Sequence[Transform]) -> Tensor:
    """The uint8 pictures that serving shows the network."""
    with tf.name_scope("view"):
        return tf.saturate_cast(transformed(Batch(pixels), view).pixels, tf.uint8)


def flattened(rows: Tensor) -> Tensor:
    return tf.reshape(rows, [-1, rows.shape[1:].num_elements()])


def scale_pixels(images: Tensor, scaling: Scaling) -> Tensor:
    """Reorder, centre and scale the channels, as one 1x1 convolution: a single pass over memory."""
    sources = ["RGB".index(channel) for channel in scaling.channel_order]
    factors = [1 / deviation for deviation in scaling.deviation]
    mixing = [[factors[out] * (sources[out] == source) for out in range(3)] for source in range(3)]
    offsets = [-mean * factor for mean, factor in zip(scaling.mean, factors, strict=True)]
    return tf.nn.bias_add(tf.nn.conv2d(images, tf.constant([[mixing]]), 1, "VALID"), offsets)

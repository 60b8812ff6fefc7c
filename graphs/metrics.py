"""Metrics: from the logits and labels of a whole split to named numbers."""

from collections.abc import Callable
from dataclasses import dataclass

from graphs.lazy import Tensor, tf
from graphs.registry import METRICS
from graphs.settings import Count

Metric = Callable[[Tensor, Tensor], dict[str, Tensor]]


@METRICS.register
@dataclass(frozen=True)
class TopK:
    """The share of images whose class is among the best `k`."""

    k: Count = 1

    def __call__(self, logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {f"top{self.k}": tf.reduce_mean(_hits(logits, labels, self.k))}


@METRICS.register
@dataclass(frozen=True)
class MeanClassAccuracy:
    """Top-1 accuracy with the same weight for every class that has images."""

    def __call__(self, logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
        present, groups = tf.unique(labels)
        by_class = tf.unsorted_segment_mean(_hits(logits, labels, 1), groups, tf.size(present))
        return {"mean_class_accuracy": tf.reduce_mean(by_class)}


def _hits(logits: Tensor, labels: Tensor, k: int) -> Tensor:
    # Not in_top_k, which counts every tie as a hit.
    best = tf.nn.top_k(logits, min(k, logits.shape[1])).indices
    return tf.cast(tf.reduce_any(tf.equal(best, labels[:, None]), 1), tf.float64)

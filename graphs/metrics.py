"""Metrics: from the logits and labels of a whole split to named numbers."""

from collections.abc import Callable
from dataclasses import dataclass

from graphs.lazy import Tensor
from graphs.registry import METRICS
from graphs.settings import Count


class StandardMetric:
    """One that `train.evaluation` knows by its `str`, so it needs no ops."""


type Metric = StandardMetric | Callable[[Tensor, Tensor], dict[str, Tensor]]


@METRICS.register
@dataclass(frozen=True)
class TopK(StandardMetric):
    """The share of images whose class is among the best `k`."""

    k: Count = 1

    def __str__(self) -> str:
        return f"top{self.k}"


@METRICS.register
@dataclass(frozen=True)
class MeanClassAccuracy(StandardMetric):
    """Top-1 accuracy with the same weight for every class that has images."""

    def __str__(self) -> str:
        return "mean_class_accuracy"

"""Losses: from logits and target distributions, both [batch, classes], to a number for each example."""

from collections.abc import Callable
from dataclasses import dataclass

from graphs.lazy import Tensor, tf
from graphs.registry import LOSSES
from graphs.settings import BelowOne

type Loss = Callable[[Tensor, Tensor], Tensor]


@LOSSES.register
@dataclass(frozen=True)
class CrossEntropy:
    """Softmax cross-entropy."""

    label_smoothing: BelowOne = 0.0

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        smoothed = targets * (1 - self.label_smoothing) + self.label_smoothing / targets.shape[1]
        return -tf.reduce_sum(smoothed * tf.nn.log_softmax(logits), 1)

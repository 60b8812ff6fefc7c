"""Schedules: from the steps done and the steps in all, both float32, to a factor on the learning rates."""

from collections.abc import Callable
from dataclasses import dataclass

from graphs.lazy import Tensor, tf
from graphs.registry import SCHEDULES
from graphs.settings import BelowOne, Count, Fraction

type Schedule = Callable[[Tensor, Tensor], Tensor]


@SCHEDULES.register
@dataclass(frozen=True)
class Constant:
    """The same rates throughout."""

    def __call__(self, step: Tensor, total_steps: Tensor) -> Tensor:
        return tf.constant(1.0)


@SCHEDULES.register
@dataclass(frozen=True)
class Staircase:
    """The rates are multiplied by `factor` after every `steps` steps."""

    steps: Count = 25_000
    factor: Fraction = 0.1

    def __call__(self, step: Tensor, total_steps: Tensor) -> Tensor:
        return self.factor ** tf.floor(step / self.steps)


@SCHEDULES.register
@dataclass(frozen=True)
class WarmupDecay:
    """A straight rise over the first `warmup` of the steps, then a straight fall to zero."""

    warmup: BelowOne = 0.1

    def __call__(self, step: Tensor, total_steps: Tensor) -> Tensor:
        rise = (step + 1) / tf.maximum(self.warmup * total_steps, 1.0)
        fall = (total_steps - step) / ((1 - self.warmup) * total_steps)
        return tf.clip_by_value(tf.minimum(rise, fall), 0.0, 1.0)

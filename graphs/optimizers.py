"""Optimizers: how a gradient changes one variable."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from graphs.lazy import Operation, Tensor, Variable, tf
from graphs.parameters import Kind, he_deviation
from graphs.registry import OPTIMIZERS, SCHEDULES
from graphs.schedules import Constant, Schedule
from graphs.settings import Amount, BelowOne, Count

type Rule = Callable[[Variable, Tensor, Tensor, Tensor], Operation]

_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
_LARGEST_START = 1.2  # singular values past 1.26 would grow without end


@dataclass(frozen=True)
class Optimizer(ABC):
    learning_rate: Amount = 0.001  # of the pretrained layers
    new_learning_rate: Amount = 0.01
    weight_decay: BelowOne = 0.0  # the share by which weights shrink in a step, at the schedule's peak
    schedule: Annotated[Schedule, SCHEDULES] = Constant()  # noqa: RUF009

    @abstractmethod
    def update(self, variable: Variable, gradient: Tensor, rate: Tensor, step: Tensor) -> Operation:
        """The op that changes `variable` in step number `step`: float32, counted from 1."""

    def rule(self, kind: Kind) -> Rule:
        """What changes the parameters of `kind`. Override it to treat some kinds otherwise."""
        return self.update


def slot(variable: Variable, name: str, first_value: Tensor | None = None) -> Variable:
    """An optimizer's own state for `variable`: zeros of its shape, unless given."""
    with tf.name_scope(None), tf.name_scope(f"optimizer/{variable.op.name}/"), tf.init_scope():
        first = tf.zeros(variable.shape) if first_value is None else first_value
        return tf.Variable(first, trainable=False, name=name, use_resource=True)


@OPTIMIZERS.register
@dataclass(frozen=True)
class Momentum(Optimizer):
    """Gradient descent with momentum."""

    momentum: BelowOne = 0.9

    def update(self, variable: Variable, gradient: Tensor, rate: Tensor, step: Tensor) -> Operation:
        velocity = slot(variable, "velocity")
        return tf.raw_ops.ResourceApplyMomentum(
            var=variable.handle, accum=velocity.handle, lr=rate, grad=gradient, momentum=self.momentum
        )


@OPTIMIZERS.register
@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam (Kingma and Ba, 2014)."""

    beta1: BelowOne = 0.9
    beta2: BelowOne = 0.99

    def update(self, variable: Variable, gradient: Tensor, rate: Tensor, step: Tensor) -> Operation:
        return tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=slot(variable, "mean").handle,
            v=slot(variable, "mean_square").handle,
            beta1_power=self.beta1**step,
            beta2_power=self.beta2**step,
            lr=rate,
            beta1=self.beta1,
            beta2=self.beta2,
            epsilon=1e-8,
            grad=gradient,
        )


@OPTIMIZERS.register
@dataclass(frozen=True)
class Muon(Adam):
    """Muon (Jordan et al., 2024) for the convolutions' weights, and Adam for the rest.

    Without batch norm, layers differ widely in scale. So a step changes a convolution by
    `rate * relative_gain` times the root mean square of the weights that it started with.
    """

    momentum: BelowOne = 0.9
    relative_gain: Amount = 10.0
    newton_schulz_steps: Count = 3

    def rule(self, kind: Kind) -> Rule:
        return self.update if kind == "kernel" else super().update

    def update(self, variable: Variable, gradient: Tensor, rate: Tensor, step: Tensor) -> Operation:
        scale = slot(variable, "scale", tf.sqrt(tf.reduce_mean(tf.square(variable)))).read_value()
        if variable.shape.rank == 2:
            # Too large to orthogonalise. A layer that starts at zero has no scale to be relative to.
            relative_rate = tf.where(scale > 0, rate * self.relative_gain * scale, rate)
            return super().update(variable, gradient, relative_rate, step)

        # One that starts at zero moves as a new, random one would.
        scale = tf.where(scale > 0, scale, he_deviation(variable.shape))
        velocity = slot(variable, "velocity")
        ahead = velocity.read_value() * self.momentum + gradient
        nesterov = tf.reshape(ahead * self.momentum + gradient, [-1, variable.shape[-1]])
        direction = orthogonalize(nesterov, self.newton_schulz_steps)
        size = rate * scale * (self.relative_gain * math.sqrt(max(nesterov.shape)))
        change = tf.raw_ops.ResourceApplyGradientDescent(
            var=variable.handle, alpha=size, delta=tf.reshape(direction, variable.shape)
        )
        return tf.group(change, velocity.assign(ahead, read_value=False))


def orthogonalize(matrix: Tensor, steps: int) -> Tensor:
    """Push the singular values of `matrix` toward 1, by Newton-Schulz iteration."""
    linear, cubic, quintic = _NEWTON_SCHULZ
    tall = matrix.shape[0] >= matrix.shape[1]
    identity = tf.cast(linear * tf.eye(min(matrix.shape)), tf.bfloat16)
    estimate = tf.cast(matrix, tf.bfloat16)
    for step in range(steps):
        # On the shorter side, the Gram matrix and its polynomial are small.
        gram = tf.matmul(estimate, estimate, transpose_a=tall, transpose_b=not tall)
        if step == 0:
            # The Gram matrix bounds the largest singular value tightly, which saves most of a step.
            bound = (2 * tf.nn.l2_loss(tf.cast(gram, tf.float32)) + 1e-30) ** 0.25
            factor = tf.cast(_LARGEST_START / bound, tf.bfloat16)
            estimate, gram = estimate * factor, gram * tf.square(factor)
        polynomial = tf.add_n([identity, cubic * gram, quintic * tf.matmul(gram, gram)])
        estimate = tf.matmul(estimate, polynomial) if tall else tf.matmul(polynomial, estimate)
    return tf.cast(estimate, tf.float32)

"""A tower: one device's share of a batch, from staged pictures to gradients."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphs.architecture import Architecture, Forward, transformed
from graphs.lazy import Tensor, tf
from graphs.losses import Loss
from graphs.network import Network, Speedups
from graphs.optimizers import Optimizer
from graphs.parameters import Parameters
from graphs.randomness import Randomness
from graphs.training.inputs import Pictures
from graphs.transforms import Batch, Transform


@dataclass(frozen=True)
class LearningPlan:
    """How a classifier learns."""

    augmentation: Sequence[Transform]
    loss: Loss
    optimizer: Optimizer
    batch_size: int  # over all towers of all workers
    seed: int
    speedups: Speedups


@dataclass(frozen=True)
class Tower:
    net: Network
    scope: str  # of the forward and backward pass, which XLA compiles as one cluster
    augmented: Batch
    totals: Tensor  # the summed loss and the number of right answers
    gradients: dict[str, Tensor]  # by path; a parameter that the loss does not depend on has none
    evaluation: Forward


def tower(
    pictures: Pictures, architecture: Architecture, plan: LearningPlan, parameters: Parameters, step: Tensor
) -> Tower:
    task, random = architecture.task, Randomness(plan.seed, step, pictures.slots, plan.batch_size)
    with tf.name_scope("augment"):
        targets, weights = task.targets(pictures.labels), tf.cast(pictures.labels >= 0, tf.float32)
        batch = transformed(Batch(pictures.pixels, targets, random, weights), plan.augmentation)
        batch = batch.with_pixels(batch.images)

    with tf.name_scope("model") as scope:
        forward = architecture.forward(batch, parameters, tf.bfloat16, plan.speedups)
        with tf.name_scope("loss"):
            losses = task.losses(plan.loss, forward.logits, batch.targets)
            for logits, share in forward.net.auxiliary_logits:
                losses += share * task.losses(plan.loss, tf.cast(logits.output, tf.float32), batch.targets)
            loss = tf.reduce_sum(losses * weights)
            totals = tf.stack([loss, tf.reduce_sum(task.right(forward.logits, batch.targets) * weights)])
        # By the global batch, so that the sum over towers and workers is the average.
        gradients = parameters.gradients(loss / plan.batch_size)

    # Always float32, so that evaluation gives the answers that the export will.
    with tf.name_scope("evaluate"):
        view = transformed(Batch(pictures.pixels), architecture.view)
        evaluation = architecture.forward(view, parameters, tf.float32, plan.speedups)
    return Tower(forward.net, scope, batch, totals, gradients, evaluation)

"""The training graph of a frozen trunk: towers from pictures to vectors, and the head's loss on those."""

from dataclasses import dataclass
from typing import NamedTuple

from graphs.architecture import LOGITS_LAYER, Architecture, Forward, viewed
from graphs.lazy import Operation, Tensor, tf
from graphs.network import Speedups
from graphs.parameters import Parameters
from graphs.tasks import Task
from graphs.training.inputs import Pictures
from graphs.training.spread import HOME, Spread
from graphs.transforms import Batch
from graphs.weight_sets import Array


class TrunkTower(NamedTuple):
    pictures: Tensor  # uint8, as the trunk sees them
    scope: str  # of the forward pass, which XLA compiles as one cluster
    forward: Forward


@dataclass(frozen=True)
class HeadFit:
    """All that a solver needs. The head is fed as one matrix, whose last row is the biases."""

    inputs: Tensor  # [photos, width + 1]: vectors with a 1 appended
    labels: Tensor
    head: Tensor  # [width + 1, classes]
    logits: Tensor
    loss: Tensor  # summed over the photos
    gradient: Tensor
    anchor: Tensor  # a head that reads the class names; zeros without a text tower
    assign: Operation  # makes `head` the classifier's variables
    assigned: Tensor  # those variables, as a head


@dataclass(frozen=True)
class FrozenGraph:
    towers: list[TrunkTower]
    pictures: Tensor  # this worker's, for another runtime to take in the towers' place
    stop_vote: Tensor  # may be fed; workers stop together by summing it
    stop_votes: Tensor
    vectors: Tensor  # of the global batch, by slot
    fit: HeadFit


def frozen_graph(
    architecture: Architecture,
    speedups: Speedups,
    parameters: Parameters,
    spread: Spread,
    anchor: Array | None,
) -> FrozenGraph:
    """`anchor` is [classes, width]: the text tower's vector for each class, at length 1."""

    def trunk_tower(staged: Pictures) -> TrunkTower:
        pictures = viewed(staged.pixels, architecture.view)
        with tf.name_scope("model") as scope:
            forward = architecture.forward(Batch(pictures), parameters, tf.bfloat16, speedups)
        return TrunkTower(pictures, scope, forward)

    towers = spread.on_each_tower(trunk_tower)
    with tf.device(HOME):
        with tf.name_scope("gather"):
            pictures = tf.concat([each.pictures for each in towers], 0)
            stop_vote = tf.placeholder_with_default(0.0, [], "stop_vote")
            local = spread.by_slot([each.forward.vectors for each in towers])
            stop_votes, vectors = spread.all_reduce.sum([stop_vote, local])
        with tf.name_scope("fit"):
            fit = head_fit(*towers[0].forward.net.get_params(LOGITS_LAYER), anchor, architecture.task)
    return FrozenGraph(towers, pictures, stop_vote, stop_votes, vectors, fit)


def head_fit(weights: Tensor, biases: Tensor, anchor: Array | None, task: Task) -> HeadFit:
    width, classes = weights.shape
    inputs = tf.placeholder(tf.float32, [None, width + 1], "inputs")
    labels = tf.placeholder(tf.int32, [None], "labels")
    head = tf.placeholder(tf.float32, [width + 1, classes], "head")
    logits = tf.matmul(inputs, head)
    losses, slopes = task.head_losses(logits, labels)
    names = tf.zeros([width, classes]) if anchor is None else tf.constant(anchor.T)
    return HeadFit(
        inputs,
        labels,
        head,
        logits,
        loss=tf.reduce_sum(tf.cast(losses, tf.float64)),
        gradient=tf.matmul(inputs, slopes, transpose_a=True),
        anchor=tf.pad(names, [[0, 1], [0, 0]]),
        assign=tf.group(
            weights.assign(head[:-1], read_value=False), biases.assign(head[-1], read_value=False)
        ),
        assigned=tf.concat([weights, biases[None]], 0),
    )

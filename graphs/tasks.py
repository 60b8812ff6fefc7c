"""A task says what an image's label means in a graph: its targets, its loss and its scores.

`train.evaluation.tasks` has the other half, which calibrates and measures.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from graphs.lazy import Tensor, tf
from graphs.losses import CrossEntropy, Loss


@dataclass(frozen=True)
class Task(ABC):
    classes: Sequence[str]

    @abstractmethod
    def targets(self, labels: Tensor) -> Tensor:
        """[rows, classes]. The label -1 marks padding, and gives zeros."""

    @abstractmethod
    def truth(self, labels: Tensor) -> Tensor:
        """What a plug-in's metric compares the logits with."""

    @abstractmethod
    def losses(self, loss: Loss, logits: Tensor, targets: Tensor) -> Tensor:
        """Of each row."""

    @abstractmethod
    def head_losses(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The plain log loss of each row, and its gradient."""

    @abstractmethod
    def right(self, logits: Tensor, targets: Tensor) -> Tensor:
        """How far each row's answer is right, from 0 to 1."""

    @abstractmethod
    def scores(self, logits: Tensor) -> Tensor: ...

    @abstractmethod
    def margin(self, logits: Tensor) -> Tensor:
        """How much the logits speak for a known class."""

    @abstractmethod
    def decisions(self, scores: Tensor, names: Tensor) -> dict[str, Tensor]:
        """The outputs that an answer has beside its scores."""


@dataclass(frozen=True)
class OneClass(Task):
    # Added while learning alone, they take up the classes' frequencies (Menon et al., 2021).
    offsets: Sequence[float] = ()

    def targets(self, labels: Tensor) -> Tensor:
        return tf.one_hot(labels, len(self.classes))

    def truth(self, labels: Tensor) -> Tensor:
        return labels

    def losses(self, loss: Loss, logits: Tensor, targets: Tensor) -> Tensor:
        return loss(self._shifted(logits), targets)

    def head_losses(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=self._shifted(logits), labels=labels)

    def right(self, logits: Tensor, targets: Tensor) -> Tensor:
        return tf.reduce_sum(self.targets(tf.argmax(logits, 1)) * targets, 1)

    def scores(self, logits: Tensor) -> Tensor:
        return tf.nn.softmax(logits)

    def margin(self, logits: Tensor) -> Tensor:
        best, second = tf.unstack(tf.nn.top_k(logits, 2).values, axis=1)
        return best - second

    def decisions(self, scores: Tensor, names: Tensor) -> dict[str, Tensor]:
        return {}

    def _shifted(self, logits: Tensor) -> Tensor:
        return logits + tf.constant(self.offsets, tf.float32) if self.offsets else logits


@dataclass(frozen=True)
class SeveralLabels(Task):
    """Each class is a question of its own. A label is an index into `label_sets`, so the queue is as ever."""

    label_sets: Sequence[Sequence[int]]

    def targets(self, labels: Tensor) -> Tensor:
        width = max(map(len, self.label_sets))
        table = tf.constant([[*each, *[-1] * (width - len(each))] for each in [(), *self.label_sets]])
        return tf.reduce_sum(tf.one_hot(tf.gather(table, labels + 1), len(self.classes)), 1)

    def truth(self, labels: Tensor) -> Tensor:
        return self.targets(labels)

    def losses(self, loss: Loss, logits: Tensor, targets: Tensor) -> Tensor:
        def yes_and_no(yes: Tensor, no: Tensor) -> Tensor:
            return tf.reshape(tf.stack([yes, no], 2), [-1, 2])

        each = loss(yes_and_no(logits, tf.zeros_like(logits)), yes_and_no(targets, 1 - targets))
        return tf.reduce_sum(tf.reshape(each, [-1, len(self.classes)]), 1)

    def head_losses(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        targets = self.targets(labels)
        return self.losses(CrossEntropy(), logits, targets), self.scores(logits) - targets

    def right(self, logits: Tensor, targets: Tensor) -> Tensor:
        return tf.reduce_min(tf.cast(tf.equal(logits > 0, targets > 0.5), tf.float32), 1)

    def scores(self, logits: Tensor) -> Tensor:
        return tf.sigmoid(logits)

    def margin(self, logits: Tensor) -> Tensor:
        """Low logits tell nothing here, since an ordinary image may have no label."""
        return tf.zeros_like(logits[:, 0])

    def decisions(self, scores: Tensor, names: Tensor) -> dict[str, Tensor]:
        """The names of the labels that are given, best first, and then empty strings."""
        start = tf.fill([len(self.classes)], 0.5)
        thresholds = tf.Variable(start, trainable=False, name="thresholds", use_resource=True)
        given, order = tf.nn.top_k(scores - 2 * tf.cast(scores <= thresholds, tf.float32), len(self.classes))
        return {"labels": tf.gather(tf.concat([[""], names], 0), (order + 1) * tf.cast(given > 0, tf.int32))}

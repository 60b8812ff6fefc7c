"""A task says what an image's label means in a graph: its targets, its loss and its scores.

`train.evaluation.tasks` has the other half, which calibrates and measures.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from graphs.lazy import Tensor, tf
from graphs.losses import CrossEntropy, Loss

type Scores = Sequence[tuple[int, float]]  # some classes, each with its target


@dataclass(frozen=True)
class Task(ABC):
    classes: Sequence[str]
    lessons: Sequence[Scores] = field(default=(), kw_only=True)  # numbered on from the labels

    @abstractmethod
    def targets(self, labels: Tensor) -> Tensor:
        """[rows, classes]. The label -1 marks padding, and gives zeros."""

    def _looked_up(self, table: Sequence[Scores], labels: Tensor) -> Tensor:
        width = max(map(len, table))
        rows = [[*row, *[(0, 0.0)] * (width - len(row))] for row in [(), *table]]
        classes, scores = tf.unstack(tf.gather(tf.constant(rows, tf.float32), labels + 1), axis=2)
        return tf.reduce_sum(
            tf.one_hot(tf.cast(classes, tf.int32), len(self.classes)) * scores[:, :, None], 1
        )

    @abstractmethod
    def truth(self, labels: Tensor) -> Tensor:
        """What a plug-in's metric compares the logits with."""

    @abstractmethod
    def losses(self, loss: Loss, logits: Tensor, targets: Tensor) -> Tensor:
        """Of each row."""

    def head_losses(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The plain log loss of each row, and its gradient."""
        losses = self.losses(CrossEntropy(), logits, self.targets(labels))
        return losses, tf.gradients(losses, logits)[0]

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
        if self.lessons:
            return self._looked_up(
                [*([(label, 1.0)] for label in range(len(self.classes))), *self.lessons], labels
            )
        return tf.one_hot(labels, len(self.classes))

    def truth(self, labels: Tensor) -> Tensor:
        return labels

    def losses(self, loss: Loss, logits: Tensor, targets: Tensor) -> Tensor:
        return loss(self._shifted(logits), targets)

    def head_losses(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if self.lessons:
            return super().head_losses(logits, labels)
        return tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=self._shifted(logits), labels=labels)

    def right(self, logits: Tensor, targets: Tensor) -> Tensor:
        return tf.reduce_sum(tf.one_hot(tf.argmax(logits, 1), len(self.classes)) * targets, 1)

    def scores(self, logits: Tensor) -> Tensor:
        return tf.nn.softmax(logits)

    def margin(self, logits: Tensor) -> Tensor:
        """Over the mean logit, which tells more than a margin over the second, and drifts less."""
        return tf.reduce_max(logits, 1) - tf.reduce_mean(logits, 1)

    def decisions(self, scores: Tensor, names: Tensor) -> dict[str, Tensor]:
        return {}

    def _shifted(self, logits: Tensor) -> Tensor:
        return logits + tf.constant(self.offsets, tf.float32) if self.offsets else logits


@dataclass(frozen=True)
class SeveralLabels(Task):
    """Each class is a question of its own. A label is an index into `label_sets`, so the queue is as ever."""

    label_sets: Sequence[Sequence[int]]

    def targets(self, labels: Tensor) -> Tensor:
        plain = ([(label, 1.0) for label in each] for each in self.label_sets)
        return self._looked_up([*plain, *self.lessons], labels)

    def truth(self, labels: Tensor) -> Tensor:
        return self.targets(labels)

    def losses(self, loss: Loss, logits: Tensor, targets: Tensor) -> Tensor:
        def yes_and_no(yes: Tensor, no: Tensor) -> Tensor:
            return tf.reshape(tf.stack([yes, no], 2), [-1, 2])

        each = loss(yes_and_no(logits, tf.zeros_like(logits)), yes_and_no(targets, 1 - targets))
        return tf.reduce_sum(tf.reshape(each, [-1, len(self.classes)]), 1)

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

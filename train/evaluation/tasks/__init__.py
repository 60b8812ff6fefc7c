"""A task says what logits and labels mean together: answers, calibration and metrics.

`graphs.tasks` has the other half, which emits targets, losses and scores.
"""

from collections.abc import Sequence

from train.contract.manifest import Dataset
from train.evaluation.tasks.one_class import OneClass
from train.evaluation.tasks.several_labels import SeveralLabels
from train.evaluation.tasks.task import Task

__all__ = ["OneClass", "SeveralLabels", "Task", "task_of"]


def task_of(dataset: Dataset, offsets: Sequence[float] = ()) -> Task:
    """`offsets` are a manifest's; only calibration and losses need them."""
    return OneClass(dataset, offsets) if dataset.label_sets is None else SeveralLabels(dataset)

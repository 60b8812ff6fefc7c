"""The architecture that a configuration names, for the task that the data poses."""

import math
from statistics import fmean

from msgspec.structs import astuple

from build.config.schema import FrozenSchema, Schema
from build.weights import Pretrained
from graphs.architecture import Architecture
from graphs.heads import unit_vector
from graphs.tasks import OneClass, SeveralLabels, Task
from graphs.weight_sets import Scaling
from train.contract.manifest import Dataset

_AS_GOOD_AS_EQUAL = 1.5  # the ratio of the largest class to the smallest; carving alone leaves some
_FROM_SCRATCH = Scaling("RGB", (127.5, 127.5, 127.5), (64.0, 64.0, 64.0))


def architecture_of(settings: Schema, task: Task, pretrained: Pretrained | None) -> Architecture:
    model, pipeline = settings.MODEL, settings.PIPELINE
    head = unit_vector if isinstance(settings, FrozenSchema) else settings.MODEL.head
    usual = pretrained.scaling if pretrained else _FROM_SCRATCH
    scaling = Scaling(*astuple(model.scaling)) if model.scaling else usual
    return Architecture(model.backbone, head, task, scaling, pipeline.size, pipeline.valid.transform)


def class_offsets(dataset: Dataset, assumed_frequencies: str) -> list[float]:
    """The logarithm of each class's frequency; or nothing, if the scores are to keep the frequencies."""
    counts = dataset.training_images
    trained = list(filter(None, counts)) or [1]
    is_equal = max(trained) <= _AS_GOOD_AS_EQUAL * min(trained)
    if is_equal or assumed_frequencies == "training" or dataset.label_sets is not None:
        return []
    usual = fmean(trained)
    return [round(math.log((count or usual) / usual), 4) for count in counts]


def task_of(dataset: Dataset, offsets: list[float]) -> Task:
    if dataset.label_sets is None:
        return OneClass(dataset.classes, offsets, lessons=dataset.lessons)
    return SeveralLabels(dataset.classes, dataset.label_sets, lessons=dataset.lessons)

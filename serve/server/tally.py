"""Counts an export's answers, whichever outputs were asked for, so that a drift in the photos shows."""

from collections import Counter

from serve.runtime.arrays import Arrays
from serve.runtime.servable import Servable, Task
from serve.server import metrics
from train.contract.inference import EXPLAIN, LABELS, UNKNOWN

_CLASSES = "classes"


def with_counted_outputs(task: Task, servable: Servable) -> Task:
    if not _is_counted(task, servable):
        return task
    counted = {_CLASSES, LABELS, UNKNOWN} & set(servable.signatures[task.signature].outputs)
    return task._replace(outputs=tuple(sorted({*task.outputs, *counted})))


def count_answers(model: str, task: Task, servable: Servable, outputs: Arrays) -> None:
    if not _is_counted(task, servable):
        return
    metrics.images.labels(model).inc(len(outputs[_CLASSES]))
    metrics.unknown.labels(model).inc(int(outputs[UNKNOWN].sum()) if UNKNOWN in outputs else 0)
    given = outputs[LABELS].ravel() if LABELS in outputs else outputs[_CLASSES][:, 0]
    for name, count in Counter(filter(None, given)).items():
        metrics.answers.labels(model, name.decode()).inc(count)


def _is_counted(task: Task, servable: Servable) -> bool:
    """An explanation is a second look at a photo that has had its answer."""
    has_classes = _CLASSES in servable.signatures[task.signature].outputs
    return bool(servable.provenance) and has_classes and task.signature != EXPLAIN

"""Tasks for tests that have examples, but no graph."""

from train.contract.manifest import Dataset
from train.evaluation.tasks import task_of


def task_for(classes, train=(), valid=(), test=(), offsets=(), **fields):
    names = [f"class {label}" for label in range(classes)] if isinstance(classes, int) else classes
    splits = {"train": list(train), "valid": list(valid), "test": list(test)}
    return task_of(Dataset("", names, splits, "", **fields), offsets)

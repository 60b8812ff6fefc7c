"""What a model scored on the test split, and the files of a folder that hold it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from train.contract.audit import labels_cell
from train.contract.results import Calibration, RunResult
from train.contract.runs import LOGITS_FILE, PREDICTIONS_FILE, RESULT_FILE, read_run
from train.evaluation.predictions import Flags, Predictions
from train.evaluation.tables import csv_text
from train.evaluation.tasks import Task
from train.host.commands import UserError
from train.host.storage import write_atomically, write_json


@dataclass(frozen=True)
class Outcome:
    result: RunResult
    test: Predictions


def assess(
    task: Task, test: Predictions, calibration: Calibration, checkpoint: str, metric_names: Sequence[str]
) -> Outcome:
    temperature, images, repeats = calibration.temperature, len(test.examples), task.dataset.repeats
    result = RunResult(None, None, images, 0, 0.0, checkpoint, temperature, {}, calibration.images)
    result.thresholds, right = list(calibration.thresholds), task.right(test, calibration)
    if images:
        metrics = task.metrics(test, calibration, [*metric_names, "top5"])
        result.top1, result.top5 = float(right.mean()), metrics.get("top5")
        result.metrics = {
            name: value for name, value in metrics.items() if name != "top5" or name in metric_names
        }
    if repeats:
        fresh = np.delete(right, repeats)
        result.repeated_images = len(repeats)
        result.top1_without_repeats = float(fresh.mean()) if fresh.size else None
    return Outcome(result, test)


def write_outcome(outcome: Outcome, task: Task, folder: Path) -> None:
    """The result comes last, as it marks a run as finished."""
    write_atomically(
        folder / PREDICTIONS_FILE, predictions_csv(task, outcome.test, outcome.result.calibration)
    )
    write_json(folder / RESULT_FILE, outcome.result)


def predictions_csv(task: Task, test: Predictions, calibration: Calibration) -> str:
    def cells(classes: Flags) -> list[str]:
        return [labels_cell(task.names(row)) for row in classes]

    rows = zip(
        [example.path for example in test.examples],
        cells(task.truth(test.examples)),
        cells(task.chosen(test.logits, calibration)),
        map("{:.6f}".format, task.confidence(test, calibration)),
        task.right(test, calibration).astype(int),
        strict=True,
    )
    return csv_text([("path", "label", "predicted", "confidence", "correct"), *rows])


def write_logits(test: Predictions, folder: Path) -> None:
    np.save(file := io.BytesIO(), test.logits)
    write_atomically(folder / LOGITS_FILE, file.getvalue())


def read_outcome(folder: Path) -> Outcome:
    run = read_run(folder)
    if not run.result or not (folder / LOGITS_FILE).exists():
        raise UserError(f"{folder} holds no {LOGITS_FILE}; run train.run on it to finish it")
    examples = run.artifact.manifest.dataset.splits["test"]
    return Outcome(run.result, Predictions(examples, np.load(folder / LOGITS_FILE)))

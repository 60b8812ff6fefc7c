"""What a model scored on the test split, and the files of a folder that hold it."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from train.contract.manifest import Dataset
from train.contract.runs import LOGITS_FILE, PREDICTIONS_FILE, RESULT_FILE, RunResult, read_run
from train.evaluation.calibration import Calibration, expected_calibration_error
from train.evaluation.predictions import Predictions, predictions_csv
from train.host.commands import UserError
from train.host.storage import write_atomically, write_json


@dataclass(frozen=True)
class Outcome:
    result: RunResult
    test: Predictions


def assess(
    dataset: Dataset, test: Predictions, calibration: Calibration, checkpoint: str, metrics: dict[str, float]
) -> Outcome:
    temperature, images = calibration.temperature, len(test.examples)
    result = RunResult(None, None, images, 0, 0.0, checkpoint, temperature, metrics, calibration.images)
    if images:
        result.top1, result.top5 = test.top_k(1), test.top_k(5)
        result.metrics = metrics | {"calibration_error": expected_calibration_error(test, temperature)}
    if dataset.repeats:
        fresh = np.delete(test.correct, dataset.repeats)
        result.repeated_images = len(dataset.repeats)
        result.top1_without_repeats = float(fresh.mean()) if fresh.size else None
    return Outcome(result, test)


def write_outcome(outcome: Outcome, classes: list[str], folder: Path) -> None:
    """The result comes last, as it marks a run as finished."""
    table = predictions_csv(outcome.test, classes, outcome.result.temperature)
    write_atomically(folder / PREDICTIONS_FILE, table)
    write_json(folder / RESULT_FILE, outcome.result)


def write_logits(test: Predictions, folder: Path) -> None:
    np.save(file := io.BytesIO(), test.logits)
    write_atomically(folder / LOGITS_FILE, file.getvalue())


def read_outcome(folder: Path) -> Outcome:
    run = read_run(folder)
    if not run.result or not (folder / LOGITS_FILE).exists():
        raise UserError(f"{folder} holds no {LOGITS_FILE}; run train.run on it to finish it")
    examples = run.artifact.manifest.dataset.splits["test"]
    return Outcome(run.result, Predictions(examples, np.load(folder / LOGITS_FILE)))

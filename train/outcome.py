"""What a run ends with: the test evaluation, the fitted temperature, and the files that show them."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from train.calibration import expected_calibration_error, fit_temperature
from train.contract import inference, training
from train.contract.commands import command_line
from train.contract.runs import RESULT_FILE, Result
from train.feeder import epoch_batches
from train.history import read_history
from train.predictions import Predictions, predictions_csv
from train.report import Mistake, ReportData, render_report
from train.run_folder import PREDICTIONS_FILE, REPORT_FILE, config_yaml, write_json
from train.storage import write_atomically
from train.worker import Worker

_MISTAKES_SHOWN = 24
_AUGMENTED_SHOWN = 16


@dataclass(frozen=True)
class Outcome:
    result: Result
    test: Predictions

    def __str__(self) -> str:
        result = self.result
        others = "".join(f", {name} {value:.4f}" for name, value in result.metrics.items())
        return f"Test: top-1 {result.top1:.2%}, top-5 {result.top5:.2%} on {result.images} images{others}"


def assess(worker: Worker, checkpoint: str, steps: int, train_seconds: float) -> Outcome:
    """Evaluate the weights that are loaded. All workers call this together."""
    temperature = fit_temperature(worker.evaluate("valid"))
    test = worker.evaluate("test")
    worker.cluster.leave()
    names = worker.program.outputs(training.METRICS)
    values = worker.program.run(training.METRICS, *names, logits=test.logits, labels=test.labels)
    metrics = dict(zip(names, map(float, values), strict=True))
    metrics["calibration_error"] = expected_calibration_error(test, temperature)
    images = len(test.examples)
    result = Result(
        test.top_k(1), test.top_k(5), images, steps, train_seconds, checkpoint, temperature, metrics
    )
    return Outcome(result, test)


def write_outcome(worker: Worker, outcome: Outcome, folder: Path) -> None:
    classes = worker.artifact.manifest.dataset.classes
    write_atomically(
        folder / PREDICTIONS_FILE, predictions_csv(outcome.test, classes, outcome.result.temperature)
    )
    write_json(folder / RESULT_FILE, outcome.result)


def write_report(worker: Worker, outcome: Outcome, folder: Path) -> None:
    manifest = worker.artifact.manifest
    report = ReportData(
        manifest=manifest,
        result=outcome.result,
        test=outcome.test,
        history=read_history(folder),
        mistakes=_explained_mistakes(worker, outcome, folder / outcome.result.checkpoint),
        augmented=_augmented_sample(worker),
        config_yaml=config_yaml(worker.config),
        commands=[
            worker.artifact.build_command(),
            command_line("train.run", *sys.argv[1:]),
        ],
    )
    write_atomically(folder / REPORT_FILE, render_report(report))


def _explained_mistakes(worker: Worker, outcome: Outcome, checkpoint: Path) -> list[Mistake]:
    indices = outcome.test.confident_mistakes(_MISTAKES_SHOWN, outcome.result.temperature)
    if not indices:
        return []
    signatures = worker.artifact.inference_graph.signature_def
    outputs, pixels = signatures[inference.EXPLAIN].outputs, signatures[inference.PIXELS].inputs["pixels"]
    mistakes = []
    with inference.open_inference(worker.artifact, checkpoint, outcome.result.temperature) as session:
        for index in indices:
            # From the training graph's decoder, which knows the example's box.
            decoded = worker.feeder.picture(outcome.test.examples[index])
            fetches = [outputs["picture"].name, outputs["activation_map"].name]
            (picture,), (activation_map,) = session.run(fetches, {pixels.name: decoded[None]})
            mistakes.append(Mistake(index, picture, activation_map))
    return mistakes


def _augmented_sample(worker: Worker) -> np.ndarray:
    config, examples = worker.config, worker.artifact.manifest.dataset.splits["train"]
    first = epoch_batches(examples, config.batch_size, config.seed, epoch=0)[:1]
    (sample,) = [
        worker.program.run(training.TRAIN, "augmented")[0][: min(len(batch), _AUGMENTED_SHOWN)]
        for batch in worker.feeder.stream(first)
    ]
    return sample

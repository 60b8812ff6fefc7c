"""What a run ends with: the test evaluation, the fitted temperature, and the files that show them."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from train.contract import inference, training
from train.contract.runs import RESULT_FILE, STATE_FILE, RunResult
from train.evaluation.calibration import expected_calibration_error
from train.evaluation.predictions import Predictions, predictions_csv
from train.folder.history import read_history
from train.folder.run_folder import PREDICTIONS_FILE, REPORT_FILE, config_yaml, write_json
from train.host.commands import command_line
from train.host.storage import write_atomically
from train.report import Mistake, ReportData, render_report
from train.runner.progress import log
from train.runner.worker import Worker
from train.session.feeder import epoch_batches

_MISTAKES_SHOWN = 24
_AUGMENTED_SHOWN = 16


@dataclass(frozen=True)
class Outcome:
    result: RunResult
    test: Predictions

    def __str__(self) -> str:
        result = self.result
        others = "".join(f", {name} {value:.4f}" for name, value in result.metrics.items())
        lines = [
            f"Test: top-1 {result.top1:.2%}, top-5 {result.top5:.2%} on {result.images} images{others}"
            if result.images
            else "Test: accuracy is not measured, as no image could be spared for it"
        ]
        if result.repeated_images:
            rest = result.top1_without_repeats
            lines.append(
                f"Test images that repeat training images: {result.repeated_images:,}; "
                + ("that is all of them" if rest is None else f"without them, top-1 is {rest:.2%}")
            )
        if not result.calibration_images:
            lines.append("Scores are not calibrated, as no image could be held out for that")
        return "\n".join(lines)


def assess(
    worker: Worker, test: Predictions, temperature: float, calibration_images: int, checkpoint: str
) -> Outcome:
    top1 = top5 = None
    metrics = {}
    if test.examples:
        top1, top5, names = test.top_k(1), test.top_k(5), worker.program.outputs(training.METRICS)
        values = worker.program.run(training.METRICS, *names, logits=test.logits, labels=test.labels)
        metrics = dict(zip(names, map(float, values), strict=True))
        metrics["calibration_error"] = expected_calibration_error(test, temperature)
    images = len(test.examples)
    result = RunResult(top1, top5, images, 0, 0.0, checkpoint, temperature, metrics, calibration_images)
    if repeats := worker.artifact.manifest.dataset.repeats:
        fresh = np.delete(test.correct, repeats)
        result.repeated_images, result.top1_without_repeats = (
            len(repeats),
            float(fresh.mean()) if fresh.size else None,
        )
    return Outcome(result, test)


def finish_run(worker: Worker, outcome: Outcome, folder: Path) -> None:
    _write_outcome(worker, outcome, folder)
    print(outcome, flush=True)
    _write_report(worker, outcome, folder)
    print(f"Report: {folder / REPORT_FILE}\nNext: {command_line('serve.export', folder)}")


def finish_test(worker: Worker, outcome: Outcome, folder: Path | None) -> None:
    print(outcome)
    if folder and worker.cluster.is_chief:
        if (folder / STATE_FILE).exists():
            log.info("%s belongs to its training run, and stays as it is", folder / RESULT_FILE)
            return
        folder.mkdir(parents=True, exist_ok=True)
        _write_outcome(worker, outcome, folder)


def _write_outcome(worker: Worker, outcome: Outcome, folder: Path) -> None:
    classes = worker.artifact.manifest.dataset.classes
    write_atomically(
        folder / PREDICTIONS_FILE, predictions_csv(outcome.test, classes, outcome.result.temperature)
    )
    write_json(folder / RESULT_FILE, outcome.result)


def _write_report(worker: Worker, outcome: Outcome, folder: Path) -> None:
    manifest = worker.artifact.manifest
    report = ReportData(
        manifest=manifest,
        result=outcome.result,
        test=outcome.test,
        history=read_history(folder),
        mistakes=_explained_mistakes(worker, outcome, folder / outcome.result.checkpoint),
        augmented=np.empty(0, np.uint8) if manifest.fit else _augmented_sample(worker),
        config_yaml=config_yaml(worker.config),
        commands=[
            worker.artifact.build_command(),
            command_line("train.run", *sys.argv[1:]),
        ],
    )
    write_atomically(folder / REPORT_FILE, render_report(report))


def _explained_mistakes(worker: Worker, outcome: Outcome, checkpoint: Path) -> list[Mistake]:
    indices = outcome.test.confident_mistakes(_MISTAKES_SHOWN, outcome.result.temperature)
    maps = worker.artifact.inference_graph.signature_def[inference.EXPLAIN].outputs["activation_map"].name
    mistakes = []
    for index in indices:
        picture = worker.picture(outcome.test.examples[index], checkpoint)
        (activation_map,) = worker.inference(checkpoint).run(maps, {inference.PICTURES_TENSOR: picture[None]})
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

"""The last that a run needs its session for. The scores and the report come from what it leaves."""

from pathlib import Path

import numpy as np

from train.contract import inference, training
from train.contract.runs import RESULT_FILE, STATE_FILE, FinishedRun
from train.evaluation.calibration import Calibration
from train.evaluation.outcome import Outcome, assess, write_logits, write_outcome
from train.evaluation.predictions import Predictions
from train.host.commands import command_line
from train.report.exhibits import AUGMENTED_SHOWN, MISTAKES_SHOWN, Exhibits, Mistake, Pixels
from train.runner.progress import log
from train.runner.startup import Job
from train.runner.worker import Worker
from train.session.feeder import epoch_batches


def measure(worker: Worker, test: Predictions, calibration: Calibration, checkpoint: str) -> Outcome:
    manifest, metrics = worker.artifact.manifest, {}
    if test.examples:
        names = worker.program.outputs(training.METRICS)
        values = worker.program.run(training.METRICS, *names, logits=test.logits, labels=test.labels)
        metrics = {name: test.metric(name) for name in manifest.metrics}
        metrics |= dict(zip(names, map(float, values), strict=True))
    return assess(manifest.dataset, test, calibration, checkpoint, metrics)


def finish_run(job: Job, worker: Worker, outcome: Outcome, folder: Path) -> FinishedRun:
    manifest = job.artifact.manifest
    write_logits(outcome.test, folder)
    write_outcome(outcome, manifest.dataset.classes, folder)
    Exhibits(
        _explained_mistakes(worker, outcome, folder / outcome.result.checkpoint),
        np.empty(0, np.uint8) if manifest.fit else _augmented_sample(worker),
        [job.artifact.build_command(), command_line("train.run", *job.options.words())],
    ).write(folder)
    return FinishedRun(folder, outcome.result)


def finish_test(job: Job, worker: Worker, outcome: Outcome) -> None:
    print(outcome.result)
    if (folder := job.options.run_dir) and worker.cluster.is_chief:
        if (folder / STATE_FILE).exists():
            log.info("%s belongs to its training run, and stays as it is", folder / RESULT_FILE)
            return
        folder.mkdir(parents=True, exist_ok=True)
        write_outcome(outcome, job.artifact.manifest.dataset.classes, folder)


def _explained_mistakes(worker: Worker, outcome: Outcome, checkpoint: Path) -> list[Mistake]:
    maps = worker.artifact.inference_graph.signature_def[inference.EXPLAIN].outputs["activation_map"].name
    mistakes = []
    for index in outcome.test.confident_mistakes(MISTAKES_SHOWN, outcome.result.temperature):
        picture = worker.picture(outcome.test.examples[index], checkpoint)
        (activation_map,) = worker.inference(checkpoint).run(maps, {inference.PICTURES_TENSOR: picture[None]})
        mistakes.append(Mistake(index, picture, activation_map))
    return mistakes


def _augmented_sample(worker: Worker) -> Pixels:
    manifest = worker.artifact.manifest
    first = epoch_batches(manifest.dataset.splits["train"], manifest.batch_size, manifest.seed, epoch=0)[:1]
    (sample,) = [
        worker.program.run(training.TRAIN, "augmented")[0][: min(len(batch), AUGMENTED_SHOWN)]
        for batch in worker.feeder.stream(first)
    ]
    return sample

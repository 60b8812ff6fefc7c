"""What `train.run` does with a trunk that learns, from start to end: train it, or test some weights."""

from pathlib import Path

import numpy as np

from train.contract.limits import Limits
from train.contract.manifest import FitPlan
from train.contract.runs import FinishedRun
from train.evaluation.folds import make_folds
from train.evaluation.predictions import Predictions
from train.folder.checkpoints import initial_checkpoint
from train.folder.run_folder import RunFolder
from train.host.commands import UserError
from train.limits.study import study
from train.runner.ending import finish_run, finish_test, measure
from train.runner.loop import Trainer
from train.runner.progress import log
from train.runner.startup import Job, claim_folder, start_worker
from train.runner.worker import Worker


def train(job: Job) -> FinishedRun | None:
    folder = claim_folder(job, job.config.learning.keep_checkpoints)
    resumed = _resume_point(job, folder) if folder else None
    with start_worker(job, "train") as worker:
        program = worker.program
        if resumed:
            program.restore(resumed)
            log.info("Resuming from %s, at step %d", resumed, program.step)
        elif folder and job.weights:
            program.start_from(job.weights)
        else:
            program.restore(initial_checkpoint(job.artifact))
        worker.follow_chief("start")
        trainer = Trainer(worker, folder, job.options.validate, job.started)
        if folder:
            _record_job(job, folder, resumed, trainer)
        trainer.train()

        steps, final = program.step, folder.checkpoints.latest() if folder else None
        if job.options.validate:
            if folder:
                final = folder.checkpoints.best
                program.restore(final)
            worker.follow_chief("best")
        valid, test = worker.evaluate("valid"), worker.evaluate("test")
        # A graph of format 1 has no vectors.
        learnt = worker.evaluate("train") if job.artifact.manifest.format_version > 1 else None
        worker.cluster.leave()
        if not folder or not final:
            return None
        if learnt:
            _limits(worker, learnt, valid).write(folder.path)
        outcome = measure(worker, test, worker.task.calibrate(valid), final.name)
        outcome.result.steps, outcome.result.train_seconds = steps, folder.state.train_seconds
        outcome.result.held_out_score = worker.task.score(valid) if valid.examples else None
        return finish_run(job, worker, outcome, folder)


def test(job: Job, weights: Path) -> None:
    with start_worker(job, "test") as worker:
        worker.program.start_from(weights)
        worker.follow_chief("start")
        valid, test = worker.evaluate("valid"), worker.evaluate("test")
        worker.cluster.leave()
        finish_test(job, worker, measure(worker, test, worker.task.calibrate(valid), str(weights)))


def _limits(worker: Worker, learnt: Predictions, valid: Predictions) -> Limits:
    """The trunk has seen every fold, so only the validation images can say how strange a new one looks."""
    task, count = worker.task, len(learnt.examples)
    vectors = np.concatenate([each.vectors for each in (learnt, valid) if each.vectors is not None])
    seed = worker.artifact.manifest.seed
    folds = make_folds(learnt.examples, task.groups(learnt.examples), vectors[:count], FitPlan.folds, seed)
    return study(task, vectors, folds, np.arange(count, len(vectors)), valid.logits)


def _resume_point(job: Job, folder: RunFolder) -> Path | None:
    epoch, checkpoints = job.config.learning.resume_epoch, folder.checkpoints
    if not epoch:
        return checkpoints.latest()
    if epoch not in checkpoints.epochs():
        kept = ", ".join(map(str, checkpoints.epochs())) or "none"
        raise UserError(f"resume_epoch={epoch}: {folder.path} has no such checkpoint; its epochs are: {kept}")
    return checkpoints.of_epoch(epoch)


def _record_job(job: Job, folder: RunFolder, resumed: Path | None, trainer: Trainer) -> None:
    """Make the folder describe this job, unless that would misdescribe weights that are already trained."""
    if trainer.steps_left < 0 or (
        trainer.steps_left == 0 and folder.state.learning_rates != job.config.learning_rates
    ):
        raise UserError(
            f"{folder.path} has already trained that far, with other settings; "
            "raise epochs to go on, or choose another --run-dir"
        )
    if resumed and job.config.learning.resume_epoch:
        folder.forget_result()
        folder.checkpoints.make_latest(resumed, job.config.learning.resume_epoch)
    folder.record_inputs(job.artifact, job.config, job.photos.root)

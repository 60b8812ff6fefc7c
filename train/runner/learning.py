"""What `train.run` does with a trunk that learns, from start to end: train it, or test some weights."""

from pathlib import Path

from train.contract.runs import FinishedRun
from train.evaluation.calibration import calibrate
from train.evaluation.outcome import Outcome
from train.folder.checkpoints import initial_checkpoint
from train.folder.run_folder import RunFolder
from train.host.commands import UserError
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
        outcome = _evaluate(worker, final.name if final else "")
        if not folder:
            return None
        outcome.result.steps, outcome.result.train_seconds = steps, folder.state.train_seconds
        return finish_run(job, worker, outcome, folder.path)


def test(job: Job, weights: Path) -> None:
    with start_worker(job, "test") as worker:
        worker.program.start_from(weights)
        worker.follow_chief("start")
        finish_test(job, worker, _evaluate(worker, str(weights)))


def _evaluate(worker: Worker, checkpoint: str) -> Outcome:
    """The weights that are loaded. All workers call this together."""
    valid, test = worker.evaluate("valid"), worker.evaluate("test")
    worker.cluster.leave()
    return measure(worker, test, calibrate(valid), checkpoint)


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

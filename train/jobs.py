"""The two things that `train.run` does, from start to end: train a graph, or test some weights."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import tensorflow.compat.v1 as tf

from train.checkpoints import initial_checkpoint
from train.cluster import Cluster
from train.contract.artifact import Artifact, checkpoint_digest
from train.contract.commands import UserError, command_line
from train.contract.runs import RESULT_FILE, STATE_FILE
from train.feeder import Feeder
from train.hardware import detect_hardware, keep_ops_on_one_thread, why_gpu_is_unused
from train.identity import data_digest
from train.membership import Membership
from train.outcome import assess, write_outcome, write_report
from train.overrides import RunConfig
from train.program import Program, cause
from train.progress import log
from train.run_folder import REPORT_FILE, RunFolder, default_run_folder
from train.trainer import Trainer
from train.worker import Stopped, Worker


@dataclass(frozen=True)
class Job:
    artifact: Artifact
    config: RunConfig
    membership: Membership
    data_root: Path
    run_dir: Path | None
    weights: Path | None
    validate: bool
    started: float  # time.monotonic() when the process began


def train(job: Job) -> None:
    folder = _claim_folder(job) if job.membership.index == 0 else None
    resumed = _resume_point(job, folder) if folder else None
    with _worker(job, "train") as worker:
        program = worker.program
        if resumed:
            program.restore(resumed)
            log.info("Resuming from %s, at step %d", resumed, program.step)
        elif folder and job.weights:
            program.start_from(job.weights)
        else:
            program.restore(initial_checkpoint(job.artifact))
        worker.follow_chief("start")
        trainer = Trainer(worker, folder, job.validate, job.started)
        if folder:
            _adopt(job, folder, resumed, trainer)
        trainer.train()

        steps, final = program.step, folder.checkpoints.latest() if folder else None
        if job.validate:
            if folder:
                final = folder.checkpoints.best
                program.restore(final)
            worker.follow_chief("best")
        outcome = assess(
            worker, final.name if final else "", steps, folder.state.train_seconds if folder else 0
        )
        if folder:
            write_outcome(worker, outcome, folder.path)
            print(outcome, flush=True)
            write_report(worker, outcome, folder.path)
            print(f"Report: {folder.path / REPORT_FILE}\nNext: {command_line('serve.export', folder.path)}")


def test(job: Job, weights: Path) -> None:
    with _worker(job, "test") as worker:
        worker.program.start_from(weights)
        worker.follow_chief("start")
        outcome = assess(worker, str(weights), steps=0, train_seconds=0)
        print(outcome)
        if job.run_dir and worker.cluster.is_chief:
            if (job.run_dir / STATE_FILE).exists():
                log.info("%s belongs to its training run, and stays as it is", job.run_dir / RESULT_FILE)
                return
            job.run_dir.mkdir(parents=True, exist_ok=True)
            write_outcome(worker, outcome, job.run_dir)


def _claim_folder(job: Job) -> RunFolder:
    identity = dict(job.artifact.manifest.identity)
    if job.weights:
        identity["--weights"] = checkpoint_digest(job.weights)[:12]
    folder = RunFolder(
        job.run_dir or default_run_folder(job.config.model_name, identity), identity, job.config
    )
    log.info("Run folder: %s", folder.path)
    return folder


def _resume_point(job: Job, folder: RunFolder) -> Path | None:
    epoch, checkpoints = job.config.settings.resume_epoch, folder.checkpoints
    if not epoch:
        return checkpoints.latest()
    if epoch not in checkpoints.epochs():
        kept = ", ".join(map(str, checkpoints.epochs())) or "none"
        raise UserError(f"resume_epoch={epoch}: {folder.path} has no such checkpoint; its epochs are: {kept}")
    return checkpoints.of_epoch(epoch)


def _adopt(job: Job, folder: RunFolder, resumed: Path | None, trainer: Trainer) -> None:
    """Make the folder describe this job, unless that would misdescribe weights that are already trained."""
    if trainer.steps_left < 0 or (
        trainer.steps_left == 0 and folder.state.learning_rates != job.config.learning_rates
    ):
        raise UserError(
            f"{folder.path} has already trained that far, with other settings; "
            "raise epochs to go on, or choose another --run-dir"
        )
    if resumed and job.config.settings.resume_epoch:
        folder.forget_result()
        folder.checkpoints.make_latest(resumed, job.config.settings.resume_epoch)
    folder.record_inputs(job.artifact, job.config, job.data_root)


@contextmanager
def _worker(job: Job, purpose: str) -> Iterator[Worker]:
    manifest, settings = job.artifact.manifest, job.config.settings
    hardware = detect_hardware(settings)
    keep_ops_on_one_thread(hardware, manifest.towers)
    if reason := why_gpu_is_unused():
        log.warning("This machine has NVIDIA's driver, but no GPU is used: %s", reason)
    log.info("Devices: %s", hardware.describe(manifest.towers))
    cluster = Cluster(job.membership, settings)
    if job.membership.peers:
        log.info("Worker %d of %d, waiting for the others", cluster.index, manifest.workers)
        cluster.join(_terms(job, purpose))
    program = Program(job.artifact, hardware, cluster.server, cluster.task)
    feeder = Feeder(program, manifest, job.data_root, settings, cluster.index)
    worker = Worker(job.artifact, job.config, job.data_root, program, feeder, cluster)
    with closing(program), closing(feeder):
        try:
            yield worker
        except Stopped as stopped:
            log.warning("Stopped at step %d. The same command goes on from there.", program.step)
            raise SystemExit(stopped.exit_status) from None
        except tf.errors.OpError as error:
            if lost := cluster.silent_peers():
                raise UserError(cluster.loss_message(lost)) from None
            if isinstance(error, tf.errors.ResourceExhaustedError):
                raise UserError(
                    "out of memory; rebuild the graph with a smaller DATASET.batch_size"
                ) from None
            raise UserError(f"TensorFlow stopped the run: {cause(error)}") from None


def _terms(job: Job, purpose: str) -> dict[str, str]:
    """All that the workers of one job must agree on."""
    manifest, settings = job.artifact.manifest, job.config.settings
    rates = {f"OPTIMIZER.{key}": rate for key, rate in job.config.learning_rates.items()}
    terms = {
        **manifest.identity,
        **rates,
        "the job": purpose,
        "--towers": manifest.towers,
        "--workers": manifest.workers,
        "--validate": job.validate,
        "epochs": settings.epochs,
        "val_interval": settings.val_interval,
        "the checksum of the image files": data_digest(manifest.dataset, job.data_root)[:12],
    }
    return {key: str(value) for key, value in terms.items()}

"""What every job starts with: its run folder, its peers, and its graph in a session."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import tensorflow.compat.v1 as tf

from train.cluster.membership import Membership
from train.cluster.peers import Cluster
from train.contract.artifact import Artifact, checkpoint_digest
from train.contract.photos import Photos
from train.folder.run_folder import RunFolder, default_run_folder
from train.host.commands import UserError
from train.runner.options import RunOptions
from train.runner.progress import log
from train.runner.worker import Stopped, Worker
from train.session.feeder import Feeder
from train.session.hardware import (
    avoid_xla_faults,
    detect_hardware,
    keep_ops_on_one_thread,
    why_gpu_is_unused,
)
from train.session.program import Program, cause
from train.session.run_config import RunConfig


@dataclass(frozen=True)
class Job:
    options: RunOptions
    artifact: Artifact
    config: RunConfig
    membership: Membership
    photos: Photos
    weights: Path | None  # the checkpoint that the options name
    started: float  # time.monotonic() when the process began


def claim_folder(job: Job, keep_checkpoints: int) -> RunFolder | None:
    """Only the chief has one."""
    if job.membership.index:
        return None
    identity = dict(job.artifact.manifest.identity)
    if job.weights:
        identity["--weights"] = checkpoint_digest(job.weights)[:12]
    name = job.artifact.manifest.model_name
    path = job.options.run_dir or default_run_folder(job.options.runs, name, identity)
    folder = RunFolder(path, identity, name, keep_checkpoints)
    log.info("Run folder: %s", folder.path)
    return folder


@contextmanager
def start_worker(job: Job, purpose: str) -> Iterator[Worker]:
    manifest, settings = job.artifact.manifest, job.config.settings
    hardware = detect_hardware(settings)
    keep_ops_on_one_thread(hardware, manifest.towers)
    if hardware.xla and not hardware.has_gpu:
        avoid_xla_faults()
    if reason := why_gpu_is_unused():
        log.warning("This machine has NVIDIA's driver, but no GPU is used: %s", reason)
    log.info("Devices: %s", hardware.describe(manifest.towers))
    cluster = Cluster(job.membership, settings)
    if job.membership.peers:
        log.info("Worker %d of %d, waiting for the others", cluster.index, manifest.workers)
        cluster.join(_shared_settings(job, purpose))
    program = Program(job.artifact, hardware, cluster.server, cluster.task)
    feeder = Feeder(program, manifest, job.photos, job.config, cluster.index)
    worker = Worker(job.artifact, job.config, job.photos, program, feeder, cluster)
    with closing(worker):
        try:
            yield worker
        except Stopped as stopped:
            place = "" if manifest.fit else f" at step {program.step}"
            log.warning("Stopped%s. The same command goes on from there.", place)
            raise SystemExit(stopped.exit_status) from None
        except tf.errors.OpError as error:
            if lost := cluster.silent_peers():
                raise UserError(cluster.loss_message(lost)) from None
            if isinstance(error, tf.errors.ResourceExhaustedError):
                raise UserError(
                    "out of memory; rebuild the graph with a smaller DATASET.batch_size"
                ) from None
            raise UserError(f"TensorFlow stopped the run: {cause(error)}") from None


def _shared_settings(job: Job, purpose: str) -> dict[str, str]:
    """All that the workers of one job must agree on."""
    manifest, chosen = job.artifact.manifest, vars(job.config.settings)
    rates = {f"OPTIMIZER.{key}": rate for key, rate in job.config.learning_rates.items()}
    settings: dict[str, object] = {
        **manifest.identity,
        **rates,
        "the job": purpose,
        "--towers": manifest.towers,
        "--workers": manifest.workers,
        "--validate": job.options.validate,
        **{key: chosen[key] for key in ("epochs", "val_interval") if key in chosen},
    }
    return {key: str(value) for key, value in settings.items()}

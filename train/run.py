"""Train a compiled graph, or evaluate weights with it. The same command resumes an interrupted run."""

import argparse
import importlib
import time
from contextlib import nullcontext
from pathlib import Path

from train.cluster.membership import read_membership
from train.contract.artifact import Artifact
from train.contract.photos import Photos
from train.contract.settings import without_effect
from train.folder.identity import locate_data
from train.host.allocator import reuse_freed_memory
from train.host.commands import UserError, load_tensorflow, run_command
from train.host.decoder_output import captured_decoder_output
from train.session.hardware import has_nvidia_driver
from train.session.run_config import run_config


def main() -> None:
    started = time.monotonic() - time.process_time()
    arguments = _parser().parse_args()
    artifact = Artifact(arguments.graph)
    config = run_config(artifact, arguments.override)
    if arguments.test and not arguments.weights:
        raise UserError("--test needs --weights CHECKPOINT, or --weights RUN_DIR")
    if arguments.test and not artifact.manifest.dataset.splits["test"]:
        raise UserError(f"--test: {arguments.graph} has no test images")
    if arguments.validate and artifact.manifest.fit:
        raise without_effect("--validate", "frozen")
    if arguments.weights and config.resolved.get("resume_epoch") and not arguments.test:
        raise UserError("--weights starts at epoch 1, so it cannot be combined with resume_epoch")
    if arguments.validate and not artifact.manifest.dataset.splits["valid"]:
        raise UserError("--validate needs validation images; rebuild with a larger DATASET.valid_fraction")
    membership = read_membership(artifact.manifest.workers)
    photos = Photos(artifact, locate_data(artifact.manifest.dataset, arguments.data))
    photos.verify()

    # With a GPU the activations are not here, and many readers would queue for the one arena.
    if config.settings.reuse_memory and not has_nvidia_driver():
        reuse_freed_memory()
    load_tensorflow()
    from train.folder.run_folder import config_yaml
    from train.runner.given_weights import named_checkpoint
    from train.runner.progress import log, start_logging
    from train.runner.startup import Job

    weights = named_checkpoint(arguments.weights, artifact, arguments.test) if arguments.weights else None
    job = Job(artifact, config, membership, photos, arguments.run_dir, weights, arguments.validate, started)
    stage = importlib.import_module("train.frozen.jobs" if artifact.manifest.fit else "train.runner.learning")
    with captured_decoder_output() if artifact.manifest.dataset.decoder_warns else nullcontext():
        start_logging(config.settings.log_level)
        log.debug("%s", config_yaml(config))
        if arguments.test and weights:
            stage.test(job, weights)
        else:
            stage.train(job)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m train.run", description=__doc__)
    parser.add_argument(
        "graph", nargs="?", type=Path, default=Path("graph.meta"), help="default: %(default)s"
    )
    parser.add_argument("--run-dir", type=Path, metavar="DIR", help="default: runs/<model_name>")
    parser.add_argument("--validate", action="store_true", help="evaluate each epoch, and keep the best")
    parser.add_argument("--test", action="store_true", help="only evaluate --weights on the test split")
    parser.add_argument(
        "-w", "--weights", type=Path, metavar="CHECKPOINT", help="to start from, or to test; or a run folder"
    )
    parser.add_argument("--data", type=Path, metavar="DIR", help="where the same data now lives")
    parser.add_argument(
        "-o",
        "--override",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a run-time setting, such as epochs or OPTIMIZER.learning_rate",
    )
    return parser


if __name__ == "__main__":
    run_command(main)

"""What `train.run` does with a frozen trunk, from start to end: fit the head, or test some weights."""

import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from train.contract import training
from train.contract.manifest import FitPlan
from train.contract.results import Calibration, Fit
from train.contract.runs import LIMITS_FILE, STATE_FILE, FinishedRun, read_state
from train.evaluation.folds import make_folds
from train.folder.checkpoints import initial_checkpoint
from train.folder.history import History
from train.folder.run_folder import RunFolder
from train.frozen.guessing import guess
from train.frozen.selection import fit_head
from train.frozen.solver import Solver
from train.frozen.towers import Towers
from train.frozen.trunk import Trunk
from train.limits.study import study
from train.runner.ending import finish_run, finish_test, measure
from train.runner.progress import log
from train.runner.startup import Job, claim_folder, start_worker
from train.runner.worker import Worker
from train.vectors.store import Array


def train(job: Job) -> FinishedRun | None:
    folder = claim_folder(job, keep_checkpoints=1)
    is_fitted = folder and folder.state.fit and (folder.path / LIMITS_FILE).exists()
    fitted = folder.checkpoints.latest() if folder and is_fitted else None
    start = fitted or (job.weights if folder else None) or initial_checkpoint(job.artifact)
    with start_worker(job, "train") as worker:
        towers = _load(worker, start)
        if not folder:
            towers.follow()
            return None
        folder.record_inputs(job.artifact, job.config, job.photos.root)
        with closing(Trunk(worker, towers, start)) as trunk:
            if fitted:
                log.info("Resuming from %s, whose head is fitted", fitted)
            fit = (fitted and folder.state.fit) or _fit(job, worker, towers, trunk, folder)
            checkpoint = folder.checkpoints.of_epoch(1)
            examples = job.artifact.manifest.dataset.splits["test"]
            test = trunk.predict(examples, "Test photos", checkpoint, fit.calibration)
        towers.release()
        outcome = measure(worker, test, fit.calibration, checkpoint.name)
        result = outcome.result
        result.steps, result.train_seconds, result.fit = fit.iterations, folder.state.train_seconds, fit
        result.held_out_score = fit.score
        return finish_run(job, worker, outcome, folder)


def test(job: Job, weights: Path) -> None:
    with start_worker(job, "test") as worker:
        towers, splits = _load(worker, weights), job.artifact.manifest.dataset.splits
        if not worker.cluster.is_chief:
            return towers.follow()
        # Out-of-fold scores cannot be had again, so the weights' own run gives the temperature.
        fit = read_state(weights.parent).fit if (weights.parent / STATE_FILE).exists() else None
        with closing(Trunk(worker, towers, weights)) as trunk:
            valid = trunk.predict([] if fit else splits["valid"], "Validation photos", weights, Calibration())
            calibration = fit.calibration if fit else worker.task.calibrate(valid)
            test = trunk.predict(splits["test"], "Test photos", weights, calibration)
        towers.release()
        return finish_test(job, worker, measure(worker, test, calibration, str(weights)))


def _load(worker: Worker, checkpoint: Path) -> Towers:
    worker.program.start_from(checkpoint)
    worker.follow_chief("start")
    return Towers(worker)


def _fit(job: Job, worker: Worker, towers: Towers, trunk: Trunk, folder: RunFolder) -> Fit:
    dataset, earlier_seconds = job.artifact.manifest.dataset, folder.state.train_seconds
    examples = dataset.splits["train"] + dataset.splits["valid"]
    folder.forget_result()
    try:
        vectors, form = trunk.vectors(examples, "Training photos")
        labels = np.array(list(map(dataset.queued_label, examples)))
        solver = Solver(worker.program, vectors, labels, towers.stop_if_asked)
        fit = (
            _fit_head(worker, solver, vectors, folder)
            if dataset.has_labels
            else guess(worker, solver, folder)
        )
        fit.trunk = form
    finally:
        folder.state.train_seconds = earlier_seconds + time.monotonic() - job.started
        folder.save_state()
    log.info("%s", fit)
    worker.program.run(training.STATE, "set_step", step=fit.iterations)
    folder.checkpoints.save(worker.program, folder.checkpoints.of_epoch(1), epochs_done=1)
    History(folder.path, 0, job.artifact.training_graph.graph_def)
    folder.state.fit = fit
    folder.save_state()
    return fit


def _fit_head(worker: Worker, solver: Solver, vectors: Array, folder: RunFolder) -> Fit:
    manifest, task = worker.artifact.manifest, worker.task
    learnt, plan = manifest.dataset.splits["train"], manifest.fit or FitPlan()
    folds = make_folds(learnt, task.groups(learnt), vectors[: len(learnt)], plan.folds, manifest.seed)
    log.info("Fitting the head")
    plan = plan if solver.anchor.any() else replace(plan, anchor_weights=[0.0])
    chosen = fit_head(solver, task, manifest.dataset.examples[: len(vectors)], len(learnt), folds, plan)
    study(task, vectors, folds, chosen.rows, chosen.logits).write(folder.path)
    return chosen.fit

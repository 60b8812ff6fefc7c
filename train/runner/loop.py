"""The training loop."""

import math
import time
from contextlib import closing

from train.contract import training
from train.folder.history import History
from train.folder.run_folder import RunFolder
from train.host.commands import BrokenFileError, UserError
from train.runner.progress import Meter, log
from train.runner.worker import Stopped, Worker
from train.session.feeder import epoch_batches


class Trainer:
    """Takes the steps that remain. Only the chief has a `folder`."""

    def __init__(self, worker: Worker, folder: RunFolder | None, validate: bool, started: float) -> None:
        self._worker = worker
        self._folder = folder
        self._validate = validate
        self._settings = worker.config.learning
        self._examples = worker.artifact.manifest.dataset.splits["train"]
        self._epoch_steps = math.ceil(len(self._examples) / worker.artifact.manifest.batch_size)
        self._total_steps = self._epoch_steps * self._settings.epochs
        self._step = worker.program.step
        self._saved_step = self._step if folder and folder.checkpoints.latest() else None
        self._saved_at = self._stepped_at = time.monotonic()
        self._clock_zero = started - (folder.state.train_seconds if folder else 0)
        self._history: History | None = None

    @property
    def steps_left(self) -> int:
        return self._total_steps - self._step

    def train(self) -> None:
        if self._folder:
            self._history = History(
                self._folder.path, self._step, self._worker.artifact.training_graph.graph_def
            )
            if self.steps_left:
                self._folder.forget_result()
        with closing(Meter(self._step, self._total_steps, self._settings.epochs)) as meter:
            # The run may have been stopped between an epoch's checkpoint and its validation.
            self._validate_if_due()
            while self.steps_left:
                try:
                    self._finish_epoch(meter)
                except BrokenFileError, Stopped:
                    self._save()
                    raise
                self._save()
                self._validate_if_due()

    def _finish_epoch(self, meter: Meter) -> None:
        worker, manifest = self._worker, self._worker.artifact.manifest
        epoch, done = divmod(self._step, self._epoch_steps)
        batches = epoch_batches(self._examples, manifest.batch_size, manifest.seed, epoch)
        meter.restart()
        for batch in worker.feeder.stream(batches[done:]):
            totals, pretrained_rate, new_rate, _ = worker.program.run(
                training.TRAIN,
                *("totals", "pretrained_rate", "new_rate", "step"),
                total_steps=self._total_steps,
                stop_vote=float(worker.stop.number),
                **worker.config.learning_rates,
            )
            loss, correct, stop_votes = totals.tolist()
            self._step += 1
            self._stepped_at = time.monotonic()
            if not math.isfinite(loss):
                raise self._diverged(f"the loss is {loss}")
            meter.add(len(batch), loss, correct)
            if self._step % self._settings.log_interval == 0 or self._step % self._epoch_steps == 0:
                row = meter.row(self._step, self._seconds, float(pretrained_rate), float(new_rate))
                if self._history:
                    self._history.append(row)
            if stop_votes:
                worker.cluster.leave()
                raise Stopped(worker.stop.number)
            if time.monotonic() - self._saved_at >= self._settings.save_seconds:
                self._save()

    def _save(self) -> None:
        if not self._folder or self._step == self._saved_step:
            return
        program, checkpoints = self._worker.program, self._folder.checkpoints
        if not program.run(training.STATE, "finite")[0]:
            raise self._diverged("the weights are not finite")
        epochs_done, extra_steps = divmod(self._step, self._epoch_steps)
        checkpoint = checkpoints.of_step(self._step) if extra_steps else checkpoints.of_epoch(epochs_done)
        checkpoints.save(program, checkpoint, epochs_done)
        self._folder.state.train_seconds = self._seconds
        self._folder.save_state()
        self._saved_step, self._saved_at = self._step, time.monotonic()
        log.debug("Saved %s", checkpoint)

    def _validate_if_due(self) -> None:
        epoch, extra_steps = divmod(self._step, self._epoch_steps)
        due = epoch in (1, self._settings.epochs) or epoch % self._settings.val_interval == 0
        if not self._validate or extra_steps or epoch == 0 or not due:
            return
        top1 = self._worker.task.score(self._worker.evaluate("valid"))
        if not self._folder or not self._history:
            return
        self._history.add_validation(top1)
        state, checkpoints = self._folder.state, self._folder.checkpoints
        if top1 >= state.best_top1:
            checkpoints.keep_as_best(checkpoints.of_epoch(epoch))
            state.best_top1, state.best_epoch = top1, epoch
            self._folder.save_state()
        measure = self._worker.task.measure
        log.info(f"epoch {epoch}: validation {measure} {top1:.1%}; the best is epoch {state.best_epoch}")

    def _diverged(self, symptom: str) -> UserError:
        latest = self._folder.checkpoints.latest() if self._folder else None
        kept = f"; {latest} is the last good checkpoint" if latest else ""
        return UserError(
            f"{symptom} at step {self._step}: training diverged. "
            f"Lower OPTIMIZER.learning_rate and OPTIMIZER.new_learning_rate with -o{kept}"
        )

    @property
    def _seconds(self) -> float:
        return self._stepped_at - self._clock_zero

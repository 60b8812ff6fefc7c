"""One process's part in a run: the graph in a session, its input, and its peers."""

import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from train.cluster.peers import Cluster
from train.contract import inference, training
from train.contract.artifact import Artifact
from train.contract.manifest import Example, Split
from train.contract.photos import Photos
from train.evaluation.predictions import Predictions
from train.evaluation.tasks import Task, task_of
from train.runner.progress import bar
from train.session.feeder import Feeder, batched
from train.session.program import Program
from train.session.run_config import RunConfig

_BATCHES_BETWEEN_VOTES = 32  # in an evaluation; workers take a fraction of a second to vote


class Stopped(BaseException):
    """A signal ended the run, and all that it had learnt is saved."""

    def __init__(self, own_signal: int) -> None:
        # A worker that stops because another was told to has had no signal of its own.
        self.exit_status = 128 + (own_signal or signal.SIGTERM)


class StopSignal:
    """Turns Ctrl-C and SIGTERM into a flag, to be acted on between steps."""

    def __init__(self) -> None:
        self.number = 0
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._receive)

    def _receive(self, number: int, frame: object) -> None:
        self.number = number


@dataclass(frozen=True)
class Worker:
    artifact: Artifact
    config: RunConfig
    photos: Photos
    program: Program
    feeder: Feeder
    cluster: Cluster
    stop: StopSignal = field(default_factory=StopSignal)
    _sessions: dict[Path, Any] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return task_of(self.artifact.manifest.dataset, self.artifact.manifest.offsets)

    def inference(self, checkpoint: Path) -> Any:
        """A session on the graph that will be exported, with `checkpoint`'s weights and no temperature."""
        if checkpoint not in self._sessions:
            self._sessions[checkpoint] = inference.open_inference(self.artifact, checkpoint)
        return self._sessions[checkpoint]

    def picture(self, example: Example, checkpoint: Path) -> Any:
        """As the network sees it. It comes from the training graph's decoder, which knows the box."""
        pixels = self.artifact.inference_graph.signature_def[inference.PIXELS].inputs["pixels"].name
        decoded = self.feeder.picture(example)[None]
        return self.inference(checkpoint).run(inference.PICTURES_TENSOR, {pixels: decoded})[0]

    def close(self) -> None:
        self.feeder.close()
        for session in (self.program, *self._sessions.values()):
            session.close()

    def evaluate(self, split: Split) -> Predictions:
        """Of every image in `split`. All workers call this together."""
        manifest = self.artifact.manifest
        examples = manifest.dataset.splits[split]
        # A graph of format 1 has no vectors.
        outputs: dict[str, list[Any]] = {name: [] for name in self.program.outputs(training.EVALUATE)}
        with bar(f"evaluating {split}", len(examples)) as progress:
            # Test images are read once, so they would only fill the cache.
            batches = self.feeder.stream(batched(examples, manifest.batch_size), cache=split != "test")
            for index, batch in enumerate(batches):
                is_due = not self.cluster.server or index % _BATCHES_BETWEEN_VOTES == 0
                if is_due and self.cluster.any_votes(bool(self.stop.number)):
                    self.cluster.leave()
                    raise Stopped(self.stop.number)
                for name, rows in zip(outputs, self.program.run(training.EVALUATE, *outputs), strict=True):
                    outputs[name].append(rows[: len(batch)])
                progress.update(len(batch))
        if not examples:
            return Predictions([], np.empty((0, len(manifest.dataset.classes)), np.float32))
        return Predictions(examples, **{name: np.concatenate(parts) for name, parts in outputs.items()})

    def follow_chief(self, topic: str) -> None:
        """Take over the variables that the chief has just loaded."""
        step = self.cluster.share(topic, self.program.step)[0]
        is_chief = float(self.cluster.is_chief)
        self.program.run(training.STATE, "copy_from_chief", "set_step", is_chief=is_chief, step=step)

"""What a run folder holds, for those who read it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from train.contract.artifact import Artifact
from train.host.commands import UserError

GRAPH_FILE = "graph.meta"
STATE_FILE = "run.json"
CONFIG_FILE = "config.yaml"
RESULT_FILE = "result.json"
PREDICTIONS_FILE = "predictions.csv"
LOGITS_FILE = "test_logits.npy"
EXHIBITS_FILE = "exhibits.npz"
REPORT_FILE = "report.html"
OUTCOME_FILES = (RESULT_FILE, PREDICTIONS_FILE, LOGITS_FILE, EXHIBITS_FILE, REPORT_FILE)


class Trial(msgspec.Struct):
    """How one setting did on photos that its heads had not seen."""

    penalty: float
    anchor_weight: float
    top1: float
    log_loss: float


class Fit(msgspec.Struct):
    """How the head of a frozen trunk was fitted."""

    penalty: float
    anchor_weight: float
    iterations: int
    temperature: float
    scored_photos: int  # out of fold, or of the validation split; 0: the settings are fixed ones
    trials: list[Trial]
    trunk: str = ""  # the runtime and the precision that gave the training vectors

    def __str__(self) -> str:
        setting = f"Penalty {self.penalty:g}, weight of the class names {self.anchor_weight:g}"
        if self.scored_photos:
            return f"{setting}: chosen and calibrated on {self.scored_photos:,} photos out of fold"
        return f"{setting}: fixed settings, as there are too few different photos for folds"


class RunResult(msgspec.Struct):
    """The test evaluation that ends a run."""

    top1: float | None  # None: there were no test images
    top5: float | None
    images: int
    steps: int
    train_seconds: float
    checkpoint: str  # the one that was evaluated, by its name in the run folder
    temperature: float
    metrics: dict[str, float]  # the configuration's METRIC section
    calibration_images: int | None = None  # that the temperature was fitted on; version 1 does not say
    fit: Fit | None = None
    repeated_images: int = 0  # test images that are near copies of training or validation images
    top1_without_repeats: float | None = None  # None: there are no repeats, or nothing else

    def __str__(self) -> str:
        others = "".join(f", {name} {value:.4f}" for name, value in self.metrics.items())
        lines = [
            f"Test: top-1 {self.top1:.2%}, top-5 {self.top5:.2%} on {self.images} images{others}"
            if self.images
            else "Test: accuracy is not measured, as no image could be spared for it"
        ]
        if self.repeated_images:
            rest = self.top1_without_repeats
            lines.append(
                f"Test images that repeat training images: {self.repeated_images:,}; "
                + ("that is all of them" if rest is None else f"without them, top-1 is {rest:.2%}")
            )
        if self.calibration_images == 0:
            lines.append("Scores are not calibrated, as no image could be held out for that")
        return "\n".join(lines)


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    result: RunResult

    @property
    def report(self) -> Path:
        return self.folder / REPORT_FILE


class RunState(msgspec.Struct):
    """What a run remembers besides its variables."""

    identity: dict[str, str]
    data_root: str
    train_seconds: float = 0.0
    best_top1: float = -1.0
    best_epoch: int | None = None
    learning_rates: dict[str, float] = {}
    fit: Fit | None = None  # set once a frozen trunk's head is fitted and saved
    # Run-time settings that the export follows too.
    int8: bool | None = None
    store_megabytes: int = 0


@dataclass(frozen=True)
class StoredRun:
    artifact: Artifact
    checkpoint: Path  # the evaluated one or, in an unfinished run, the latest
    data_root: Path  # where the data was when the run last trained
    result: RunResult | None  # None while the run is unfinished
    state: RunState

    @property
    def temperature(self) -> float:
        calibrated = self.result or self.state.fit
        return calibrated.temperature if calibrated else 1.0


def read_state(folder: Path) -> RunState:
    return _read_json(folder / STATE_FILE, RunState)


def latest_checkpoint(folder: Path) -> Path | None:
    import tensorflow.compat.v1 as tf

    # tf.train.latest_checkpoint would read brackets in the folder's name as a pattern.
    state = tf.train.get_checkpoint_state(str(folder))
    return Path(state.model_checkpoint_path) if state else None


def read_run(folder: Path) -> StoredRun:
    if not (folder / STATE_FILE).is_file():
        raise UserError(f"{folder} is not a run folder: it has no {STATE_FILE}; train.run makes one")
    result = _read_json(folder / RESULT_FILE, RunResult) if (folder / RESULT_FILE).exists() else None
    checkpoint = folder / result.checkpoint if result else latest_checkpoint(folder)
    if checkpoint is None or not Path(f"{checkpoint}.index").is_file():
        raise UserError(f"{folder} holds no checkpoint; run train.run to make one")
    state = read_state(folder)
    return StoredRun(Artifact(folder / GRAPH_FILE), checkpoint, Path(state.data_root), result, state)


def _read_json[Record](path: Path, kind: type[Record]) -> Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.MsgspecError as error:
        raise UserError(f"{path} is damaged: {error}") from None

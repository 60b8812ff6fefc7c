"""What a run folder holds, for those who read it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from train.contract.artifact import Artifact
from train.contract.lessons import BESIDE_TEACHER_FILE
from train.contract.results import Calibration, Fit, RunResult
from train.host.commands import UserError

GRAPH_FILE = "graph.meta"
STATE_FILE = "run.json"
CONFIG_FILE = "config.yaml"
RESULT_FILE = "result.json"
PREDICTIONS_FILE = "predictions.csv"
LOGITS_FILE = "test_logits.npy"
EXHIBITS_FILE = "exhibits.npz"
REPORT_FILE = "report.html"
LIMITS_FILE = "limits.npz"
OUTCOME_FILES = (
    RESULT_FILE,
    PREDICTIONS_FILE,
    LOGITS_FILE,
    EXHIBITS_FILE,
    REPORT_FILE,
    LIMITS_FILE,
    BESIDE_TEACHER_FILE,
)
# Never deleted, as the user may have edited them.
AUDIT_FILE, GUESSES_FOLDER = "audit.csv", "guesses"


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
    written: dict[str, str] = {}  # the digest of each file that a user may edit, as it was written
    # Run-time settings that the export follows too.
    int8: bool | None = None
    store_megabytes: int = 0


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    artifact: Artifact
    checkpoint: Path  # the evaluated one or, in an unfinished run, the latest
    data_root: Path  # where the data was when the run last trained
    result: RunResult | None  # None while the run is unfinished
    state: RunState

    @property
    def calibration(self) -> Calibration:
        calibrated = self.result or self.state.fit
        return calibrated.calibration if calibrated else Calibration()


def read_state(folder: Path) -> RunState:
    return read_json(folder / STATE_FILE, RunState)


def latest_checkpoint(folder: Path) -> Path | None:
    import tensorflow.compat.v1 as tf

    # tf.train.latest_checkpoint would read brackets in the folder's name as a pattern.
    state = tf.train.get_checkpoint_state(str(folder))
    return Path(state.model_checkpoint_path) if state else None


def read_run(folder: Path) -> StoredRun:
    if not (folder / STATE_FILE).is_file():
        raise UserError(f"{folder} is not a run folder: it has no {STATE_FILE}; train.run makes one")
    result = read_json(folder / RESULT_FILE, RunResult) if (folder / RESULT_FILE).exists() else None
    checkpoint = folder / result.checkpoint if result else latest_checkpoint(folder)
    if checkpoint is None or not Path(f"{checkpoint}.index").is_file():
        raise UserError(f"{folder} holds no checkpoint; run train.run to make one")
    state = read_state(folder)
    return StoredRun(folder, Artifact(folder / GRAPH_FILE), checkpoint, Path(state.data_root), result, state)


def read_json[Record](path: Path, kind: type[Record]) -> Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.MsgspecError as error:
        raise UserError(f"{path} is damaged: {error}") from None

"""A run folder, held by one process for one graph."""

import hashlib
import itertools
import logging
from pathlib import Path

from filelock import FileLock, Timeout

from train.contract.artifact import COPIES_SUFFIX, Artifact
from train.contract.runs import (
    AUDIT_FILE,
    CONFIG_FILE,
    GRAPH_FILE,
    OUTCOME_FILES,
    STATE_FILE,
    RunState,
    read_state,
)
from train.folder.checkpoints import Checkpoints
from train.folder.identity import describe_difference
from train.host.commands import UserError
from train.host.storage import write_atomically, write_json
from train.session.run_config import RunConfig


class RunFolder:
    def __init__(self, path: Path, identity: dict[str, str], model_name: str, keep_checkpoints: int) -> None:
        _refuse_foreign(path, identity)
        path.mkdir(parents=True, exist_ok=True)
        # The system releases this lock when the process ends, however it ends.
        self._lock = FileLock(path / ".lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(f"{path} is in use by another train.run; choose another --run-dir") from None
        _refuse_foreign(path, identity)
        self.path = path
        self.state = read_state(path) if (path / STATE_FILE).exists() else RunState(identity, data_root="")
        self.checkpoints = Checkpoints(path, model_name, keep_checkpoints)

    def record_inputs(self, artifact: Artifact, config: RunConfig, data_root: Path) -> None:
        """Keep a copy of the graph, so that the run outlives a rebuild."""
        self.state.data_root = str(data_root)
        self.state.learning_rates = config.learning_rates
        self.state.int8 = config.settings.int8
        self.state.store_megabytes = config.store_megabytes
        self.save_state()
        self._keep_copies(artifact)
        write_atomically(self.path / GRAPH_FILE, artifact.contents)
        write_atomically(self.path / CONFIG_FILE, config.as_yaml())

    def _keep_copies(self, artifact: Artifact) -> None:
        folder = (self.path / GRAPH_FILE).with_suffix(COPIES_SUFFIX)
        for name in {example.copy for example in artifact.manifest.dataset.examples} - {""}:
            if not (folder / name).exists():
                folder.mkdir(exist_ok=True)
                try:
                    (folder / name).hardlink_to(artifact.copies / name)
                except OSError:  # another disk
                    write_atomically(folder / name, (artifact.copies / name).read_bytes())

    def save_state(self) -> None:
        write_json(self.path / STATE_FILE, self.state)

    def write_unless_edited(self, name: str, contents: bytes) -> None:
        """For the files that a user is meant to edit."""
        path, digest = self.path / name, hashlib.sha256(contents).hexdigest()
        found = hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else digest
        if found not in (digest, self.state.written.get(name)):
            logging.getLogger("towerline").info("%s has been edited, and stays as it is", path)
            return
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, contents)
        self.state.written[name] = digest
        self.save_state()

    def forget_result(self) -> None:
        """More training outdates it."""
        for name in OUTCOME_FILES:
            (self.path / name).unlink(missing_ok=True)


def default_run_folder(runs: Path, model_name: str, identity: dict[str, str]) -> Path:
    """The first of runs/NAME, runs/NAME-2, ... that is free or holds this very run."""
    names = itertools.chain([model_name], (f"{model_name}-{number}" for number in itertools.count(2)))
    return next(runs / name for name in names if not _conflict(runs / name, identity))


def _refuse_foreign(path: Path, identity: dict[str, str]) -> None:
    if conflict := _conflict(path, identity):
        raise UserError(f"{path} {conflict}; choose another --run-dir")


def _conflict(path: Path, identity: dict[str, str]) -> str | None:
    if (path / STATE_FILE).exists():
        difference = describe_difference(read_state(path).identity, identity, "there", "now")
        return f"holds another run ({difference})" if difference else None
    if path.is_file():
        return "is a file"
    ours = (GRAPH_FILE, CONFIG_FILE, AUDIT_FILE, *OUTCOME_FILES, "checkpoint", "metrics.csv")
    patterns = (*ours, "events.out.tfevents.*")
    taken = next((file for pattern in patterns for file in path.glob(pattern)), None)
    return f"is not a run folder, and a run would replace its {taken.name}" if taken else None

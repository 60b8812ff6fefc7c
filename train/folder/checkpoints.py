"""A run folder's checkpoints. One counts only once the `checkpoint` file names it, so a crash spoils none."""

import re
import shutil
from pathlib import Path

from train.contract.artifact import Artifact, checkpoint_digest
from train.contract.runs import latest_checkpoint
from train.host.commands import UserError
from train.host.storage import flush_to_disk, write_atomically
from train.session.program import Program, cause

PARTS = (".data-00000-of-00001", ".index")


class Checkpoints:
    def __init__(self, folder: Path, model_name: str, keep: int) -> None:
        self._folder = folder
        self._name = model_name
        self._keep = keep
        self.best = folder / f"{model_name}_best"

    def of_epoch(self, epoch: int) -> Path:
        return self._folder / f"{self._name}_epoch_{epoch:05d}"

    def of_step(self, step: int) -> Path:
        return self._folder / f"{self._name}_step_{step:08d}"

    def latest(self) -> Path | None:
        return latest_checkpoint(self._folder)

    def epochs(self) -> list[int]:
        pattern = re.compile(rf"{re.escape(self._name)}_epoch_(\d+)\.index")
        return sorted(
            int(match[1]) for file in self._folder.iterdir() if (match := pattern.fullmatch(file.name))
        )

    def save(self, program: Program, checkpoint: Path, epochs_done: int) -> None:
        import tensorflow.compat.v1 as tf

        try:
            program.save(checkpoint)
        except tf.errors.OpError as error:
            self._remove(checkpoint.name + ".*")
            kept = f"; {self.latest()} is intact" if self.latest() else ""
            raise UserError(f"cannot save {checkpoint}: {cause(error).rpartition('; ')[2]}{kept}") from None
        for part in PARTS:
            flush_to_disk(Path(f"{checkpoint}{part}"))
        self.make_latest(checkpoint, epochs_done)

    def make_latest(self, checkpoint: Path, epochs_done: int) -> None:
        """Commit to `checkpoint`, and only then remove the ones that it outdates."""
        import tensorflow.compat.v1 as tf

        earlier = [epoch for epoch in self.epochs() if epoch <= epochs_done]
        kept = dict.fromkeys(
            [*(self.of_epoch(epoch).name for epoch in earlier[-self._keep :]), checkpoint.name]
        )
        # Bare names, so that the folder can move.
        state = tf.train.generate_checkpoint_state_proto("/", checkpoint.name, list(kept))
        write_atomically(self._folder / "checkpoint", str(state))
        for epoch in earlier[: -self._keep]:
            self._remove(self.of_epoch(epoch).name + ".*")
        self._remove(f"{self._name}_step_*", but=checkpoint.name)
        self._remove(f"{self._name}_*.tempstate*")

    def keep_as_best(self, checkpoint: Path) -> None:
        drafts = {part: Path(f"{self.best}{part}.tempstate") for part in PARTS}
        for part, draft in drafts.items():
            shutil.copyfile(f"{checkpoint}{part}", draft)
            flush_to_disk(draft)
        for part, draft in drafts.items():
            draft.replace(f"{self.best}{part}")

    def _remove(self, pattern: str, but: str | None = None) -> None:
        for file in self._folder.glob(pattern):
            if file.stem != but:
                file.unlink()


def initial_checkpoint(artifact: Artifact) -> Path:
    checkpoint = artifact.initial_checkpoint
    if not Path(f"{checkpoint}.index").is_file():
        raise UserError(f"{checkpoint}.index is missing; it and its .data file belong beside {artifact.path}")
    if checkpoint_digest(checkpoint) != artifact.manifest.initial_checkpoint:
        raise UserError(f"{checkpoint}.index comes from another build than {artifact.path}; build again")
    return checkpoint

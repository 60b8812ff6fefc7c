"""A version's logits for test photos: those that it has stored, and for the rest, from running it."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from tqdm import tqdm

from client.files import read_image
from serve.runtime.arrays import Array
from serve.runtime.predictor import Predictor
from serve.versions import HASH_BYTES, TEST_LOGITS_FILE, Provenance, read_provenance, version_folders
from train.contract.manifest import Example
from train.contract.photos import Photos
from train.contract.runs import LOGITS_FILE, StoredRun
from train.evaluation.tasks import Task
from train.host.commands import UserError
from train.vectors.memory import shuffled


@dataclass(frozen=True)
class Rival:
    folder: Path
    provenance: Provenance

    @property
    def classes(self) -> list[str]:
        return self.provenance.classes

    def logits(self, examples: Sequence[Example], photos: Photos, task: Task) -> dict[Example, Array]:
        """For whole images, as a server receives them. Those that are gone are left out."""
        stored = self._stored()
        found = {each: stored[key] for each in examples if (key := each.digest[:HASH_BYTES]) in stored}
        if rest := [each for each in examples if each not in found and photos.is_intact(each)]:
            with closing(Predictor(self.folder)) as predictor:
                answers = predictor.scores(map(photos.readable, rest), read_image)
                for each, scored in zip(
                    rest, tqdm(answers, "Comparing", len(rest), False, disable=None), strict=True
                ):
                    if scored.probabilities is not None:
                        found[each] = self.provenance.temperature * task.logits_of(scored.probabilities)
        return found

    def chosen(self, logits: Array, columns: list[int], task: Task) -> Array:
        """The answers that it would give if it had only these classes."""
        return task.chosen(logits[:, columns], self.provenance.calibration.of_classes(columns))

    def _stored(self) -> dict[bytes, Array]:
        # The user may delete the file.
        with (
            suppress(OSError, ValueError, EOFError, BadZipFile),
            np.load(self.folder / TEST_LOGITS_FILE) as stored,
        ):
            return dict(zip(map(bytes, stored["hashes"]), stored["logits"], strict=True))
        return {}


def serving_rival(base_path: Path) -> Rival | None:
    """The newest version that is an export; None if there is no version at all."""
    folders = [folder for folder in version_folders(base_path).values() if folder.is_dir()]
    for folder in folders:
        with suppress(UserError):  # a server passes over a damaged one too
            if provenance := read_provenance(folder):
                return Rival(folder, provenance)
    if folders:
        raise UserError(f"{folders[0]} is damaged, or is not a towerline export")
    return None


def store_test_logits(run: StoredRun, limit: int, version: Path) -> None:
    """So that the next export need not run this one. A run's logits for a box are not those for its photo."""
    test = run.artifact.manifest.dataset.splits["test"]
    rows = {each: row for row, each in enumerate(test) if each.digest and not each.box}
    if rows and run.result and (run.folder / LOGITS_FILE).exists():
        kept = shuffled(rows)[:limit]
        hashes = np.array([list(each.digest[:HASH_BYTES]) for each in kept], np.uint8)
        logits = np.load(run.folder / LOGITS_FILE)[[rows[each] for each in kept]]
        np.savez(version / TEST_LOGITS_FILE, hashes=hashes, logits=logits)

"""A model that is asked about each photo once, however often a student is fitted."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path

import numpy as np
from tqdm import tqdm

from client.files import read_image
from serve.runtime.arrays import Array
from serve.runtime.predictor import Predictor, Scored
from serve.versions import CHECKPOINT, GRAPH_FILE
from train.contract.artifact import checkpoint_digest
from train.contract.settings import FrozenSettings
from train.vectors.store import Store

_SAVED_AT_ONCE = 256


def stored_answers(version: Path, paths: Sequence[str]) -> list[Scored]:
    """Without `labels`, which follow from the scores."""
    store, keys = Store(FrozenSettings.store_megabytes), dict(zip(paths, map(_digest, paths), strict=True))
    with closing(Predictor(version)) as predictor:
        form = predictor.provenance.acceleration
        files = (
            checkpoint_digest(version / CHECKPOINT),
            _digest(str(version / GRAPH_FILE)),
            form and form.sha256,
        )
        shelf = repr(("answers", files, predictor.runtime))
        known, errors = store.vectors(shelf, set(keys.values())), dict[bytes, str]()
        new = list({key: path for path, key in keys.items() if key not in known}.values())
        print(
            f"The teacher has {len(new):,} photos to see, and has seen {len(paths) - len(new):,}", flush=True
        )
        answers = tqdm(
            predictor.scores(new, read_image), "Teaching", len(new), False, unit="image", disable=None
        )
        for part in batched(answers, _SAVED_AT_ONCE, strict=False):
            errors |= {keys[each.path]: each.error for each in part if each.error}
            rows: dict[bytes, Array] = {
                keys[each.path]: np.append(each.probabilities, each.unknown)
                for each in part
                if each.probabilities is not None
            }
            store.add_vectors(shelf, rows)
            known |= rows
    store.trim()
    return [
        Scored(path, known[key][:-1], None, bool(known[key][-1]))
        if key in known
        else Scored(path, None, errors[key])
        for path, key in keys.items()
    ]


def _digest(path: str) -> bytes:
    """A file that cannot be read gets a key of its own, and the model then says why."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return path.encode(errors="surrogateescape")

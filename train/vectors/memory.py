"""Computes each photo's vector once for each form of a trunk, and remembers it."""

import hashlib
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from train.contract.manifest import Example
from train.contract.photos import Photos
from train.host.commands import UserError
from train.vectors.store import Array, Store

type Each = Callable[[Sequence[Example]], Iterator[Array]]  # an array for each example, in order
type Track = Callable[[Iterator[Array], str, int], Iterable[Array]]  # shows progress, under a title


@dataclass(frozen=True)
class Form:
    """One way to run a trunk."""

    name: str
    arithmetic: str  # all that shapes its vectors, besides the trunk and the photo
    compute: Each


class Memory:
    """The vectors of one trunk, whose digest is `trunk`. Close it to keep the last ones."""

    def __init__(
        self, store: Store, trunk: str, photos: Photos, track: Track, save_seconds: float = 5.0
    ) -> None:
        self.store, self.trunk = store, trunk
        self._photos, self._track, self._save_seconds = photos, track, save_seconds
        self._keys: dict[Example, bytes] = {}
        self._known: dict[str, dict[bytes, Array | None]] = defaultdict(dict)  # None: the store lacks it
        self._unsaved: dict[str, dict[bytes, Array]] = defaultdict(dict)
        self._saved_at = time.monotonic()

    def key(self, example: Example) -> bytes:
        """Of the file's contents, and of the box; not of its name or its label."""
        if example not in self._keys:
            # A converted copy's pixels also depend on the library that made it.
            copy = Path(self._photos.readable(example)).read_bytes() if example.copy else b""
            contents = self._photos.digest(example) + repr(example.box).encode() + copy
            self._keys[example] = hashlib.sha256(contents).digest()
        return self._keys[example]

    def missing(self, arithmetic: str, examples: Sequence[Example]) -> list[Example]:
        """One example of each photo that has no vector yet."""
        known, by_key = self._known[arithmetic], {self.key(example): example for example in examples}
        if unsought := by_key.keys() - known.keys():
            known |= dict.fromkeys(unsought) | self.store.vectors(self._shelf(arithmetic), unsought)
        return [example for key, example in by_key.items() if known[key] is None]

    def vectors(self, form: Form, examples: Sequence[Example], title: str | None = None) -> Array:
        """A row for each of `examples`. Progress shows under `title`."""
        known = self._known[form.arithmetic]
        if new := self.missing(form.arithmetic, examples):
            computed = form.compute(new)
            for example, vector in zip(
                new, self._track(computed, title, len(new)) if title else computed, strict=True
            ):
                # It raises if the file has changed, or the new vector could be kept under the old key.
                self._photos.digest(example)
                key = self.key(example)
                if not np.isfinite(vector).all():
                    raise UserError(
                        f"{example.path}: the trunk, in {form.name}, gives values that are not finite"
                    )
                known[key] = self._unsaved[form.arithmetic][key] = vector
                if time.monotonic() - self._saved_at >= self._save_seconds:
                    self._save()
        return np.array([known[self.key(example)] for example in examples], np.float32)

    def close(self) -> None:
        self._save()
        self.store.trim()

    def _save(self) -> None:
        while self._unsaved:
            arithmetic, vectors = self._unsaved.popitem()
            self.store.add_vectors(self._shelf(arithmetic), vectors)
        self._saved_at = time.monotonic()

    def _shelf(self, arithmetic: str) -> str:
        return repr((self.trunk, arithmetic))


def shuffled(examples: Iterable[Example]) -> list[Example]:
    """In an order that rests on contents alone, so that its start hardly changes as photos come and go."""
    return sorted(examples, key=lambda example: zlib.crc32(example.sketch + example.size.to_bytes(8)))

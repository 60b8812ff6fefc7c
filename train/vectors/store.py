"""A bounded store of vectors in the user's cache folder, which any number of processes may share.

Every file is a NumPy archive that appears by one rename and never changes, so there is nothing to lock. The
archive's own checksums tell a damaged one, which counts as absent.
"""

import hashlib
import logging
import os
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

_KEY_BYTES = 16
_TRIMS_PER_FILL = 64  # so the store passes its limit by at most this fraction while a run writes

log = logging.getLogger("towerline")


def store_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (cache if cache.is_absolute() else Path.home() / ".cache") / "towerline" / "vectors"


class Store:
    """Files lie on shelves. A shelf's name is any text that says all about how its contents were made."""

    def __init__(self, megabytes: int) -> None:
        self._limit = megabytes * 2**20
        self._written = 0
        self._writable = megabytes > 0

    def vectors(self, shelf: str, keys: Collection[bytes]) -> dict[bytes, Array]:
        """Those that are kept, of the inputs that `keys` stand for."""
        wanted = {_sealed(shelf, key): key for key in keys}
        found: dict[bytes, Array] = {}
        for file in self.files(shelf):
            listed = self.read(file, "keys") if wanted else None
            rows = {
                row: key for row, key in enumerate(map(bytes, listed[0] if listed else ())) if key in wanted
            }
            if rows and (stored := self.read(file, "vectors", used=True)):
                found |= {wanted.pop(key): stored[0][row].copy() for row, key in rows.items()}
        return found

    def add_vectors(self, shelf: str, vectors: Mapping[bytes, Array]) -> None:
        if vectors:
            keys = np.frombuffer(b"".join(_sealed(shelf, key) for key in vectors), np.uint8)
            self.write(shelf, keys=keys.reshape(-1, _KEY_BYTES), vectors=np.stack(list(vectors.values())))

    def files(self, shelf: str) -> list[Path]:
        with suppress(OSError):
            return sorted(_folder(shelf).glob("*.npz")) if self._limit else []
        return []

    def read(self, file: Path, *names: str, used: bool = False) -> list[Array] | None:
        """None if the file is damaged, or has gone. One that is `used` becomes the last to be dropped."""
        try:
            with file.open("rb") as opened, np.load(opened) as archive:
                arrays = [archive[name] for name in names]
        except Exception:  # damage shows as almost any kind
            with suppress(OSError):
                file.unlink()
            return None
        if used:
            with suppress(OSError):
                os.utime(file)
        return arrays

    def write(self, shelf: str, **arrays: Any) -> None:
        if not self._writable:
            return
        draft = _folder(shelf) / f"{secrets.token_hex(8)}.draft"
        try:
            # Vectors tell what private photos show.
            store_folder().mkdir(0o700, parents=True, exist_ok=True)
            draft.parent.mkdir(exist_ok=True)
            with draft.open("wb") as file:
                np.savez(file, **arrays)
                self._written += file.tell()
            draft.replace(draft.with_suffix(".npz"))
        except FileNotFoundError:
            return  # another process has just trimmed the draft or its shelf away
        except OSError as error:
            self._writable = False
            log.warning("Vectors cannot be kept in %s (%s); the run goes on", store_folder(), error.strerror)
            with suppress(OSError):
                draft.unlink()
        if self._written > self._limit / _TRIMS_PER_FILL:
            self.trim()

    def trim(self) -> None:
        """Drop the files that were used longest ago, until the rest fit."""
        if not self._limit:
            return
        self._written = total = 0
        for _, size, file in sorted(_listing(), reverse=True):
            total += size
            if total > self._limit:
                with suppress(OSError):
                    file.unlink()
                    file.parent.rmdir()  # if that was its last


def _listing() -> Iterator[tuple[int, int, Path]]:
    with suppress(OSError):
        for file in store_folder().glob("*/*"):
            with suppress(OSError):
                status = file.stat()
                yield status.st_mtime_ns, status.st_size, file


def _folder(shelf: str) -> Path:
    return store_folder() / hashlib.sha256(shelf.encode()).hexdigest()[:32]


def _sealed(shelf: str, key: bytes) -> bytes:
    """With the shelf in it, a key matches nothing even in a file that was copied to another."""
    return hashlib.sha256(shelf.encode() + b"\0" + key).digest()[:_KEY_BYTES]

"""A hidden folder in which files are assembled before one rename. A killed process's is swept by the next."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# What this program puts in such a folder. One that holds anything else is somebody else's.
_OURS = re.compile(r"version|files|.*(\.meta|\.index|\.data-\d+-of-\d+|_temp)(\.tempstate\d*)?")


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    for folder in list(parent.glob(f"{prefix}*")):
        with suppress(OSError):  # it is in use, or not a folder
            if all(_OURS.fullmatch(child.name) for child in folder.iterdir()):
                with _owned(folder):
                    pass
    with _owned(folder := parent / f"{prefix}{secrets.token_hex(4)}"):
        folder.mkdir()
        yield folder


@contextmanager
def _owned(folder: Path) -> Iterator[None]:
    """Removes `folder` at the end. The system frees a dead process's lock; a live one's raises an OSError."""
    from filelock import FileLock

    lock = folder.with_name(f"{folder.name}.lock")
    with FileLock(lock, timeout=0):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                lock.unlink()

"""Keeps a converted copy of each picture that a graph cannot decode, since the runner reads files in it."""

import re
import secrets
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from client.pictures import CONVERTED, for_graph, format_of

_OURS = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]+)?")


def converted_copy(original: bytes, digest: bytes, folder: Path) -> tuple[str, bytes]:
    """The copy's name, which is empty if none is needed, and what the graph will read."""
    path = folder / digest[:16].hex()
    if format_of(original) in CONVERTED and path.is_file():  # from an earlier build
        return path.name, path.read_bytes()
    contents = for_graph(original)
    if contents is original:
        return "", original
    folder.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    draft.write_bytes(contents)
    draft.replace(path)
    return path.name, contents


def drop_other_copies(folder: Path, needed: Collection[str]) -> None:
    """A run folder has links of its own to those that it needs."""
    with suppress(OSError):
        for path in folder.iterdir():
            if _OURS.fullmatch(path.name) and path.name not in needed:
                path.unlink()
        folder.rmdir()  # if it is empty now

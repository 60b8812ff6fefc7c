"""Writes that a crash or a power cut leaves either whole or undone."""

import os
from pathlib import Path

import msgspec


def write_atomically(path: Path, contents: str | bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    flush_to_disk(draft)
    draft.replace(path)


def write_json(path: Path, record: msgspec.Struct) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())

"""Keeps a user's own `train.py`, `build.py`, `serve.py` or `client.py` from hiding our packages."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

ROOT = str(Path(__file__).resolve().parents[2])
_PACKAGES = ("graphs", "build", "train", "serve", "client")


class _OwnPackages:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [ROOT]) if name in _PACKAGES else None


def prefer_own_packages() -> None:
    """Only for a process that is ours."""
    sys.meta_path.insert(0, _OwnPackages())

"""Imports the user's own modules, whose decorators register their components."""

import importlib
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path

from train.contract.commands import UserError


def load_plugins(names: Iterable[str], folder: Path) -> None:
    """Each name is a module's or a .py file's, looked for in `folder` and then on Python's path."""
    for name in names:
        file = folder / name
        home, module = (file.parent, file.stem) if file.suffix == ".py" else (folder, name)
        sys.path.insert(0, str(home))
        try:
            importlib.import_module(module)
        except Exception as error:
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"
            ]
            place = f"{frames[-1].filename} line {frames[-1].lineno}" if frames else f"plugins: {name}"
            raise UserError(f"{place}: {error}") from None
        finally:
            sys.path.remove(str(home))

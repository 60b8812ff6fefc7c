"""Imports the user's own modules, whose decorators register their components."""

import importlib
import sys
import traceback
from importlib.machinery import PathFinder
from pathlib import Path

from train.host.commands import UserError


def load_plugin(name: str, folder: Path) -> str:
    """Import a module or a .py file from `folder`, or else from Python's path.

    Returns a name that finds it again from anywhere, such as a run folder.
    """
    file = (folder / name).absolute()
    home, module = file.parent, file.stem if file.suffix == ".py" else file.name
    sys.path.insert(0, str(home))
    try:
        found = importlib.import_module(module).__file__
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        if frames:
            raise UserError(f"{frames[-1].filename} line {frames[-1].lineno}: {error}") from None
        absent = isinstance(error, ModuleNotFoundError)
        advice = f" in {home} or on Python's path; give its place with -o plugins=[FILE]" if absent else ""
        raise UserError(f"plugins: {name}: {error}{advice}") from None
    finally:
        sys.path.remove(str(home))
    if file.suffix == ".py":
        return found or name
    return str(file) if PathFinder.find_spec(module.partition(".")[0], [str(home)]) else name

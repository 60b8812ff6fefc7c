"""Fit and serve image classifiers."""

import argparse
import importlib
import sys
from typing import NoReturn

from towerline.errors import TowerlineError
from towerline.processes.packages import prefer_own_packages

_COMMANDS = {
    "check": "show what is understood of a data set, from names and headers alone",
    "fit": "train a classifier on photos, and export it; the same command resumes",
    "predict": "classify images, with no server",
    "evaluate": "score models on every labelled image of a data set",
    "export": "write a SavedModel, an ONNX file or a LiteRT file",
    "serve": "serve a model over gRPC and REST, with a page to try it on",
}


def _dispatch() -> int | None:
    parser = argparse.ArgumentParser(prog="towerline", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="name")
    for name, text in _COMMANDS.items():
        commands.add_parser(name, help=text)
    name = parser.parse_args(sys.argv[1:2]).name
    # Only the chosen command is imported, which keeps each quick to start.
    command = importlib.import_module(f"towerline.commands.{name}")
    description = f"{_COMMANDS[name][0].upper()}{_COMMANDS[name][1:]}."
    parser = argparse.ArgumentParser(f"towerline {name}", description=description, allow_abbrev=False)
    command.add_flags(parser)
    return command.run(parser.parse_intermixed_args(sys.argv[2:]), parser)


def main() -> NoReturn:
    prefer_own_packages()
    from train.host.commands import run_command

    run_command(_dispatch, TowerlineError)


if __name__ == "__main__":
    main()

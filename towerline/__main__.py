"""Fit and serve image classifiers."""

import argparse
from typing import NoReturn

from build import check
from train.host.commands import run_command


def _dispatch() -> None:
    parser = argparse.ArgumentParser(prog="towerline", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = commands.add_parser("check", help=check.__doc__, description=check.__doc__)
    check.add_arguments(command)
    command.set_defaults(run=check.run)
    arguments = parser.parse_args()
    arguments.run(arguments)


def main() -> NoReturn:
    run_command(_dispatch)


if __name__ == "__main__":
    main()

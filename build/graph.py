"""Compile a network, a data set and a recipe into a training graph."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from build.artifact.stage import build_graph
from build.config.catalogue import catalogue
from build.config.options import NETWORK_HELP, BuildOptions, add_build_flags
from train.host.commands import command_line, options_from, run_command


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m build.graph", description=__doc__)
    parser.add_argument("network", nargs="?", help=NETWORK_HELP)
    add_build_flags(parser)
    parser.add_argument("--out", type=Path, default=Path("graph.meta"), help="default: %(default)s")
    parser.add_argument("--list", action="store_true", help="show the recipes and components, and stop")
    flags = parser.parse_args(words)
    options = options_from(flags, BuildOptions)
    if flags.list:
        options.resolve()  # loads the plug-ins
        print(catalogue())
        return
    build_graph(options, flags.out)
    print(f"Next: {command_line('train.run', flags.out)}")


if __name__ == "__main__":
    run_command(main)

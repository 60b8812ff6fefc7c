"""Train a compiled graph, or evaluate weights with it. The same command resumes an interrupted run."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from train.host.commands import add_override_flag, command_line, options_from, run_command
from train.runner.options import RunOptions, add_run_flags
from train.runner.stage import run_graph


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m train.run", description=__doc__)
    parser.add_argument("graph", nargs="?", type=Path, default=RunOptions.graph, help="default: %(default)s")
    add_run_flags(parser)
    parser.add_argument("--test", action="store_true", help="only evaluate --weights on the test split")
    parser.add_argument("--data", type=Path, metavar="DIR", help="where the same data now lives")
    add_override_flag(parser, "change a run-time setting, such as epochs or OPTIMIZER.learning_rate")
    if run := run_graph(options_from(parser.parse_args(words), RunOptions)):
        print(f"{run.result}\nReport: {run.report}\nNext: {command_line('serve.export', run.folder)}")


if __name__ == "__main__":
    run_command(main)

"""What to run, and what is wrong with that as far as shows without TensorFlow."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from train.contract.settings import TrunkKind, without_effect
from train.host.commands import UserError


@dataclass(frozen=True)
class RunOptions:
    graph: Path = Path("graph.meta")
    run_dir: Path | None = None  # None: a folder in `runs`, named after the model
    runs: Path = Path("runs")
    validate: bool = False
    test: bool = False
    weights: Path | None = None
    data: Path | None = None  # where the graph's data now lives
    overrides: Sequence[str] = ()
    fit_words: Sequence[str] = ()  # the arguments of the `towerline fit` that this run is part of

    def check(self, trunk: TrunkKind) -> None:
        if self.test and not self.weights:
            raise UserError("--test needs --weights CHECKPOINT, or --weights RUN_DIR")
        if self.validate and trunk == "frozen":
            raise without_effect("--validate", trunk)

    def words(self) -> list[str]:
        """As arguments of `train.run`."""
        paths = {"--run-dir": self.run_dir, "--weights": self.weights, "--data": self.data}
        return [
            str(self.graph),
            *(word for flag, path in paths.items() if path for word in (flag, str(path))),
            *(["--validate"] if self.validate else []),
            *(["--test"] if self.test else []),
            *(word for override in self.overrides for word in ("-o", override)),
        ]


def as_fit_words(build_words: Sequence[str], out: Path, validate: bool) -> list[str]:
    """From the arguments of `build.graph`, which takes its network without a flag."""
    model = ["--model"] if build_words and not build_words[0].startswith("-") else []
    return [*model, *build_words, "--out", str(out), *["--validate"] * validate]


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    """Those that shape a training run."""
    add = parser.add_argument
    add("--run-dir", type=Path, metavar="DIR", help="default: runs/<model_name>")
    add("--validate", action="store_true", help="evaluate each epoch, and keep the best")
    add("-w", "--weights", type=Path, metavar="CHECKPOINT", help="to start from, or to test; or a run folder")

"""What to fit: as typed options, and as the flags that `towerline fit` and `build.all` take."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from build.config.options import NETWORK_HELP, BuildOptions, add_build_flags
from serve.exporting.options import ExportOptions, add_export_flags
from towerline import tuning
from train.host.commands import UserError, options_from
from train.runner.options import RunOptions, add_run_flags, as_fit_words

_MOST_MINUTES = 100_000


@dataclass(frozen=True)
class FitOptions:
    """`out` decides where the stages read and write, whatever their own options say."""

    out: Path
    build: BuildOptions
    run: RunOptions
    export: ExportOptions
    teacher: Path | None = None
    unlabelled: Path | None = None
    tune_minutes: float = tuning.DEFAULT_MINUTES

    def __post_init__(self) -> None:
        if self.unlabelled and not self.teacher:
            raise UserError("--unlabelled needs a --teacher to label the photos; with none, see --classes")
        if self.unlabelled and not self.unlabelled.is_dir():
            raise UserError(f"--unlabelled: {self.unlabelled} is not a folder")
        if not 0 <= self.tune_minutes <= _MOST_MINUTES:
            raise UserError(f"--tune-minutes is from 0 to {_MOST_MINUTES:,}, not {self.tune_minutes:g}")

    def words(self) -> list[str]:
        """As arguments of `towerline fit`, for a new run that takes this one's place."""
        export, usual = self.export, FitOptions(self.out, self.build, self.run, ExportOptions())
        words = as_fit_words(self.build.words(), self.out, self.run.validate)
        for flag, ours, theirs in (
            *((name, self, usual) for name in ("teacher", "unlabelled", "tune_minutes")),
            *((name, export, usual.export) for name in ("name", "keep_known", "check_images")),
            ("weights", self.run, RunOptions()),
        ):
            if (value := getattr(ours, flag)) != getattr(theirs, flag):
                words += [f"--{flag.replace('_', '-')}", str(value)]
        speed = {True: ["--int8"], False: ["--no-int8"], None: []}[export.int8]
        return words + (speed if export.accelerate else ["--no-accelerate"])

    @classmethod
    def of(cls, flags: argparse.Namespace) -> Self:
        return cls(
            flags.out,
            options_from(flags, BuildOptions, data=flags.photos or flags.data),
            options_from(flags, RunOptions, data=None, overrides=()),
            options_from(flags, ExportOptions, data=None),
            flags.teacher,
            flags.unlabelled,
            flags.tune_minutes,
        )


def add_fit_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="?", metavar="DATA", help="the same as --data")
    parser.add_argument("--model", dest="network", metavar="NAME", help=NETWORK_HELP)
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--teacher", type=Path, metavar="MODEL", help="learn from this model's scores")
    parser.add_argument(
        "--unlabelled", type=Path, metavar="DIR", help="more photos, for the teacher to label"
    )
    text = "the most to spend on a network that learns, if the default is not enough (default: %(default)g)"
    parser.add_argument("--tune-minutes", type=float, default=tuning.DEFAULT_MINUTES, metavar="N", help=text)
    add_build_flags(parser)
    add_run_flags(parser)
    add_export_flags(parser)

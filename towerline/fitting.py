"""Build, train and export, each in a process of its own. `towerline fit` and `build.all` share it."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from build.config.options import NETWORK_HELP, BuildOptions, add_build_flags
from serve.exporting.options import ExportOptions, add_export_flags
from towerline.processes.parent import call_alone
from train.contract.runs import GRAPH_FILE, FinishedRun
from train.host.commands import UserError, options_from
from train.runner.options import RunOptions, add_run_flags

_LOCK_FILE = ".fit.lock"


@dataclass(frozen=True)
class FitOptions:
    """`out` decides where the stages read and write, whatever their own options say."""

    out: Path
    build: BuildOptions
    run: RunOptions
    export: ExportOptions

    @classmethod
    def of(cls, flags: argparse.Namespace) -> Self:
        return cls(
            flags.out,
            options_from(flags, BuildOptions, data=flags.photos or flags.data),
            options_from(flags, RunOptions, data=None, overrides=()),
            options_from(flags, ExportOptions, data=None),
        )


@dataclass(frozen=True)
class Fitted:
    run: FinishedRun
    version: Path


def add_fit_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="?", metavar="DATA", help="the same as --data")
    parser.add_argument("--model", dest="network", metavar="NAME", help=NETWORK_HELP)
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="default: %(default)s")
    add_build_flags(parser)
    add_run_flags(parser)
    add_export_flags(parser)


def fit(options: FitOptions) -> Fitted:
    from filelock import FileLock, Timeout

    out, graph = options.out, options.out / GRAPH_FILE
    config = options.build.resolve()
    options.run.check(config.settings.MODEL.trunk)
    if options.build.workers > 1:
        raise UserError("this command runs on one host; for --workers, run train.run on each")
    if config.data.root is not None and not Path(config.data.root).expanduser().exists():
        raise UserError(f"{config.data.root} does not exist")
    out.mkdir(parents=True, exist_ok=True)
    try:
        # Or another fit could replace the graph before this one has read it.
        with FileLock(out / _LOCK_FILE, timeout=0):
            call_alone("build.artifact.stage:build_graph", options.build, graph)
            run = call_alone(
                "train.runner.stage:run_graph", replace(options.run, graph=graph, runs=out / "runs")
            )
    except Timeout:
        raise UserError(f"{out} is in use by another fit; choose another --out") from None
    export = replace(options.export, run_dir=run.folder, out=out / "models")
    return Fitted(run, call_alone("serve.exporting.stage:export_run", export))

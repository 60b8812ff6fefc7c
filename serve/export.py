"""Verify a trained run and publish it as the SavedModel OUT/NAME/VERSION."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from serve.exporting.options import ExportOptions, add_export_flags
from serve.exporting.stage import export_run
from train.host.commands import command_line, options_from, run_command


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m serve.export", description=__doc__)
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR", help="the folder that train.run wrote")
    parser.add_argument("--out", type=Path, default=ExportOptions.out, help="default: %(default)s")
    parser.add_argument("--data", type=Path, metavar="DIR", help="where the run's data now lives")
    add_export_flags(parser)
    version = export_run(options_from(parser.parse_args(words), ExportOptions))
    flags = f"--model_base_path={version.parent}", f"--model_name={version.parent.name}"
    print(f"Exported {version}\nNext: {command_line('serve.run', *flags)}")


if __name__ == "__main__":
    run_command(main)

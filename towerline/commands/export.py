"""`towerline export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from serve.exporting.options import ExportOptions, add_export_flags
from serve.exporting.stage import export_run
from serve.portable.converters import FORMATS
from towerline.commands import next_line
from towerline.tasks import export_file, format_of_file
from train.host.commands import options_from

_SAVED_MODEL = "savedmodel"


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run_dir", type=Path, metavar="RUN", help="a run folder; for ONNX and LiteRT, a model will do too")
    add("--format", choices=[_SAVED_MODEL, *FORMATS], help="default: by the suffix of --out, or savedmodel")
    add("--out", type=Path, metavar="PATH", help="the folder of models (default: models), or the file")
    add("--data", type=Path, metavar="DIR", help="where the run's data now lives")
    add_export_flags(parser)


def run(flags: Namespace, parser: ArgumentParser) -> None:
    format_name = flags.format or (flags.out and format_of_file(flags.out)) or _SAVED_MODEL
    options = options_from(flags, ExportOptions, out=flags.out or ExportOptions.out)
    if format_name == _SAVED_MODEL:
        version = export_run(options)
        print(f"Exported {version}\n{next_line('serve', version.parent)}")
    elif options.name or options.data or options.int8:
        parser.error(f"--name, --data and --int8 are for savedmodel; {format_name} is float32")
    else:
        print(f"Exported {export_file(flags.run_dir, format_name, flags.out or Path())}")

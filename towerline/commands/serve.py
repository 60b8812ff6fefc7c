"""`towerline serve`."""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from serve.locating import base_path_of
from serve.server.flags import add_server_flags, completed
from serve.server.stage import run_server
from towerline.commands import MODEL_HELP


def add_flags(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [flags]"
    parser.add_argument("model", nargs="?", type=Path, metavar="MODEL", help=MODEL_HELP)
    add_server_flags(parser)


def run(flags: Namespace, parser: ArgumentParser) -> None:
    if [bool(flags.model), bool(flags.model_base_path), bool(flags.model_config_file)].count(True) != 1:
        parser.error("say what to serve, with one of MODEL, --model_base_path and --model_config_file")
    with base_path_of(flags.model) if flags.model else nullcontext(flags.model_base_path) as base_path:
        flags.model_base_path = base_path
        run_server(completed(flags, parser))

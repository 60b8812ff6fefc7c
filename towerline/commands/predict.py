"""`towerline predict`."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from client.files import find_images
from client.reporting import add_output_flags, report
from serve.locating import version_of
from towerline.commands import MODEL_HELP


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("places", nargs="+", metavar="IMAGE_OR_FOLDER", help="files, folders or globs")
    parser.epilog = "The exit status is 0 if every file was classified, and 1 if any was not."
    add_output_flags(parser)


def run(flags: Namespace, _: ArgumentParser) -> int:
    from serve.runtime.predictor import Predictor

    paths, explains = find_images(flags.places), bool(flags.explain)
    with version_of(flags.model) as version, closing(Predictor(version, explains=explains)) as predictor:
        return report(predictor.classify_files(paths, flags.top_k, explain=explains), paths, flags)

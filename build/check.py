"""Show what is understood of a data set, from names and headers alone."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

from build.config.options import add_setting_options
from build.config.resolving import load_config
from build.datasets.opening import preview_data
from build.datasets.screening import refuse_one_class, unusable_error
from build.datasets.summary import summary, summary_record
from train.contract.settings import parse_override
from train.host.commands import command_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder of photos, or a zip or tar file")
    parser.add_argument("--json", action="store_true", help="print every file, with its split and label")
    add_setting_options(parser)


def run(arguments: argparse.Namespace) -> None:
    overrides = [("DATASET.root", arguments.data), *map(parse_override, arguments.override)]
    config = load_config(None, None, arguments.config, overrides)
    listing, faults = preview_data(Path(arguments.data).expanduser(), config.layout)
    listing = replace(
        listing, left_out=listing.left_out | {entry.path: fault for entry, fault in faults.items()}
    )
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    print(json.dumps(summary_record(listing), indent=1) if arguments.json else summary(listing), flush=True)
    if faults and not config.data.skip_unusable:
        raise unusable_error(listing.root, faults)
    refuse_one_class(listing, {entry.label for entry in listing.entries if entry.split == "train"})
    if not arguments.json:
        settings = [word for override in arguments.override for word in ("-o", override)]
        file = ["-c", arguments.config] if arguments.config else []
        print(f"Next: {command_line('build.all', arguments.data, *file, *settings)}")

"""`towerline check`."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from build.config.options import BuildOptions, add_setting_flags
from build.datasets.opening import preview_data
from build.datasets.screening import refuse_one_class, unusable_error
from build.datasets.summary import summary, summary_record
from towerline.commands import next_line
from train.host.commands import options_from


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder of photos, or a zip or tar file")
    parser.add_argument("--json", action="store_true", help="print every file, with its split and label")
    add_setting_flags(parser)


def run(flags: Namespace, _: ArgumentParser) -> None:
    options = options_from(flags, BuildOptions)
    config = options.resolve()
    listing, faults = preview_data(Path(flags.data).expanduser(), config.layout)
    listing = replace(
        listing, left_out=listing.left_out | {entry.path: fault for entry, fault in faults.items()}
    )
    print(json.dumps(summary_record(listing), indent=1) if flags.json else summary(listing), flush=True)
    if faults and not config.data.skip_unusable:
        raise unusable_error(listing.root, faults)
    refuse_one_class(listing, listing.entries)
    if not flags.json:
        print(next_line("fit", flags.data, *replace(options, data=None).words()))

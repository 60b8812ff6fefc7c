"""The options that `build.graph` and `build.all` share."""

import argparse
from pathlib import Path

from build.config.resolving import RECIPES, Config, load_config
from train.contract.settings import parse_override
from train.host.commands import between

MAX_TOWERS = 64
MAX_WORKERS = 1024
NETWORK_HELP = (
    "siglip2, dinov2, resnet18, resnet50, googlenet, vgg16, or a plug-in's backbone"
    " (default: siglip2; googlenet for the sample, --pretrained and --recipe classic)"
)


def add_build_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--towers", type=between(1, MAX_TOWERS), default=1, metavar="N", help="GPUs on a host"
    )
    parser.add_argument("--workers", type=between(1, MAX_WORKERS), default=1, metavar="N", help="hosts")
    parser.add_argument(
        "--data", metavar="DIR", help="the photos, or a zip or tar of them (default: the built-in sample)"
    )
    parser.add_argument(
        "--pretrained",
        metavar="SOURCE",
        help="a weights file, an earlier run's folder, hf://OWNER/REPO/FILE, or none"
        " (default: with --data, the network's published weights)",
    )
    parser.add_argument("--recipe", metavar="NAME", help=", ".join(RECIPES))
    add_setting_options(parser)


def add_setting_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-c", "--config", type=Path, metavar="FILE", help="YAML to lay over the recipe")
    parser.add_argument(
        "-o", "--override", action="append", default=[], metavar="KEY=VALUE", help="change one setting"
    )


def config_from(arguments: argparse.Namespace) -> Config:
    flags = {"DATASET.root": arguments.data, "MODEL.pretrained": arguments.pretrained}
    overrides = [(key, value) for key, value in flags.items() if value is not None]
    overrides += map(parse_override, arguments.override)
    return load_config(arguments.network, arguments.recipe, arguments.config, overrides)


def build_options(arguments: argparse.Namespace) -> list[str]:
    """`arguments` as words for `build.graph`, less those at their defaults."""
    words = [arguments.network] if arguments.network else []
    for flag in ("towers", "workers", "data", "pretrained", "recipe", "config"):
        if (value := getattr(arguments, flag)) not in (None, 1):
            words += [f"--{flag}", str(value)]
    return words + [word for override in arguments.override for word in ("-o", override)]

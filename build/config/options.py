"""What to build: as typed options, and as the flags that every command which builds takes."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from build.config.resolving import RECIPES, Config, load_config
from train.contract.settings import parse_override
from train.host.commands import UserError, add_override_flag, between

MAX_TOWERS = 64
MAX_WORKERS = 1024
NETWORK_HELP = (
    "siglip2, dinov2, resnet18, resnet50, googlenet, vgg16, or a plug-in's backbone"
    " (default: siglip2; googlenet for the sample, --pretrained and --recipe classic)"
)


@dataclass(frozen=True)
class BuildOptions:
    network: str | None = None
    towers: int = 1
    workers: int = 1
    data: str | None = None  # None: the built-in sample
    pretrained: str | None = None
    recipe: str | None = None
    config: Path | None = None
    overrides: Sequence[str] = ()  # each KEY=VALUE
    classes: str | None = None  # their names, if the photos have no labels
    mend: Sequence[str] = ()
    stablehlo: Path | None = None

    def __post_init__(self) -> None:
        if not (1 <= self.towers <= MAX_TOWERS and 1 <= self.workers <= MAX_WORKERS):
            raise UserError(f"there may be 1 to {MAX_TOWERS} towers, and 1 to {MAX_WORKERS:,} workers")

    def resolve(self) -> Config:
        flags = {
            "DATASET.root": self.data,
            "MODEL.pretrained": self.pretrained,
            "DATASET.mend": list(self.mend) or None,
        }
        flags |= {"DATASET.name": "Unsorted", "DATASET.classes": self.classes} if self.classes else {}
        stated = [(key, value) for key, value in flags.items() if value is not None]
        return load_config(
            self.network, self.recipe, self.config, [*stated, *map(parse_override, self.overrides)]
        )

    def words(self) -> list[str]:
        """As arguments of `build.graph`, less those at their defaults."""
        words = [self.network] if self.network else []
        for flag in ("towers", "workers", "data", "pretrained", "recipe", "config", "classes"):
            if (value := getattr(self, flag)) not in (None, 1):
                words += [f"--{flag}", str(value)]
        words += [word for file in self.mend for word in ("--mend", file)]
        return words + [word for override in self.overrides for word in ("-o", override)]


def add_build_flags(parser: argparse.ArgumentParser) -> None:
    """For every option but the network."""
    add = parser.add_argument
    add("--towers", type=between(1, MAX_TOWERS), default=1, metavar="N", help="GPUs on a host")
    add("--workers", type=between(1, MAX_WORKERS), default=1, metavar="N", help="hosts")
    add("--data", metavar="DIR", help="the photos, or a zip or tar of them (default: the built-in sample)")
    add(
        "--pretrained",
        metavar="SOURCE",
        help="a weights file, an earlier run's folder, hf://OWNER/REPO/FILE, or none"
        " (default: with --data, the network's published weights)",
    )
    add("--recipe", metavar="NAME", help=", ".join(RECIPES))
    text = "for photos with no labels: a file of class names, or names between commas"
    add("--classes", metavar="NAMES", help=text)
    text = "relabel or leave out the images in this audit file; may be repeated"
    add("--mend", action="append", default=[], metavar="FILE", help=text)
    add("--stablehlo", type=Path, metavar="FILE", help="also write one tower's step for XLA")
    add_setting_flags(parser)


def add_setting_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-c", "--config", type=Path, metavar="FILE", help="YAML to lay over the recipe")
    add_override_flag(parser, "change one setting")

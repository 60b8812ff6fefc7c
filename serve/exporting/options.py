"""What to export: as typed options, and as the flags that every command which exports takes."""

import argparse
import importlib.util
from dataclasses import dataclass
from pathlib import Path

from serve.versions import MODEL_NAME
from train.contract.results import KEEP_KNOWN
from train.host.commands import UserError, between


@dataclass(frozen=True)
class ExportOptions:
    run_dir: Path = Path()
    out: Path = Path("models")
    name: str | None = None  # None: the run's model_name
    data: Path | None = None  # where the run's data now lives
    int8: bool | None = None  # None: as the run's setting says
    accelerate: bool = True
    check_images: int = 2000
    keep_known: float = KEEP_KNOWN
    force: bool = False  # publish it even if it is worse than the version that serves

    def __post_init__(self) -> None:
        if self.int8 and not all(map(importlib.util.find_spec, ("openvino", "nncf"))):
            raise UserError("--int8 needs OpenVINO and NNCF; neither is made for this kind of CPU")
        if self.data and not self.data.is_dir():
            raise UserError(f"--data: {self.data} is not a folder")
        if self.name and not MODEL_NAME.fullmatch(self.name):
            advice = "give a --name of letters, digits, '_', '.' and '-'"
            raise UserError(f"{self.name!r} cannot be part of a URL; {advice}")
        if self.check_images < 1:
            raise UserError("--check-images must be at least 1")
        if not 0.5 <= self.keep_known <= 1:
            raise UserError(f"--keep-known is a share from 0.5 to 1, not {self.keep_known:g}")


def add_export_flags(parser: argparse.ArgumentParser) -> None:
    """Those that shape the version."""
    parser.add_argument("--name", help="the served name (default: the configuration's model_name)")
    speed = parser.add_mutually_exclusive_group()
    speed.add_argument(
        "--int8",
        action=argparse.BooleanOptionalAction,
        help="try the OpenVINO form in int8 (default: the run's int8 setting, or else where it pays)",
    )
    speed.add_argument(
        "--no-accelerate", dest="accelerate", action="store_false", help="write only the standard SavedModel"
    )
    parser.add_argument(
        "--check-images",
        type=between(1),
        default=ExportOptions.check_images,
        metavar="N",
        help="the most test images to measure the OpenVINO form on, and to compare on (default: %(default)s)",
    )
    text = "the share of known classes' images that is not flagged as unknown (default: %(default)s)"
    parser.add_argument("--keep-known", type=float, default=KEEP_KNOWN, metavar="SHARE", help=text)
    parser.add_argument("--force", action="store_true", help="publish even if the serving version is better")

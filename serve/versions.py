"""What a model's folder holds. The exporter writes it and the server reads it."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from train.contract.inference import LOGITS_TENSOR
from train.contract.results import Calibration
from train.host.commands import UserError

NUMBERS_FOLDER = ".numbers"  # beside the versions: an empty file for each number that has been given
MODEL_NAME = re.compile(r"\w[\w.-]*")  # one that can be part of a URL
GRAPH_FILE = "saved_model.pb"
CHECKPOINT = "variables/variables"
HASHES_FILE = "assets.extra/training_photos.bin"  # the start of each one's SHA-256, in ascending order
HASH_BYTES = 8
TEST_LOGITS_FILE = "assets.extra/test_logits.npz"  # by the same hashes, for the next export to compare
WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
PROVENANCE_FILE = "assets.extra/towerline.json"
NETWORK_FILE = "assets.extra/openvino/network.xml"
WEIGHTS_FILE = "assets.extra/openvino/network.bin"
ANSWERS_FILE = "assets.extra/openvino/answers.npz"  # drawn pictures, with the form's outputs and float32's
_PATH_KEYS = ("pretrained", "plugins", "labels", "splits", "class_names", "mend", "lessons", "classes")
_PATH_START = re.compile(r"(~\w*|\.{0,2}|[A-Za-z]:)[/\\]")  # a plug-in's setting may be a path too


class Acceleration(Struct, frozen=True):
    """The OpenVINO form of the network, and how it did on test images."""

    int8: bool
    float_type: str  # OpenVINO's name for the type of all arithmetic that is not int8
    images: int
    top1: float | None = None  # None: there were no test images
    float32_top1: float | None = None  # TensorFlow's, on the same images
    agreement: float | None = None  # the share of the images to which both give the same class
    sha256: dict[str, str] = {}  # of each file in the network's folder
    output: str = LOGITS_TENSOR  # the tensor of the SavedModel that the form computes
    training_agreement: float | None = None

    @property
    def precision(self) -> str:
        return "int8" if self.int8 else self.float_type


class Provenance(Struct, frozen=True):
    """Where an export came from."""

    exported: str
    tensorflow: str
    checkpoint: str
    temperature: float
    result: dict[str, Any] | None  # the run's result.json; None if the run was unfinished
    data_fingerprint: str
    classes: list[str]
    config: dict[str, Any]
    acceleration: Acceleration | None
    training_images: list[int] = []  # of each class; version 1 does not say
    thresholds: list[float] = []  # one for each class, if an image may have several labels
    keep_known: float | None = None  # the share of known images that are not flagged; None: none is flagged

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.temperature, (self.result or {}).get("calibration_images"), self.thresholds)

    @property
    def picture_size(self) -> int:
        """The side of the square to which every picture is resized."""
        return int(self.config["PIPELINE"]["size"])

    def without_paths(self) -> Provenance:
        """Anyone may come to hold an export, or ask its server. Those of format 1 were written with paths."""
        return replace(self, config=_without_paths(self.config))


def read_provenance(version: Path) -> Provenance | None:
    """None for a SavedModel that `serve.export` did not write."""
    if not (version / PROVENANCE_FILE).exists():
        return None
    try:
        return msgspec.json.decode((version / PROVENANCE_FILE).read_bytes(), type=Provenance).without_paths()
    except msgspec.MsgspecError as error:
        raise UserError(f"{version / PROVENANCE_FILE} is damaged: {error}") from None


def write_provenance(provenance: Provenance, version: Path) -> None:
    (version / PROVENANCE_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(provenance)))


def write_photo_hashes(digests: Iterable[bytes], version: Path) -> None:
    """Graphs of format 1 have no digests, so their exports get no file."""
    if hashes := b"".join(sorted({digest[:HASH_BYTES] for digest in digests})):
        (version / HASHES_FILE).write_bytes(hashes)


def read_photo_hashes(version: Path) -> set[bytes] | None:
    if not (version / HASHES_FILE).exists():
        return None
    hashes = (version / HASHES_FILE).read_bytes()
    return {hashes[start : start + HASH_BYTES] for start in range(0, len(hashes), HASH_BYTES)}


def _without_paths(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _without_paths(item, name) for name, item in value.items() if name != "root"}
    if isinstance(value, list):
        return [_without_paths(item, key) for item in value]
    is_path = isinstance(value, str) and (key in _PATH_KEYS or _PATH_START.match(value))
    return PureWindowsPath(value).name if is_path and not value.startswith("hf://") else value


def version_folders(base_path: Path) -> dict[int, Path]:
    """The children whose names are whole numbers that fit an int64, highest first."""
    numbered = {int(child.name): child for child in base_path.iterdir() if re.fullmatch("[0-9]+", child.name)}
    return {number: numbered[number] for number in sorted(numbered, reverse=True) if number < 2**63}


def read_network_files(version: Path) -> dict[str, bytes]:
    """Those of the OpenVINO form that are there, by their place in the version."""
    names = NETWORK_FILE, WEIGHTS_FILE, ANSWERS_FILE
    return {name: (version / name).read_bytes() for name in names if (version / name).exists()}


def checksums(files: dict[str, bytes]) -> dict[str, str]:
    return {Path(name).name: hashlib.sha256(contents).hexdigest() for name, contents in files.items()}

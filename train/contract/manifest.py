"""The plain data that a compiled graph carries beside its ops."""

from typing import Any, Literal

from msgspec import Struct

FORMAT_VERSION = 1

Split = Literal["train", "valid", "test"]
Box = tuple[float, float, float, float]


class Example(Struct, array_like=True, frozen=True):
    """One labelled image file."""

    path: str  # relative to the data set's root, with forward slashes; or absolute
    label: int  # an index into the class names
    mask: int  # the image format, as `graphs.images` numbers them
    size: int  # in bytes, to recognise the file in another place
    box: Box | None = None  # left, top, right, bottom: pixel edges of the upright image, from 0


class Dataset(Struct, frozen=True):
    root: str  # absolute
    classes: list[str]
    splits: dict[Split, list[Example]]  # always all three; only "valid" may be empty
    fingerprint: str  # covers class names, splits, labels, boxes and file contents, but not the root


class PixelScaling(Struct, frozen=True):
    """What a set of weights expects of 0-255 RGB pixels: reorder, subtract `mean`, divide by `deviation`."""

    channel_order: Literal["RGB", "BGR"]
    mean: tuple[float, float, float]  # in `channel_order`
    deviation: tuple[float, float, float]


class LayerSummary(Struct, frozen=True):
    name: str
    kind: str
    shape: list[int]  # of one example's output
    parameters: int
    flops: int  # of one example's forward pass
    role: Literal["frozen", "pretrained", "new", "unused"] | None  # None: the layer has no variables


class Manifest(Struct, frozen=True):
    format_version: int
    config: dict[str, Any]  # resolved
    build_arguments: list[str]  # of the `build.graph` command, less --out
    dataset: Dataset
    scaling: PixelScaling
    layers: list[LayerSummary]
    towers: int
    workers: int
    rows_per_worker: int  # of each batch, padding included
    initial_checkpoint: str  # the SHA-256 of its index file, which holds a checksum of every tensor
    identity: dict[str, str]  # what must be equal for one graph to continue another's run

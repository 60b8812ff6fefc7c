"""A weight set: all that must be known to use one publisher's weights. It stands beside its backbone."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from graphs.network import Layer

type Array = Any  # NumPy's
type Convert = Callable[..., Array]


class Scaling(NamedTuple):
    """What weights expect of 0-255 RGB pixels: reorder, subtract `mean`, divide by `deviation`."""

    channel_order: Literal["RGB", "BGR"]
    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]


IMAGENET = Scaling("RGB", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))


def unchanged(tensor: Array) -> Array:
    return tensor


def inputs_first(kernel: Array) -> Array:
    """From OIHW to HWIO, or from [out, in] to [in, out]."""
    return kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel.T


def channels_last(channels: int = -1, side: int = 1) -> Convert:
    """For a fully connected layer whose input, a map of `side` squared, was flattened channel by channel."""

    def convert(kernel: Array) -> Array:
        # Old Caffe stores a matrix as [1, 1, out, in], and timm as a convolution.
        outputs = kernel.shape[2] if kernel.shape[:2] == (1, 1) else kernel.shape[0]
        return inputs_first(kernel.reshape(outputs, channels, side, side)).reshape(-1, outputs)

    return convert


class Rename(NamedTuple):
    """The tensors whose whole name matches `pattern` give the parameter `path`, which may cite its groups."""

    pattern: str
    path: str | None  # None: the tensor serves no purpose here
    convert: Convert = unchanged
    companions: tuple[str, ...] = ()  # other tensors that `convert` takes; their names may cite the groups


def layer_renames(
    pattern: str, layer: str, endings: tuple[str, str] = (".weight", ".bias"), convert: Convert = inputs_first
) -> list[Rename]:
    """For a kernel and its biases."""
    kernel, biases = (pattern + re.escape(ending) for ending in endings)
    return [Rename(kernel, f"{layer}/weights", convert), Rename(biases, f"{layer}/biases")]


def norm_renames(pattern: str, layer: str) -> list[Rename]:
    """For what a norm of PyTorch's learns."""
    return [Rename(rf"{pattern}\.weight", f"{layer}/scale"), Rename(rf"{pattern}\.bias", f"{layer}/biases")]


OWN_NAMES = (Rename(r"(.+)/(\w+)", r"\1/\2"),)


@dataclass(frozen=True)
class TextTower:
    """A network, in the same file, that puts text into the space of the trunk's vectors."""

    tokenizer: str  # the address of a file for the `tokenizers` library
    prefix: str  # of its layers' names
    length: int  # a text is cut or padded, with id 0, to this many tokens
    token_table: str  # the tensor's name in the file; only the rows of the tokens in use are read
    read: Callable[[Layer], Layer]  # from those rows, [texts, length, width], to a vector for each text


@dataclass(frozen=True, kw_only=True)
class WeightSet:
    network: str  # in words
    marker: str  # matches the names of this set's tensors, and of no other set's
    renames: Sequence[Rename]  # a tensor may give several parameters; for each, the first rule counts
    scaling: Scaling
    source: str | None = None  # hf://OWNER/REPO/FILE#sha256=HEX
    licence: str | None = None
    size: int = 224  # of the square that every picture is squashed to
    spare: str = ".*"  # matches the layers that the backbone may leave out
    text: TextTower | None = None
    trunk: Literal["learning", "frozen"] = "learning"  # the default of MODEL.trunk
    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # changes, for a learning trunk
    instead: str | None = None  # a network to offer when the download fails


def weight_sets(backbone: object) -> Sequence[WeightSet]:
    """Those that a backbone, or its class, declares. The first gives its default settings."""
    return getattr(backbone, "weight_sets", ())

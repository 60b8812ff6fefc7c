"""The plain data that a compiled graph carries beside its ops."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from train.contract.settings import TrunkKind

# 2 adds frozen trunks, and more about each image. Each of its new fields defaults to what version 1 meant.
FORMAT_VERSION = 2

SKETCH_SIDE = 7
NO_LABEL = -1

type Split = Literal["train", "valid", "test"]
type Box = tuple[float, float, float, float]


class Example(Struct, array_like=True, frozen=True):
    """One labelled image file."""

    path: str  # relative to the data set's root, with forward slashes; or absolute
    label: int  # an index into the class names or, if the data set has them, into its label sets
    mask: int  # the image format, as `graphs.images` numbers them
    size: int  # in bytes, to recognise the file in another place
    box: Box | None = None  # left, top, right, bottom: pixel edges of the upright image, from 0
    sketch: bytes = b""  # the grey levels of a grid of SKETCH_SIDE squared cells, which near copies share
    digest: bytes = b""  # the file's SHA-256
    copy: str = ""  # the name of its converted copy, among the graph's; empty if it needs none
    by_model: bool = False  # its label is a model's
    lesson: int | None = None  # an index into the data set's lessons


class Dataset(Struct, frozen=True):
    root: str  # absolute
    classes: list[str]
    splits: dict[Split, list[Example]]  # always all three; "valid" and "test" may be empty
    fingerprint: str  # covers class names, splits, labels, boxes and file contents, but not the root
    repeats: list[int] = []  # the places in the test split of near copies of the other splits' images
    decoder_warns: bool = False  # of some image, which the build has named
    label_sets: list[tuple[int, ...]] | None = (
        None  # each set of classes that occurs; None: one class an image
    )
    copies: list[list[int]] = []  # each set of near copies, by their places in `examples`
    lessons: list[list[tuple[int, float]]] = []  # classes with their scores, to learn in place of a label

    @property
    def examples(self) -> list[Example]:
        return self.splits["train"] + self.splits["valid"] + self.splits["test"]

    @property
    def split_of_each(self) -> list[Split]:
        """Of `examples`."""
        return [split for split, members in self.splits.items() for _ in members]

    def classes_of(self, example: Example) -> tuple[int, ...]:
        if self.label_sets is not None:
            return self.label_sets[example.label]
        return () if example.label == NO_LABEL else (example.label,)

    def queued_label(self, example: Example) -> int:
        """What the graph makes its targets from. Lessons are numbered on from the labels."""
        labels = self.classes if self.label_sets is None else self.label_sets
        return example.label if example.lesson is None else len(labels) + example.lesson

    @property
    def has_labels(self) -> bool:
        return self.splits["train"][0].label != NO_LABEL

    def names_of(self, example: Example) -> list[str]:
        return [self.classes[label] for label in self.classes_of(example)]

    @property
    def training_images(self) -> list[int]:
        """Of each class."""
        counts = Counter(label for example in self.splits["train"] for label in self.classes_of(example))
        return [counts[label] for label in range(len(self.classes))]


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


@dataclass(frozen=True)
class FitPlan:
    """How the head of a frozen trunk is fitted. Cross-validation starts from the first value of each list."""

    penalties: Annotated[list[Annotated[float, Meta(ge=1e-6, le=1e6)]], Meta(min_length=1)] = field(
        default_factory=lambda: [0.02, 0.002, 0.0002, 0.2]
    )
    anchor_weights: Annotated[list[Annotated[float, Meta(ge=0, le=100)]], Meta(min_length=1)] = field(
        default_factory=lambda: [0.5, 1.0, 0.0]
    )
    folds: Annotated[int, Meta(ge=2, le=100)] = 4
    prompt: Annotated[str, Meta(pattern=r"\{\}", description="put {} where the class name goes")] = (
        "a photo of a {}."
    )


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
    fit: FitPlan | None = None  # None: the trunk learns
    metrics: list[str] = []  # the standard ones to report; any others are ops of the graph
    offsets: list[float] = []  # added to each class's logit while learning, so that scores favour no class

    @property
    def trunk(self) -> TrunkKind:
        return "frozen" if self.fit else "learning"

    @property
    def model_name(self) -> str:
        return self.config["model_name"]

    @property
    def seed(self) -> int:
        return self.config["seed"]

    @property
    def batch_size(self) -> int:
        return self.config["DATASET"]["batch_size"]

    @property
    def picture_size(self) -> int:
        return self.config["PIPELINE"]["size"]

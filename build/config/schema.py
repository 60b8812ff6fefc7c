"""The shape of a configuration, for each kind of trunk. docs/configuration.md explains each setting."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

import graphs.backbones
import graphs.heads  # noqa: F401  (importing a module registers its components)
from build.datasets import DataOptions
from graphs.architecture import Stack
from graphs.losses import Loss
from graphs.metrics import Metric
from graphs.network import Speedups
from graphs.optimizers import Optimizer
from graphs.registry import BACKBONES, HEADS, LOSSES, METRICS, OPTIMIZERS, TRANSFORMS
from graphs.settings import Size
from graphs.transforms import Transform
from train.contract.manifest import FitPlan, PixelScaling
from train.contract.settings import FrozenSettings, LearningSettings, TrunkKind

FileName = Annotated[
    str,
    Meta(pattern=r"^\w[\w.-]{0,99}$", description="use text of up to 100 letters, digits, '_', '.' and '-'"),
]


@dataclass(frozen=True, kw_only=True)
class ModelSection:
    backbone: Annotated[Stack, BACKBONES]
    trunk: TrunkKind
    pretrained: str | None = "default"
    scaling: PixelScaling | None = None
    class_frequencies: Literal["equal", "training"] = "equal"  # that the scores assume


@dataclass(frozen=True, kw_only=True)
class LearningModelSection(ModelSection):
    head: Annotated[Stack, HEADS]
    loss: Annotated[Loss, LOSSES]
    frozen_before: str | None = None


@dataclass(frozen=True)
class DatasetSection(DataOptions):
    """Its `name` and the remaining keys pick the layout."""

    root: str | None = None
    batch_size: Annotated[int, Meta(ge=1, le=65_536)] = 32


@dataclass(frozen=True)
class Phase:
    transform: Annotated[list[Transform], TRANSFORMS] = field(default_factory=list)


@dataclass(frozen=True)
class PipelineSection:
    size: Size
    valid: Phase


@dataclass(frozen=True)
class LearningPipelineSection(PipelineSection):
    train: Phase


@dataclass(frozen=True, kw_only=True)
class CommonSchema:
    """What every graph has compiled in, but for the DATASET section, which describes two objects."""

    model_name: FileName
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    plugins: list[str] = field(default_factory=list)
    METRIC: Annotated[list[Metric], METRICS]
    SPEED: Speedups


@dataclass(frozen=True, kw_only=True)
class LearningSchema(CommonSchema, LearningSettings):
    MODEL: LearningModelSection
    PIPELINE: LearningPipelineSection
    OPTIMIZER: Annotated[Optimizer, OPTIMIZERS]


@dataclass(frozen=True, kw_only=True)
class FrozenSchema(CommonSchema, FrozenSettings):
    MODEL: ModelSection
    PIPELINE: PipelineSection
    FIT: FitPlan


type Schema = LearningSchema | FrozenSchema
SCHEMAS: dict[TrunkKind, type[Schema]] = {"learning": LearningSchema, "frozen": FrozenSchema}

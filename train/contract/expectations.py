"""What a set of trained weights expects of pictures, and what its outputs mean. Checkpoints carry it."""

from typing import Any

from msgspec import Struct

from train.contract.manifest import Dataset, PixelScaling

EXPECTATIONS_TENSOR = "towerline_expectations"  # JSON, in every checkpoint from format 2 on


class Expectations(Struct, frozen=True):
    classes: list[str]
    scaling: PixelScaling
    size: int
    view: list[Any]  # PIPELINE.valid.transform
    several_labels: bool = False

    @staticmethod
    def of(dataset: Dataset, scaling: PixelScaling, config: dict[str, Any]) -> Expectations:
        pipeline = config["PIPELINE"]
        view = (pipeline.get("valid") or {}).get("transform") or []
        return Expectations(
            dataset.classes, scaling, int(pipeline["size"]), view, dataset.label_sets is not None
        )

"""What a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from train.contract.manifest import Manifest
from train.contract.runs import RunResult
from train.evaluation.predictions import Predictions
from train.folder.history import HistoryRow

Pixels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Mistake:
    index: int  # into the test examples
    picture: Pixels  # [height, width, 3], as the network saw it
    activation_map: NDArray[np.float32]  # coarse, from 0 to 1, for the predicted class


@dataclass(frozen=True, eq=False)
class ReportData:
    manifest: Manifest
    result: RunResult
    test: Predictions
    history: Sequence[HistoryRow]
    mistakes: Sequence[Mistake]
    augmented: Pixels  # [images, height, width, 3]
    config_yaml: str
    commands: Sequence[str]  # that reproduce the run

    @property
    def calibration_images(self) -> int:
        fit = self.result.fit
        return fit.scored_photos if fit else len(self.manifest.dataset.splits["valid"])

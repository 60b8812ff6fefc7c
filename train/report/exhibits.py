"""What a report shows that only a live session can give. A run leaves it in its folder."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from train.contract.runs import EXHIBITS_FILE
from train.host.storage import write_atomically

MISTAKES_SHOWN, AUGMENTED_SHOWN = 24, 16

type Pixels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Mistake:
    index: int  # into the test examples
    picture: Pixels  # [height, width, 3], as the network saw it
    activation_map: NDArray[np.float32]  # coarse, from 0 to 1, for the predicted class


@dataclass(frozen=True, eq=False)
class Exhibits:
    mistakes: Sequence[Mistake]
    augmented: Pixels = field(default_factory=lambda: np.empty(0, np.uint8))  # [images, height, width, 3]
    commands: Sequence[str] = ()  # that reproduce the run

    def write(self, folder: Path) -> None:
        np.savez(
            file := io.BytesIO(),
            indices=[each.index for each in self.mistakes],
            pictures=np.array([each.picture for each in self.mistakes]),
            maps=np.array([each.activation_map for each in self.mistakes]),
            augmented=self.augmented,
            commands=self.commands,
        )
        write_atomically(folder / EXHIBITS_FILE, file.getvalue())

    @classmethod
    def read(cls, folder: Path) -> Self:
        with np.load(folder / EXHIBITS_FILE) as stored:
            mistakes = map(
                Mistake, stored["indices"].tolist(), stored["pictures"], stored["maps"], strict=True
            )
            return cls(list(mistakes), stored["augmented"], stored["commands"].tolist())

"""What a report shows that only a live session can give. A run leaves it in its folder."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from train.contract.limits import Finding, FindingKind
from train.contract.runs import EXHIBITS_FILE
from train.host.storage import write_atomically

MISTAKES_SHOWN, AUGMENTED_SHOWN = 24, 16
_FINDINGS_SHOWN: dict[FindingKind, int] = {"label": 60, "duplicate": 18, "outlier": 18}
_SMALL = (176, 176)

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
    suspects: Mapping[int, Pixels] = field(default_factory=dict)  # by their places among the examples
    mending: str = ""  # the command that takes an audit file

    def write(self, folder: Path) -> None:
        np.savez(
            file := io.BytesIO(),
            indices=[each.index for each in self.mistakes],
            pictures=np.array([each.picture for each in self.mistakes]),
            maps=np.array([each.activation_map for each in self.mistakes]),
            augmented=self.augmented,
            commands=self.commands,
            places=list(self.suspects),
            suspects=np.array(list(self.suspects.values())),
            mending=self.mending,
        )
        write_atomically(folder / EXHIBITS_FILE, file.getvalue())

    @classmethod
    def read(cls, folder: Path) -> Self:
        with np.load(folder / EXHIBITS_FILE) as stored:
            mistakes = map(
                Mistake, stored["indices"].tolist(), stored["pictures"], stored["maps"], strict=True
            )
            suspects = dict(zip(stored["places"].tolist(), stored["suspects"], strict=True))
            commands, mending = stored["commands"].tolist(), str(stored["mending"])
            return cls(list(mistakes), stored["augmented"], commands, suspects, mending)


def shown(findings: Sequence[Finding]) -> dict[FindingKind, list[Finding]]:
    return {
        kind: [each for each in findings if each.kind == kind][:most]
        for kind, most in _FINDINGS_SHOWN.items()
    }


def pictured(findings: Sequence[Finding]) -> list[int]:
    """The places of the images that a report shows for them."""
    cards = [each for kind in shown(findings).values() for each in kind]
    return sorted({place for each in cards for place in (each.place, each.copy_of) if place is not None})


def small(pixels: Pixels) -> Pixels:
    image = Image.fromarray(pixels)
    image.thumbnail(_SMALL)
    return np.asarray(image)

"""What a run has learnt of its model's limits: how to tell an unknown image, and the audit's findings."""

import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self
from zipfile import BadZipFile

import msgspec
import numpy as np
from numpy.typing import NDArray

from train.contract.inference import DETECTOR_SCOPE
from train.contract.runs import LIMITS_FILE
from train.host.commands import UserError
from train.host.storage import write_atomically

type Array = NDArray[Any]
type FindingKind = Literal["label", "duplicate", "outlier"]


class Finding(msgspec.Struct, frozen=True):
    kind: FindingKind
    place: int  # among the data set's examples
    suspicion: float  # comparable within a kind
    suggested: list[int] | None = None  # the classes; None: leave the image out
    copy_of: int | None = None


@dataclass(frozen=True, eq=False)
class Detector:
    parts: dict[str, Array]  # the graph's variables, but for the threshold
    held_out: Array  # the strangeness of images of known classes that were not learnt from, ascending

    def threshold(self, keep_known: float) -> float | None:
        """A new image like the held-out ones stays under it with that chance. None: they are too few."""
        if len(self.held_out) < fewest_held_out(keep_known):
            return None
        return float(self.held_out[math.ceil(round((len(self.held_out) + 1) * keep_known, 6)) - 1])

    def keeping(self, keep_known: float) -> dict[str, Any] | None:
        """The value of each variable, by its name."""
        if (threshold := self.threshold(keep_known)) is None:
            return None
        values = {**self.parts, "threshold": threshold}
        return {f"{DETECTOR_SCOPE}/{name}": value for name, value in values.items()}


def fewest_held_out(keep_known: float) -> int:
    return math.ceil(round(keep_known / (1 - keep_known), 6))


@dataclass(frozen=True, eq=False)
class Limits:
    detector: Detector
    findings: list[Finding]  # most suspect first

    def write(self, folder: Path) -> None:
        findings = np.frombuffer(msgspec.json.encode(self.findings), np.uint8)
        arrays: dict[str, Any] = self.detector.parts | {
            "held_out": self.detector.held_out,
            "findings": findings,
        }
        np.savez(file := io.BytesIO(), **arrays)
        write_atomically(folder / LIMITS_FILE, file.getvalue())

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None for a run that is unfinished, or whose graph has format 1."""
        if not (path := folder / LIMITS_FILE).exists():
            return None
        try:
            with np.load(path) as stored:
                parts = dict(stored)
            findings = msgspec.json.decode(parts.pop("findings").tobytes(), type=list[Finding])
            return cls(Detector(parts, parts.pop("held_out")), findings)
        except BadZipFile, EOFError, KeyError, ValueError:
            raise UserError(f"{path} is damaged; delete it, and run train.run again") from None

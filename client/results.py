"""What the client hands back."""

from dataclasses import dataclass

DEFAULT_TOP_K = 5


@dataclass(frozen=True)
class Prediction:
    name: str
    score: float


@dataclass(frozen=True)
class Explanation:
    """The picture that the network saw, and where in it the evidence for the best class lay."""

    picture: bytes  # RGB, row by row
    picture_size: tuple[int, int]  # width, height
    activations: tuple[float, ...]  # from 0 to 1, row by row, on a coarse grid over the whole picture
    grid_size: tuple[int, int]


@dataclass(frozen=True)
class Result:
    """One file's predictions, best first, or else the reason that it has none."""

    path: str
    predictions: tuple[Prediction, ...] = ()
    error: str | None = None
    explanation: Explanation | None = None
    unknown: bool = False  # the image may be of none of the classes
    labels: tuple[str, ...] | None = None  # those that it is given, if an image may have several

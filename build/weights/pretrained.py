"""A set of weights, whose tensors are read when they are asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphs.weight_sets import Scaling, WeightSet
from train.host.commands import UserError

if TYPE_CHECKING:
    from numpy.typing import NDArray

type Array = NDArray[Any]
type Readers = dict[str, Callable[[], Array]]


@dataclass(frozen=True)
class Pretrained:
    # float32. `<layer>/weights` is HWIO, or [in, out] with `in` in height, width, channel order.
    tensors: Mapping[str, Array]
    scaling: Scaling
    origin: str  # for messages
    weight_set: WeightSet | None = None  # None for a run folder
    file: Path | None = None
    unnamed: Sequence[str] = ()  # the file's other tensors


class LazyTensors(Mapping[str, Array]):
    """Reads a tensor at each look-up and keeps none: three quarters of VGG16 is a layer that few use."""

    def __init__(self, readers: Readers, origin: str) -> None:
        self._readers = readers
        self._origin = origin

    def __getitem__(self, name: str) -> Array:
        import numpy as np

        read = self._readers[name]
        try:
            stored = read()
            if stored.dtype.kind in "iub":
                raise ValueError(f"it holds {stored.dtype}; quantised weights cannot be trained")
            tensor = np.ascontiguousarray(stored, np.float32)
        except Exception as error:  # each format's library has its own kinds
            raise UserError(f"{self._origin}: cannot read {name}: {error}") from None
        if not np.isfinite(tensor).all():
            raise UserError(f"{self._origin}: {name} holds values that are not finite")
        return tensor

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

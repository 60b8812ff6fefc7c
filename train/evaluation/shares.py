"""A count out of a total, with its uncertainty."""

import math
from dataclasses import dataclass
from statistics import NormalDist

_Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Share:
    """`count` out of `total`. It is false when `total` is 0, and then has no value."""

    count: int
    total: int

    def __bool__(self) -> bool:
        return self.total > 0

    @property
    def value(self) -> float:
        return self.count / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest on few images and at 0% or 100%."""
        weight = self.total + _Z_95**2
        centre = (self.count + _Z_95**2 / 2) / weight
        radius = _Z_95 * math.sqrt(self.count * (1 - self.value) + _Z_95**2 / 4) / weight
        return max(centre - radius, 0.0), min(centre + radius, 1.0)

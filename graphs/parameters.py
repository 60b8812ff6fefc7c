"""The one set of parameters that all towers share."""

import math
import zlib
from dataclasses import dataclass
from typing import Any, Literal

from graphs.lazy import Tensor, Variable, tf

# A statistic, such as a batch norm's mean, is loaded and saved but never learns.
type Kind = Literal["kernel", "bias", "scale", "embedding", "statistic"]
type Role = Literal["frozen", "pretrained", "new"]
type Start = Literal["pretrained", "random", "zero"]

_EMBEDDING_DEVIATION = 0.02


@dataclass(frozen=True, eq=False)
class Parameter:
    layer: str
    path: str  # `<layer>/<part>`: the variable's name, and the key of its pretrained value
    kind: Kind
    role: Role
    variable: Variable

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.variable.shape)

    @property
    def learns(self) -> bool:
        return self.variable.trainable


class Parameters:
    """Creates a parameter for the first tower that asks, and hands the same one to the rest.

    The cut lies before the first layer whose name starts with `frozen_before`. Loaded layers up to there
    are frozen.
    """

    def __init__(
        self, *, seed: int = 0, pretrained: bool = False, frozen_before: str | None = None, device: str = ""
    ) -> None:
        self.by_path: dict[str, Parameter] = {}
        self._seed = seed
        self._pretrained = pretrained
        self._cut_ahead = frozen_before
        self._device = device
        self._values: dict[tuple[str, Any], Tensor] = {}

    def declare(self, path: str, shape: list[int], kind: Kind, start: Start, fill: float = 0.0) -> Parameter:
        """Unless it is loaded, a kernel or an embedding starts at random, and any other kind at `fill`."""
        if path not in self.by_path:
            layer, _, part = path.rpartition("/")
            role = self._role(layer, start)
            scope = tf.variable_scope(layer, use_resource=True, auxiliary_name_scope=False)
            with tf.name_scope(None), tf.device(self._device), scope:
                variable = tf.get_variable(
                    part,
                    shape,
                    initializer=self._initializer(layer if kind == "kernel" else path, kind, start, fill),
                    trainable=role != "frozen" and kind != "statistic",
                )
            self.by_path[path] = Parameter(layer, path, kind, role, variable)
        return self.by_path[path]

    def value(self, parameter: Parameter, dtype: Any) -> Tensor:
        """`parameter` as `dtype`, read and cast once a step however many towers use it."""
        key = parameter.path, dtype
        if key not in self._values:
            with tf.name_scope(f"{parameter.path}/"), tf.device(self._device):
                self._values[key] = tf.cast(parameter.variable.read_value(), dtype)
        return self._values[key]

    def gradients(self, loss: Tensor) -> dict[str, Tensor]:
        """By path, for each parameter that learns and that `loss` depends on."""
        learning = [each for each in self.having("pretrained", "new") if each.learns]
        shared = [(path, read) for (path, _), read in self._values.items() if self.by_path[path].learns]
        # A layer of the user's own may read a variable directly.
        sources = [*shared, *((each.path, each.variable) for each in learning)]
        # Up to the shared reads and no further: all of a tower's backward pass stays on its own device.
        found = tf.gradients(loss, [each for _, each in sources], stop_gradients=[each for _, each in shared])
        parts: dict[str, list[Tensor]] = {each.path: [] for each in learning}
        for (path, _), gradient in zip(sources, found, strict=True):
            if gradient is not None:
                parts[path].append(tf.convert_to_tensor(gradient))
        return {path: _total(gradients) for path, gradients in parts.items() if gradients}

    def having(self, *roles: Role) -> list[Parameter]:
        return [parameter for parameter in self.by_path.values() if parameter.role in roles]

    def variables(self) -> list[Variable]:
        return [parameter.variable for parameter in self.by_path.values()]

    def _role(self, layer: str, start: Start) -> Role:
        if self._cut_ahead and layer.startswith(self._cut_ahead):
            self._cut_ahead = None
        if start != "pretrained" or not self._pretrained:
            return "new"
        return "frozen" if self._cut_ahead else "pretrained"

    def _initializer(self, stream: str, kind: Kind, start: Start, fill: float) -> Any:
        def initializer(shape: Any, dtype: Any, partition_info: Any = None) -> Tensor:
            if start == "zero" or kind not in ("kernel", "embedding"):
                return tf.fill(shape, float(fill))
            seed = tf.constant([self._seed, zlib.crc32(stream.encode())], tf.int64)
            deviation = he_deviation(shape) if kind == "kernel" else _EMBEDDING_DEVIATION
            return tf.random.stateless_normal(shape, seed, stddev=deviation)

        return initializer


def he_deviation(kernel_shape: Any) -> float:
    """The spread of a kernel's values under which a ReLU layer keeps the size of its input."""
    return math.sqrt(2 / math.prod(kernel_shape[:-1]))


def _total(gradients: list[Tensor]) -> Tensor:
    if len(gradients) == 1:
        return gradients[0]
    return tf.add_n([tf.cast(gradient, tf.float32) for gradient in gradients])

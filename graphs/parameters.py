"""The one set of variables that all towers share."""

import math
import zlib
from dataclasses import dataclass
from typing import Any, Literal

from graphs.lazy import Tensor, Variable, tf

Role = Literal["frozen", "pretrained", "new"]
Start = Literal["pretrained", "random", "zero"]


@dataclass(frozen=True)
class LayerVariables:
    weights: Variable
    biases: Variable
    role: Role


class Parameters:
    """Creates a layer's variables for the first tower that asks, and hands the same ones to the rest."""

    def __init__(
        self, *, seed: int = 0, pretrained: bool = False, frozen_before: str | None = None, device: str = ""
    ) -> None:
        self.layers: dict[str, LayerVariables] = {}
        self._seed = seed
        self._pretrained = pretrained
        self._thaws_at = frozen_before
        self._device = device
        self._values: dict[tuple[str, Any], Tensor] = {}

    def declare(self, layer: str, shape: list[int], start: Start) -> LayerVariables:
        """The variables `<layer>/weights`, of `shape`, and `<layer>/biases`."""
        if layer not in self.layers:
            role = self._role(layer, start)
            scope = tf.variable_scope(layer, use_resource=True, auxiliary_name_scope=False)
            with tf.name_scope(None), tf.device(self._device), scope:
                first = tf.zeros_initializer() if start == "zero" else self._he_normal(layer)
                weights = tf.get_variable("weights", shape, initializer=first, trainable=role != "frozen")
                biases = tf.get_variable(
                    "biases", shape[-1:], initializer=tf.zeros_initializer(), trainable=role != "frozen"
                )
            self.layers[layer] = LayerVariables(weights, biases, role)
        return self.layers[layer]

    def value(self, variable: Variable, dtype: Any) -> Tensor:
        """`variable` as `dtype`, read and cast once a step however many towers use it."""
        key = variable.op.name, dtype
        if key not in self._values:
            with tf.name_scope(f"{variable.op.name}/"), tf.device(self._device):
                self._values[key] = tf.cast(variable.read_value(), dtype)
        return self._values[key]

    def learning_values(self) -> dict[str, Tensor]:
        """For each variable that learns, by name, the tensor that the training pass reads."""
        first_reads = {name: value for (name, _), value in reversed(self._values.items())}
        names = (variable.op.name for variable in self.variables("pretrained", "new"))
        return {name: first_reads[name] for name in names}

    def variables(self, *roles: Role) -> list[Variable]:
        layers = (layer for layer in self.layers.values() if layer.role in roles)
        return [variable for layer in layers for variable in (layer.weights, layer.biases)]

    def _role(self, layer: str, start: Start) -> Role:
        if self._thaws_at and layer.startswith(self._thaws_at):
            self._thaws_at = None
        if start != "pretrained" or not self._pretrained:
            return "new"
        return "frozen" if self._thaws_at else "pretrained"

    def _he_normal(self, layer: str) -> Any:
        def initializer(shape: Any, dtype: Any, partition_info: Any = None) -> Tensor:
            seed = tf.constant([self._seed, zlib.crc32(layer.encode())], tf.int64)
            return tf.random.stateless_normal(shape, seed, stddev=math.sqrt(2 / math.prod(shape[:-1])))

        return initializer

"""Accounts for a network's layers: their sizes, their roles, and the pretrained values that they take."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from build.weights import Pretrained
from graphs.lazy import Variable
from graphs.training.towers import Tower
from train.contract.commands import UserError, suggestion
from train.contract.manifest import LayerSummary

_NAMED_IN_FULL = 4


def summarize_layers(tower: Tower) -> list[LayerSummary]:
    summaries = []
    for name, layer in tower.net.layers.items():
        variables = tower.net.parameters.layers.get(name)
        if variables is None:
            summaries.append(LayerSummary(name, layer.kind, layer.shape, 0, 0, None))
            continue
        weights = math.prod(variables.weights.shape)
        flops = 2 * weights * math.prod(layer.shape[:-1])
        unused = variables.role != "frozen" and variables.weights.op.name not in tower.gradients
        role: Any = "unused" if unused else variables.role
        summaries.append(LayerSummary(name, layer.kind, layer.shape, weights + layer.shape[-1], flops, role))
    return summaries


def check_frozen_before(prefix: str | None, layers: Sequence[LayerSummary]) -> None:
    names = [layer.name for layer in layers if layer.role]
    if prefix and not any(name.startswith(prefix) for name in names):
        advice = suggestion(prefix, names)
        raise UserError(f"MODEL.frozen_before: no layer with weights starts with {prefix}; {advice}")


def pretrained_values(variables: Sequence[Variable], pretrained: Pretrained) -> dict[str, Any]:
    """The value of each of `variables`, by name."""
    shapes = {variable.op.name: tuple(variable.shape) for variable in variables}
    if missing := [name for name in shapes if name not in pretrained.tensors]:
        raise UserError(f"{pretrained.origin} lacks {_some(missing)}; are these weights for another network?")
    values = {name: pretrained.tensors[name] for name in shapes}
    for name, value in values.items():
        if value.shape != shapes[name]:
            raise UserError(
                f"{pretrained.origin}: {name} has shape {value.shape}, but the network needs {shapes[name]}"
            )
    return values


def describe_layers(layers: Sequence[LayerSummary], pretrained: Pretrained | None) -> list[str]:
    def named(*roles: str) -> list[str]:
        return [layer.name for layer in layers if layer.role in roles]

    groups = {"New": named("new"), "Frozen": named("frozen"), "Not reached by the loss": named("unused")}
    if pretrained:
        offered = (layer for layer, _ in groupby(sorted(name.split("/")[0] for name in pretrained.tensors)))
        loaded = named("frozen", "pretrained", "unused")
        left = [layer for layer in offered if layer not in loaded]
        groups = {f"Loaded from {pretrained.origin}": loaded, "Not loaded": left, **groups}
    return [f"{title}: {_some(names)}" for title, names in groups.items() if names]


def _some(names: Sequence[str]) -> str:
    if len(names) <= _NAMED_IN_FULL:
        return ", ".join(names)
    return f"{names[0]}, {names[1]} ... {names[-1]} ({len(names)} in all)"

"""Accounts for a network's layers: their sizes, their roles, and the pretrained values that they take."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from build.weights import Pretrained
from graphs.network import Network
from graphs.parameters import Parameter
from train.contract.manifest import LayerSummary
from train.host.commands import UserError, suggestion

_NAMED_IN_FULL = 4


def summarize_layers(net: Network, reached: Collection[str]) -> list[LayerSummary]:
    """`reached` holds the paths of the parameters that the loss changes."""
    by_layer = defaultdict(list)
    for parameter in net.parameters.by_path.values():
        by_layer[parameter.layer].append(parameter)
    summaries = []
    for name, layer in net.layers.items():
        own = by_layer[name]
        size = sum(math.prod(each.shape) for each in own)
        kernels = sum(math.prod(each.shape) for each in own if each.kind == "kernel")
        role: Any = own[0].role if own else None
        if role in ("pretrained", "new") and not any(each.path in reached for each in own):
            role = "unused"
        flops = 2 * kernels * math.prod(layer.shape[:-1])
        summaries.append(LayerSummary(name, layer.kind, layer.shape, size, flops, role))
    return summaries


def check_frozen_before(prefix: str | None, layers: Sequence[LayerSummary]) -> None:
    names = [layer.name for layer in layers if layer.role]
    if prefix and not any(name.startswith(prefix) for name in names):
        advice = suggestion(prefix, names)
        raise UserError(f"MODEL.frozen_before: no layer with weights starts with {prefix}; {advice}")


def pretrained_values(parameters: Sequence[Parameter], pretrained: Pretrained) -> dict[str, Any]:
    """The value of each of `parameters`, by path."""
    shapes = {parameter.path: parameter.shape for parameter in parameters}
    if missing := [name for name in shapes if name not in pretrained.tensors]:
        raise UserError(
            f"{pretrained.origin} lacks {_some(missing)}; if these weights are for another network, name it"
        )
    values = {name: pretrained.tensors[name] for name in shapes}
    for name, value in values.items():
        if value.shape != shapes[name]:
            raise UserError(
                f"{pretrained.origin}: {name} has shape {value.shape}, but the network needs {shapes[name]}"
            )
    return values


def check_nothing_is_left(layers: Sequence[LayerSummary], pretrained: Pretrained, spare: str) -> None:
    """A deeper network's weights hold all of a shallower one's names, and would load in silence."""
    if left := [name for name in _left_over(layers, pretrained) if not re.fullmatch(spare, name)]:
        raise UserError(f"{pretrained.origin} is for a larger network: it also has {_some(left)}")


def describe_layers(layers: Sequence[LayerSummary], pretrained: Pretrained | None) -> list[str]:
    def named(*roles: str) -> list[str]:
        return [layer.name for layer in layers if layer.role in roles]

    groups = {"New": named("new"), "Frozen": named("frozen"), "Not reached by the loss": named("unused")}
    if pretrained:
        loaded = named("frozen", "pretrained", "unused")
        text = pretrained.weight_set and pretrained.weight_set.text
        left = [
            name for name in _left_over(layers, pretrained) if not (text and name.startswith(text.prefix))
        ]
        left += pretrained.unnamed
        groups = {f"Loaded from {pretrained.origin}": loaded, "Not loaded": left, **groups}
    return [f"{title}: {_some(names)}" for title, names in groups.items() if names]


def _left_over(layers: Sequence[LayerSummary], pretrained: Pretrained) -> list[str]:
    loaded = {layer.name for layer in layers if layer.role not in (None, "new")}
    return sorted({path.partition("/")[0] for path in pretrained.tensors} - loaded)


def _some(names: Sequence[str]) -> str:
    if len(names) <= _NAMED_IN_FULL:
        return ", ".join(names)
    return f"{names[0]}, {names[1]} ... {names[-1]} ({len(names)} in all)"

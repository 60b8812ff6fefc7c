"""Finds the weight set that a file belongs to, and gives its tensors this project's names and axis order."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

from build.weights.formats import read_file
from build.weights.pretrained import Array, LazyTensors, Pretrained, Readers
from graphs.backbones.googlenet import BVLC_PIXELS
from graphs.registry import BACKBONES
from graphs.weight_sets import OWN_NAMES, Convert, WeightSet, weight_sets
from train.host.commands import UserError

_ADVICE = "for other weights, name the tensors <layer>/weights and <layer>/biases"


def translate(file: Path, origin: str, backbone: object) -> Pretrained:
    stored = read_file(file)
    weight_set = _recognise(stored, origin, backbone)
    readers: Readers = {}
    unnamed = []
    for name in stored:
        matches = [
            (rule, found) for rule in weight_set.renames if (found := re.fullmatch(rule.pattern, name))
        ]
        if not matches and re.fullmatch(weight_set.marker, name):
            raise UserError(f"{origin} is not {weight_set.network}: it has {name}; {_ADVICE}")
        if not matches:
            unnamed.append(name)
        for rule, found in matches:
            if rule.path:
                # Caffe's layer names hold slashes.
                layer, _, part = found.expand(rule.path).rpartition("/")
                convert = partial(
                    _converted, stored, [name, *map(found.expand, rule.companions)], rule.convert
                )
                readers.setdefault(f"{layer.replace('/', '_')}/{part}", convert)
    return Pretrained(LazyTensors(readers, origin), weight_set.scaling, origin, weight_set, file, unnamed)


def _recognise(names: Collection[str], origin: str, backbone: object) -> WeightSet:
    """The backbone's own sets come first. A network of the user's may borrow any other's layers."""
    own = weight_sets(backbone)
    others = [each for kind in BACKBONES.components.values() for each in weight_sets(kind)]
    scaling = own[0].scaling if own else BVLC_PIXELS
    homemade = WeightSet(network="the network", marker=".+/weights", renames=OWN_NAMES, scaling=scaling)
    for candidate in (*own, *others, homemade):
        if any(re.fullmatch(candidate.marker, name) for name in names):
            return candidate
    found = ", ".join(list(names)[:3]) or "no tensors"
    raise UserError(f"{origin} is of no known network: it has {found}; {_ADVICE}")


def _converted(stored: Readers, names: list[str], convert: Convert) -> Array:
    return convert(*(stored[name]() for name in names))

"""Applies `train.run -o` to the configuration that a graph was compiled with."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints

from msgspec import Meta

from train.contract.artifact import Artifact
from train.contract.commands import UserError, suggestion
from train.contract.settings import RATE_KEYS, RunSettings, assign, checked, parse_override


@dataclass(frozen=True)
class RunConfig:
    settings: RunSettings
    learning_rates: dict[str, float]  # by their keys in the OPTIMIZER section
    resolved: dict[str, Any]

    @property
    def batch_size(self) -> int:
        return self.resolved["DATASET"]["batch_size"]

    @property
    def seed(self) -> int:
        return self.resolved["seed"]

    @property
    def model_name(self) -> str:
        return self.resolved["model_name"]


def run_config(artifact: Artifact, overrides: Sequence[str]) -> RunConfig:
    top_level = get_type_hints(RunSettings, include_extras=True)
    kinds = top_level | {f"OPTIMIZER.{key}": Annotated[float, Meta(ge=0, le=1e30)] for key in RATE_KEYS}
    resolved = copy.deepcopy(artifact.manifest.config)
    for override in overrides:
        key, value = parse_override(override)
        if key in kinds:
            assign(resolved, key, checked(value, kinds[key], key))
        elif key in (known := list(_keys(resolved))):
            rebuild = artifact.build_command("-o", override)
            raise UserError(f"{key} is compiled into the graph; to change it, run: {rebuild}")
        else:
            raise UserError(f"{key} is not a setting; {suggestion(key, known)}")
    settings = RunSettings(**{key: resolved[key] for key in top_level if key in resolved})
    return RunConfig(settings, {key: resolved["OPTIMIZER"][key] for key in RATE_KEYS}, resolved)


def _keys(section: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(section, dict | list):
        for key, value in section.items() if isinstance(section, dict) else enumerate(section):
            yield f"{prefix}{key}"
            yield from _keys(value, f"{prefix}{key}.")

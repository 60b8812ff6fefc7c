"""Applies `train.run -o` to the configuration that a graph was compiled with."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, cast, get_type_hints

import yaml
from msgspec import Meta

from train.contract.artifact import Artifact
from train.contract.settings import (
    RATE_KEYS,
    RUN_SETTINGS,
    FrozenSettings,
    LearningSettings,
    RunSettings,
    assign,
    checked,
    parse_override,
    without_effect,
)
from train.host.commands import UserError, suggestion


@dataclass(frozen=True)
class RunConfig:
    settings: RunSettings
    learning_rates: dict[str, float]  # by their keys in the OPTIMIZER section
    resolved: dict[str, Any]

    @property
    def learning(self) -> LearningSettings:
        """For code that runs only a trunk that learns."""
        return cast(LearningSettings, self.settings)

    @property
    def frozen(self) -> FrozenSettings:
        """For code that runs only a frozen trunk."""
        return cast(FrozenSettings, self.settings)

    @property
    def cache_megabytes(self) -> int:
        """A frozen trunk sees no picture twice."""
        return self.settings.cache_megabytes if isinstance(self.settings, LearningSettings) else 0

    @property
    def store_megabytes(self) -> int:
        return self.settings.store_megabytes if isinstance(self.settings, FrozenSettings) else 0

    def as_yaml(self) -> str:
        return yaml.safe_dump(self.resolved, sort_keys=False, allow_unicode=True)


def run_config(artifact: Artifact, overrides: Sequence[str]) -> RunConfig:
    trunk, resolved = artifact.manifest.trunk, copy.deepcopy(artifact.manifest.config)
    top_level = get_type_hints(RUN_SETTINGS[trunk], include_extras=True)
    rates = RATE_KEYS if trunk == "learning" else ()
    kinds = top_level | {f"OPTIMIZER.{key}": Annotated[float, Meta(ge=0, le=1e30)] for key in rates}
    of_any_trunk = {
        "OPTIMIZER",
        "FIT",
        *(key for kind in RUN_SETTINGS.values() for key in get_type_hints(kind)),
    }
    for override in overrides:
        key, value = parse_override(override)
        if key in kinds:
            assign(resolved, key, checked(value, kinds[key], key))
        elif key in (known := list(_keys(resolved))):
            rebuild = artifact.build_command("-o", override)
            raise UserError(f"{key} is compiled into the graph; to change it, run: {rebuild}")
        elif (section := key.partition(".")[0]) in of_any_trunk and section not in resolved:
            raise without_effect(key, trunk)
        else:
            raise UserError(f"{key} is not a setting; {suggestion(key, known)}")
    settings = RUN_SETTINGS[trunk](**{key: resolved[key] for key in top_level if key in resolved})
    return RunConfig(settings, {key: resolved["OPTIMIZER"][key] for key in rates}, resolved)


def _keys(section: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(section, dict | list):
        for key, value in section.items() if isinstance(section, dict) else enumerate(section):
            yield f"{prefix}{key}"
            yield from _keys(value, f"{prefix}{key}.")

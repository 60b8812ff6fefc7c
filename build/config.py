"""Assembles a configuration: the default recipe, the chosen one, the user's file, then each `-o`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from build.components import build, build_component, find, setting_names
from build.datasets import Layout
from build.plugins import load_plugins
from build.schema import DatasetSection, Schema
from graphs.registry import BACKBONES, DATASETS
from train.contract.commands import UserError, suggestion
from train.contract.settings import assign, checked, merge

RECIPES = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.yaml"))}
_BY_BACKBONE = "BY_BACKBONE"  # a recipe's changes for particular networks


@dataclass(frozen=True)
class Config:
    settings: Schema
    data: DatasetSection
    layout: Layout
    resolved: dict[str, Any]


def load_config(
    network: str | None, recipe: str | None, file: Path | None, overrides: Sequence[tuple[str, Any]]
) -> Config:
    if recipe is not None and recipe not in RECIPES:
        raise UserError(f"--recipe: no recipe is named {recipe}; {suggestion(recipe, RECIPES)}")
    own = _read_yaml(file) if file else {}

    def assembled(recipe: str, backbone: str | None) -> dict[str, Any]:
        config: dict[str, Any] = {"model_name": str(backbone).lower()}
        for name in dict.fromkeys(["default", recipe]):
            settings = _read_yaml(RECIPES[name])
            particular = settings.pop(_BY_BACKBONE, {}).get(backbone, {})
            merge(config, settings)
            merge(config, particular)
        merge(config, own)
        for key, value in [*([("MODEL.backbone.name", network)] if network else []), *overrides]:
            assign(config, key, value)
        return config

    # The recipe depends on the network and the data, which any layer may name; so a draft comes first.
    draft = assembled(recipe or "default", None)
    load_plugins(checked(draft.get("plugins", []), list[str], "plugins"), file.parent if file else Path())
    named = _lookup(draft, "MODEL", "backbone", "name") or _lookup(draft, "MODEL", "backbone")
    backbone = find(BACKBONES, named, "the network").__name__
    config = assembled(recipe or ("default" if _lookup(draft, "DATASET", "root") else "sample"), backbone)

    settings = build(Schema, config, others=["DATASET"])
    layout = build_component(DATASETS, config["DATASET"], "DATASET", setting_names(DatasetSection))
    data = build(DatasetSection, config["DATASET"], "DATASET", ["name", *setting_names(type(layout))])
    return Config(settings, data, layout, config)


def _lookup(section: Any, *keys: str) -> Any:
    for key in keys:
        section = section.get(key) if isinstance(section, dict) else None
    return section


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would keep the last in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(path.read_bytes(), _StrictLoader) or {}
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if not isinstance(settings, dict):
        raise UserError(f"{path} must hold settings, as in `epochs: 8`")
    return settings

"""Assembles a configuration: the default recipe, the chosen one, the user's file, then each `-o`."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from build.config.components import build, build_component, find, setting_keys, setting_names
from build.config.plugins import load_plugin
from build.config.schema import SCHEMAS, DatasetSection, Schema
from build.datasets import Layout
from graphs.backbones import GoogLeNet, SigLIP2
from graphs.registry import BACKBONES, DATASETS
from graphs.weight_sets import weight_sets
from train.contract.settings import TrunkKind, assign, checked, merge, without_effect
from train.host.commands import UserError, suggestion

RECIPES = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.yaml"))}
_FROZEN = "FROZEN"  # the section of a recipe that holds for a frozen trunk, in place of all the others
_STUDENT = "STUDENT"  # and the one that is laid over them for a trunk that learns from a teacher
# The settings that decide which defaults apply. No recipe has them.
_CHOICE = re.compile(r"MODEL|DATASET(\.(root|lessons))?|(plugins|MODEL\.(backbone|pretrained|trunk))(\..*)?")

type Overrides = Sequence[tuple[str, Any]]


@dataclass(frozen=True)
class Config:
    settings: Schema
    data: DatasetSection
    layout: Layout
    resolved: dict[str, Any]
    is_chosen: bool = field(compare=False)  # the user has asked for this network, or for speed

    @property
    def weights_source(self) -> str | None:
        model = self.settings.MODEL
        return _weights_source(model.pretrained, model.backbone, self.data.root)


def load_config(network: str | None, recipe: str | None, file: Path | None, overrides: Overrides) -> Config:
    """Reads the user's file, and imports its plug-ins."""
    if recipe is not None and recipe not in RECIPES:
        raise UserError(f"--recipe: no recipe is named {recipe}; {suggestion(recipe, RECIPES)}")
    own = _read_yaml(file) if file else {}
    overrides = [*([("MODEL.backbone.name", network)] if network else []), *overrides]
    choices = _laid_over([own], [each for each in overrides if _CHOICE.fullmatch(each[0])])
    names = checked(choices.get("plugins", []), list[str], "plugins")
    plugins = [load_plugin(name, file.parent if file else Path()) for name in names]
    defaults, trunk = _defaults(choices, recipe)
    is_chosen = recipe == "fast" or any(
        _lookup(choices, "MODEL", key) for key in ("backbone", "pretrained", "trunk")
    )
    return _resolve(_laid_over([*defaults, own], overrides) | {"plugins": plugins}, trunk, is_chosen)


def _laid_over(layers: Sequence[dict[str, Any]], overrides: Overrides) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for layer in copy.deepcopy(layers):
        merge(config, layer)
    for key, value in copy.deepcopy(overrides):
        assign(config, key, value)
    return config


def _defaults(choices: dict[str, Any], recipe: str | None) -> tuple[list[dict[str, Any]], TrunkKind]:
    """The layers that lie under the user's own."""
    backbone, trunk = _network(choices, recipe or "default")
    recipe = recipe or ("default" if trunk == "frozen" or _lookup(choices, "DATASET", "root") else "sample")
    chosen = {
        "model_name": backbone.__name__.lower(),
        "MODEL": {"backbone": {"name": backbone.__name__}, "trunk": trunk},
    }
    is_taught = bool(_lookup(choices, "DATASET", "lessons"))
    return [chosen, *_recipe_layers(recipe, trunk, backbone, is_taught)], trunk


def _resolve(config: dict[str, Any], trunk: TrunkKind, is_chosen: bool) -> Config:
    own_keys = setting_keys(SCHEMAS[trunk])
    for key in (key for schema in SCHEMAS.values() for key in setting_keys(schema) if key not in own_keys):
        *sections, name = key.split(".")
        if isinstance(section := _lookup(config, *sections), dict) and name in section:
            raise without_effect(key, trunk)
    settings: Schema = build(SCHEMAS[trunk], config, others=["DATASET"])
    layout = build_component(DATASETS, config["DATASET"], "DATASET", setting_names(DatasetSection))
    data = build(DatasetSection, config["DATASET"], "DATASET", ["name", *setting_names(type(layout))])
    return Config(settings, data, layout, config, is_chosen)


def _network(choices: dict[str, Any], recipe: str) -> tuple[type, TrunkKind]:
    """The backbone and its kind of trunk: those that `choices` names, or else the defaults for its case."""
    model = _lookup(choices, "MODEL") if isinstance(choices.get("MODEL"), dict) else {}
    pretrained, root = model.get("pretrained", "default"), _lookup(choices, "DATASET", "root")
    can_freeze = _FROZEN in _read_yaml(RECIPES[recipe])
    named = model.get("backbone", {})
    if isinstance(named, dict):
        default = SigLIP2 if root and pretrained == "default" and can_freeze else GoogLeNet
        named = named.get("name", default.__name__)
    backbone = find(BACKBONES, named, "the network")

    has_weights = _weights_source(pretrained, backbone, root) is not None
    published = weight_sets(backbone)
    usual = published[0].trunk if published and has_weights and can_freeze else "learning"
    trunk = checked(model.get("trunk", usual), TrunkKind, "MODEL.trunk")
    if trunk == "frozen" and not can_freeze:
        raise without_effect(f"--recipe {recipe}", trunk)
    if trunk == "frozen" and not has_weights:
        raise UserError(
            "MODEL.trunk: a frozen trunk needs weights; give --data, or a source for --pretrained"
        )
    return backbone, trunk


def _weights_source(pretrained: str | None, backbone: object, data_root: str | None) -> str | None:
    if pretrained == "default":
        return getattr(backbone, "default_weights", None) if data_root else None
    return None if pretrained == "none" else pretrained


def _recipe_layers(recipe: str, trunk: TrunkKind, backbone: type, is_taught: bool) -> list[dict[str, Any]]:
    """The default recipe and then `recipe`, each followed by what the backbone's weights ask of it."""
    layers = []
    for name in dict.fromkeys(["default", recipe]):
        learning = _read_yaml(RECIPES[name])
        frozen, student = learning.pop(_FROZEN, None), learning.pop(_STUDENT, {})
        layers += [frozen] if trunk == "frozen" else [learning, student if is_taught else {}]
        for published in weight_sets(backbone)[:1]:
            if name == "default":
                layers.append({"PIPELINE": {"size": published.size}})
            if trunk == "learning":
                layers.append(dict(published.recipes.get(name, {})))
    return layers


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

"""The syntax of `-o KEY=VALUE`, and the settings that apply when a graph runs."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
import yaml
from msgspec import Meta

from train.host.commands import UserError

# The components that a section named before `name` changed; the settings that only they take lapse.
REPLACED = "_replaced"

RATE_KEYS = ("learning_rate", "new_learning_rate")  # in the OPTIMIZER section


type TrunkKind = Literal["learning", "frozen"]


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Top-level settings that `train.run -o` may change."""

    log_interval: Annotated[int, Meta(ge=1)] = 10
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    int8: bool | None = None  # None: where it pays
    xla: bool | None = None  # None: on GPUs only
    reader_threads: Annotated[int, Meta(ge=0, le=256)] = 0  # 0: one for each core
    reuse_memory: bool = True
    join_seconds: Annotated[float, Meta(gt=0)] = 300.0
    closed_network: bool = False  # no stranger can reach a worker, so its port needs no filter
    peer_seconds: Annotated[float, Meta(gt=0)] = 30.0


@dataclass(frozen=True, kw_only=True)
class LearningSettings(RunSettings):
    """With a trunk that learns, `train.run -o` may also change these, and the learning rates."""

    epochs: Annotated[int, Meta(ge=1)]
    resume_epoch: Annotated[int, Meta(ge=0)] = 0
    val_interval: Annotated[int, Meta(ge=1)] = 1
    save_seconds: Annotated[float, Meta(ge=0)] = 300.0
    keep_checkpoints: Annotated[int, Meta(ge=1)] = 3
    cache_megabytes: Annotated[int, Meta(ge=0)] = 1200


@dataclass(frozen=True, kw_only=True)
class FrozenSettings(RunSettings):
    save_seconds: Annotated[float, Meta(ge=0)] = 5.0
    store_megabytes: Annotated[int, Meta(ge=0)] = 4096


RUN_SETTINGS: dict[TrunkKind, type[RunSettings]] = {"learning": LearningSettings, "frozen": FrozenSettings}


def without_effect(setting: str, trunk: TrunkKind) -> UserError:
    """The refusal of a setting that only the other kind of trunk uses."""
    if trunk == "learning":
        return UserError(
            f"{setting} has no effect on a trunk that learns; "
            "leave it out, or build with -o MODEL.trunk=frozen"
        )
    return UserError(
        f"{setting} has no effect on a frozen trunk, which sees each photo once, under a head that is fitted "
        "to convergence.\nLeave it out; or build with -o MODEL.trunk=learning to train the trunk too; "
        "or name a network that learns by default, such as resnet18 or googlenet"
    )


def parse_override(text: str) -> tuple[str, Any]:
    """Split `KEY=VALUE`. The value is YAML data, never code."""
    key, equals, value = text.partition("=")
    if not equals or not key:
        raise UserError(f"-o {text}: expected KEY=VALUE, as in -o epochs=8")
    try:
        return key.strip(), None if value == "None" else yaml.safe_load(value)
    except yaml.YAMLError:
        return key.strip(), value


def assign(config: dict[str, Any], key: str, value: Any) -> None:
    """Set the dotted `key`. Within a list, a segment is an index."""
    segments = key.split(".")
    section: Any = config
    for depth, segment in enumerate(segments):
        place = ".".join(segments[:depth])
        index: str | int = segment
        if isinstance(section, list):
            if not segment.removeprefix("-").isdecimal() or not -len(section) <= int(segment) < len(section):
                raise UserError(f"{key}: {place} is a list of {len(section)}, counted from 0")
            index = int(segment)
        elif not isinstance(section, dict):
            raise UserError(f"{key} is not a setting: {place} is a single value")
        if depth == len(segments) - 1:
            merge(section, {index: value})
        else:
            if isinstance(section, dict) and section.get(index) is None:
                section[index] = {}
            section = section[index]


def merge(section: Any, changes: dict[Any, Any]) -> None:
    """Lay `changes` over `section`: mappings key by key, anything else as a whole."""
    for key, value in changes.items():
        current = section.get(key) if isinstance(section, dict) else None
        if isinstance(value, dict) and isinstance(current, dict):
            merge(current, value)
            continue
        if isinstance(current, dict) and value is None and key.isupper():
            continue  # a section whose settings are all commented out
        if key == "name" and current not in (None, value):
            section.setdefault(REPLACED, []).append(current)
        section[key] = value


def checked(value: Any, kind: Any, place: str) -> Any:
    """`value` as the type `kind`. YAML leaves 1e-3 as text, so text may stand for a number."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(
            f"{place} cannot be {value!r}: {_rule(kind) or str(error).replace('`', '')}"
        ) from None


def _rule(kind: Any) -> str | None:
    """What `kind` allows, where that is clearer than msgspec's message."""
    if get_origin(kind) is Literal:
        return f"the choices are {', '.join(get_args(kind))}"
    return next((mark.description for mark in get_args(kind) if isinstance(mark, Meta)), None)

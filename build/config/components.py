"""The one builder: turns a section of the configuration into the dataclass that it describes.

Building fills the section in with every default, so that it becomes the resolved configuration.
"""

import dataclasses
from collections.abc import Collection
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from graphs.registry import Registry
from train.contract.settings import REPLACED, checked
from train.host.commands import UserError, suggestion


def build[Built](kind: type[Built], section: Any, place: str = "", others: Collection[str] = ()) -> Built:
    """An instance of the dataclass `kind`. `others` are keys of `section` that someone else reads."""
    _require_mapping(section, place)
    prefix = f"{place}." if place else ""
    fields = _fields(kind)
    for key in section:
        if key not in fields and key not in others:
            advice = suggestion(str(key), [*fields, *others], prefix)
            raise UserError(f"{prefix}{key} is not a setting; {advice}")
    hints = get_type_hints(kind, include_extras=True)
    values = {}
    for name, field in fields.items():
        if name not in section:
            section[name] = _default(field, hints[name], prefix + name)
        values[name] = _value(hints[name], section, name, prefix + name)
    try:
        return kind(**values)
    except ValueError as error:
        raise UserError(f"{place}: {error}") from None


def build_component(registry: Registry, section: Any, place: str, others: Collection[str] = ()) -> Any:
    """What `name:` picks from `registry`, with the sibling keys as its settings."""
    _require_mapping(section, place)
    kind = find(registry, section.get("name"), f"{place}.name")
    for replaced in section.pop(REPLACED, []):
        for lapsed in _fields(find(registry, replaced, f"{place}.name")).keys() - _fields(kind).keys():
            section.pop(lapsed, None)
    section["name"] = kind.__name__
    return build(kind, section, place, ["name", *others])


def find(registry: Registry, name: object, place: str) -> type:
    for known, kind in registry.components.items():
        if known.casefold() == str(name).casefold():
            return kind
    advice = suggestion(str(name), registry.components)
    raise UserError(f"{place}: no {registry.kind} is named {name}; {advice}")


def setting_names(kind: type) -> list[str]:
    return list(_fields(kind))


def setting_keys(kind: type) -> list[str]:
    """The dotted keys of the dataclass `kind` and of its sections."""
    hints = get_type_hints(kind) if _fields(kind) else {}
    sections = {name: setting_keys(hints[name]) if name.isupper() else [] for name in _fields(kind)}
    return [key for name, keys in sections.items() for key in (name, *(f"{name}.{each}" for each in keys))]


def _value(hint: Any, section: dict[str, Any], key: str, place: str) -> Any:
    registry = _registry(hint)
    if registry and get_origin(get_args(hint)[0]) is list:
        section[key] = checked(section[key] or [], list[Any], place)
        return [_list_entry(registry, section[key], index, place) for index in range(len(section[key]))]
    if registry:
        if isinstance(section[key], str):
            section[key] = {"name": section[key]}
        return build_component(registry, section[key], place)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return build(hint, section[key], place)
    value = checked(section[key], hint, place)
    section[key] = msgspec.to_builtins(value)
    return value


def _list_entry(registry: Registry, entries: list[Any], index: int, place: str) -> Any:
    """PaddleVideo writes an entry of a list as a mapping from the name to the settings."""
    place = f"{place}.{index}"
    entry = {entries[index]: None} if isinstance(entries[index], str) else entries[index]
    if isinstance(entry, dict) and "name" in entry:
        return build_component(registry, entry, place)
    if not isinstance(entry, dict) or len(entry) != 1:
        raise UserError(f"{place} must name one {registry.kind}, with its settings indented below it")
    ((name, settings),) = entry.items()
    entries[index] = {name: settings or {}}
    return build(find(registry, name, place), entries[index][name], f"{place}.{name}")


def _default(field: dataclasses.Field[Any], hint: Any, place: str) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return {}
    if field.default is dataclasses.MISSING:
        raise UserError(f"{place} must be set")
    return {"name": type(field.default).__name__} if _registry(hint) else field.default


def _registry(hint: Any) -> Registry | None:
    marks = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    return next((mark for mark in marks if isinstance(mark, Registry)), None)


def _fields(kind: type) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else {}


def _require_mapping(section: Any, place: str) -> None:
    if not isinstance(section, dict):
        raise UserError(f"{place} is a section of settings, so it cannot be {section!r}")

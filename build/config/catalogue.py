"""What `build.graph --list` prints."""

import dataclasses
import inspect

from build.config.resolving import RECIPES
from graphs import registry


def catalogue() -> str:
    lines = ["recipe"]
    for name, path in RECIPES.items():
        lines.append(f"  {name:<20}{path.read_text().splitlines()[0].removeprefix('# ')}")
    for table in vars(registry).values():
        if isinstance(table, registry.Registry):
            lines += ["", table.kind]
            for name, component in table.components.items():
                lines.append(f"  {name:<20}{(inspect.getdoc(component) or ' ').splitlines()[0]}")
                if dataclasses.is_dataclass(component) and (fields := dataclasses.fields(component)):
                    lines.append(" " * 22 + ", ".join(map(_setting, fields)))
    return "\n".join(lines)


def _setting(field: dataclasses.Field[object]) -> str:
    return field.name if field.default is dataclasses.MISSING else f"{field.name}={field.default}"

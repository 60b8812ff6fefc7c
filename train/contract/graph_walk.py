"""Which nodes of a GraphDef a tensor depends on."""

from collections.abc import Collection, Iterable
from typing import Any


def node_name(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def ancestors(graph_def: Any, tensors: Iterable[str], fed: Collection[str] = ()) -> set[str]:
    """The names of the nodes that must run to compute `tensors`, given values for the tensors `fed`."""
    inputs = {node.name: node.input for node in graph_def.node}
    boundary = {node_name(tensor) for tensor in fed}
    found: set[str] = set()
    pending = [node_name(tensor) for tensor in tensors]
    while pending:
        name = pending.pop()
        if name not in found and name not in boundary:
            found.add(name)
            pending.extend(map(node_name, inputs[name]))
    return found

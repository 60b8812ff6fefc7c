"""Finds what would keep a MetaGraph from loading or answering alike in TensorFlow Serving."""

import re
from collections.abc import Iterator
from typing import Any

from tensorflow.python.framework import kernels, op_def_registry

from train.contract.graph_walk import ancestors

# Any op of TensorFlow's own is welcome if it is a pure function. Of the rest, only these are.
_HARMLESS_STATEFUL = re.compile(
    "VarHandleOp|VariableV2|VarIsInitializedOp|(Read|Assign)VariableOp|DisableCopyOnRead|ResourceGather(Nd)?"
    "|SaveV2|RestoreV2|MergeV2Checkpoints|Assert|CheckNumerics(V2)?|If|While|Case|StatefulPartitionedCall"
    "|TensorArray.*|Stack(Push|Pop)?V2|HashTableV2|LookupTable(Find|Import|Size)V2|InitializeTableV2"
)
_REFUSED = {
    "calls back into Python": re.compile("PyFunc"),
    "is random": re.compile("Random|TruncatedNormal|Multinomial|SampleDistorted"),
    "belongs to an input queue": re.compile("Queue|Iterator|Dataset"),
    "belongs to an optimizer": re.compile("^(Resource)?(Sparse)?Apply"),
    "exists only in some builds of TensorFlow": re.compile("^_|^Xla"),
    "is newer than released servers": re.compile("^Decode(WebP|Jxl)$"),
}
_FORCED_XLA = ("_XlaMustCompile", "_XlaCompile")


def faults(meta_graph: Any) -> Iterator[str]:
    """Every node counts, in functions too: one that no output needs still stops a load."""
    graph = meta_graph.graph_def
    functions = {function.signature.name: function for function in graph.library.function}
    nodes = [*graph.node, *(node for function in functions.values() for node in function.node_def)]
    op_faults = {op: _op_fault(op) for op in {node.op for node in nodes} - functions.keys()}
    for node in nodes:
        if fault := op_faults.get(node.op):
            yield f"{node.name}: the op {node.op} {fault}"
        if node.device:
            yield f"{node.name} is pinned to {node.device}"
    for name, holder in [*((node.name, node) for node in nodes), *functions.items()]:
        if any(key in holder.attr and holder.attr[key].b for key in _FORCED_XLA):
            yield f"{name} forces XLA compilation"
    yield from _signature_faults(meta_graph)


def _op_fault(op: str) -> str | None:
    for fault, pattern in _REFUSED.items():
        if pattern.search(op):
            return fault
    # The exporter loads no plug-in, so the ops that it knows are those of TensorFlow's core.
    definition = op_def_registry.get(op)
    if definition is None:
        return "is not one of TensorFlow's own"
    if definition.is_stateful and not _HARMLESS_STATEFUL.fullmatch(op):
        return "keeps state or has side effects"
    devices = {kernel.device_type for kernel in kernels.get_registered_kernels_for_op(op).kernel}
    return None if devices & {"CPU", "DEFAULT"} else "has no CPU kernel"


def _signature_faults(meta_graph: Any) -> Iterator[str]:
    graph = meta_graph.graph_def
    used: set[str] = set()
    for key, signature in meta_graph.signature_def.items():
        for name, tensor in (*signature.inputs.items(), *signature.outputs.items()):
            if not tensor.tensor_shape.dim or tensor.tensor_shape.dim[0].size != -1:
                yield f"signature {key}: the first dimension of {name} is not the batch"
        inputs = [tensor.name for tensor in signature.inputs.values()]
        needed = ancestors(graph, [tensor.name for tensor in signature.outputs.values()], fed=inputs)
        used |= needed
        for node in graph.node:
            if node.op == "Placeholder" and node.name in needed:
                yield f"signature {key} needs {node.name}, which is not among its inputs"
    for node in graph.node:
        if node.op in ("VarHandleOp", "VariableV2") and node.name not in used:
            yield f"no output needs the variable {node.name}; it may be an optimizer's slot"

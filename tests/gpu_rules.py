"""What TensorFlow's registry of kernels says of a graph on a GPU, asked on a machine that has none."""

from functools import cache

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import kernels

from train.contract.graph_walk import ancestors
from train.session.hardware import Hardware, specialize

needs_cuda_build = pytest.mark.skipif(
    not tf.test.is_built_with_cuda(), reason="needs a build with CUDA kernels"
)


@cache
def _gpu_kernels(op):
    found = kernels.get_registered_kernels_for_op(op).kernel
    return [each for each in found if each.device_type in ("GPU", "DEFAULT") and not each.label]


def _takes(kernel, node):
    def allows(constraint):
        value = node.attr[constraint.name]
        return set([value.type] if value.type else value.list.type) <= set(
            constraint.allowed_values.list.type
        )

    return all(map(allows, kernel.constraint))


def without_gpu_kernel(artifact):
    """The ops that soft placement would move to the CPU, at either precision, with XLA or without."""
    stored, missing = artifact.training_graph, set()
    outputs = [
        each.name for signature in stored.signature_def.values() for each in signature.outputs.values()
    ]
    for bfloat16, xla in [(False, False), (False, True), (True, False), (True, True)]:
        graph_def = specialize(stored, Hardware(["/gpu:0"], bfloat16, xla)).graph_def
        used = ancestors(graph_def, outputs)
        for node in graph_def.node:
            is_plain = node.name in used and "gpu" in node.device and "_XlaScope" not in node.attr
            if is_plain and not any(_takes(kernel, node) for kernel in _gpu_kernels(node.op)):
                types = [tf.as_dtype(value.type).name for value in node.attr.values() if value.type]
                missing.add(f"{node.name}: {node.op} of {types}")
    return missing

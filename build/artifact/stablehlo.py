"""One tower's bfloat16 work as StableHLO, to be studied or timed wherever XLA runs."""

import re
from dataclasses import replace
from typing import Any

from build.artifact.compiler import Compiled, new_parameters
from build.artifact.variants import serialize
from graphs.lazy import Tensor, tf
from graphs.training.inputs import Pictures
from graphs.training.towers import tower
from graphs.training.updates import update
from graphs.transforms import Batch
from train.contract import training

_DONE = "done"


def tower_as_stablehlo(compiled: Compiled) -> str:
    """From uint8 pictures and their labels to updated variables or, for a frozen trunk, to vectors.

    The variables are arguments too.
    """
    shape = compiled.picture_shape
    graph_def, variables, result = _tower_alone(compiled, shape)
    handles = {name: tf.Variable(tf.zeros(each.shape, each.dtype)) for name, each in variables.items()}

    @tf.function(jit_compile=True, autograph=False)
    def step(pixels: Tensor, labels: Tensor) -> Tensor:
        arguments = {"pixels": pixels, "labels": labels}
        arguments |= {name: tf.convert_to_tensor(each.handle) for name, each in handles.items()}
        output, done = tf.import_graph_def(graph_def, arguments, [result, _DONE], name="")
        with tf.control_dependencies([done]):
            return tf.identity(output)

    examples = tf.zeros(shape, tf.uint8), tf.zeros(shape[:1], tf.int32)
    program = step.experimental_get_compiler_ir(*examples)(stage="stablehlo")
    # TensorFlow updates variables in place, which only its own dialect can say. Elsewhere they are results.
    program = re.sub(r"^(module @\S+) attributes .*", r"\1 {", program, flags=re.MULTILINE)
    return program.replace("mhlo.copy", "stablehlo.convert")


def _tower_alone(compiled: Compiled, shape: Any) -> tuple[Any, dict[str, Any], str]:
    speedups = compiled.config.settings.SPEED
    architecture, parameters = replace(compiled.architecture, view=[]), new_parameters(compiled.config)
    with tf.Graph().as_default() as graph:
        step = tf.train.create_global_step().read_value()
        pixels = tf.placeholder(tf.uint8, shape, "pixels")
        labels = tf.placeholder(tf.int32, shape[:1], "labels")
        if plan := compiled.plan:
            pictures = Pictures(pixels, labels, tf.range(shape[0]))
            only = tower(pictures, architecture, replace(plan, augmentation=[]), parameters, step)
            gradients = {name: tf.cast(gradient, tf.float32) for name, gradient in only.gradients.items()}
            result, work = only.totals, update(plan.optimizer, parameters, gradients, step, 1000).step
        else:
            result = architecture.forward(Batch(pixels), parameters, tf.bfloat16, speedups).vectors
            work = tf.no_op()
        tf.group(work, name=_DONE)
        variables = {variable.op.name: variable for variable in tf.global_variables()}
    graph_def = tf.graph_util.extract_sub_graph(
        serialize(graph, speedups.substitutes), [result.op.name, labels.op.name, _DONE]
    )
    training.use_substitutes(graph_def, training.BFLOAT16_XLA_SUBSTITUTE, lambda _: True)
    used = set()
    for node in graph_def.node:
        if node.op == "VarHandleOp":
            used.add(node.name)
            resource = tf.AttrValue(type=tf.resource.as_datatype_enum)
            node.CopyFrom(tf.NodeDef(name=node.name, op="Placeholder", attr={"dtype": resource}))
        node.attr.pop("_class", None)
    return graph_def, {name: each for name, each in variables.items() if name in used}, result.name

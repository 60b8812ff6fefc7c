"""One tower's bfloat16 training step as StableHLO, to be studied or timed wherever XLA runs."""

import re
from dataclasses import replace
from typing import Any

from build.compiler import Compiled
from build.marks import serialize
from graphs.lazy import Tensor, tf
from graphs.parameters import Parameters
from graphs.training.inputs import Pictures
from graphs.training.towers import tower
from graphs.training.updates import update
from train.contract import training


def step_as_stablehlo(compiled: Compiled) -> str:
    """From augmented uint8 pictures and their labels to updated variables. All are its arguments."""
    shape = compiled.graph.towers[0].augmented.pixels.shape
    graph_def, variables, totals = _step_alone(compiled, shape)
    handles = {name: tf.Variable(tf.zeros(each.shape, each.dtype)) for name, each in variables.items()}

    @tf.function(jit_compile=True, autograph=False)
    def step(pixels: Tensor, labels: Tensor) -> Tensor:
        arguments = {"pixels": pixels, "labels": labels}
        arguments |= {name: tf.convert_to_tensor(each.handle) for name, each in handles.items()}
        loss, train = tf.import_graph_def(graph_def, arguments, [totals, "train_step"], name="")
        with tf.control_dependencies([train]):
            return tf.identity(loss)

    examples = tf.zeros(shape, tf.uint8), tf.zeros(shape[:1], tf.int32)
    program = step.experimental_get_compiler_ir(*examples)(stage="stablehlo")
    # TensorFlow updates variables in place, which only its own dialect can say. Elsewhere they are results.
    program = re.sub(r"^(module @\S+) attributes .*", r"\1 {", program, flags=re.MULTILINE)
    return program.replace("mhlo.copy", "stablehlo.convert")


def _step_alone(compiled: Compiled, shape: Any) -> tuple[Any, dict[str, Any], str]:
    settings = compiled.config.settings
    parameters = Parameters(pretrained=bool(compiled.loaded), frozen_before=settings.MODEL.frozen_before)
    with tf.Graph().as_default() as graph:
        step = tf.train.create_global_step().read_value()
        pixels, labels = (
            tf.placeholder(tf.uint8, shape, "pixels"),
            tf.placeholder(tf.int32, shape[:1], "labels"),
        )
        only = tower(
            Pictures(pixels, labels, tf.range(shape[0])),
            replace(compiled.classifier, view=[]),
            replace(compiled.method, augmentation=[]),
            parameters,
            step,
        )
        gradients = {name: tf.cast(gradient, tf.float32) for name, gradient in only.gradients.items()}
        update(compiled.method.optimizer, parameters, gradients, step, steps=1000)
        variables = {variable.op.name: variable for variable in tf.global_variables()}
    graph_def = tf.graph_util.extract_sub_graph(
        serialize(graph, settings.SPEED.substitutes), [only.totals.op.name, "train_step"]
    )
    used = set()
    for node in graph_def.node:
        training.use_substitute(node, training.BFLOAT16_XLA_SUBSTITUTE)
        if node.op == "VarHandleOp":
            used.add(node.name)
            resource = tf.AttrValue(type=tf.resource.as_datatype_enum)
            node.CopyFrom(tf.NodeDef(name=node.name, op="Placeholder", attr={"dtype": resource}))
        node.attr.pop("_class", None)
    return graph_def, {name: each for name, each in variables.items() if name in used}, only.totals.name

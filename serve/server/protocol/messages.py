"""Checks Predict and Classify requests against a model's signatures, and words the replies."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from grpc import StatusCode
from tensorflow_serving.apis.classification_pb2 import ClassificationResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from serve.runtime.arrays import Arrays
from serve.runtime.servable import Task
from serve.server.bounds.parsing import NO_LIMITS, Limits
from serve.server.errors import ServingError, invalid
from serve.server.protocol.tensors import fill_proto, from_proto

DEFAULT_SIGNATURE = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
_CLASSIFY = tf.saved_model.CLASSIFY_METHOD_NAME
_PREDICT_METHODS = (tf.saved_model.PREDICT_METHOD_NAME, _CLASSIFY, tf.saved_model.REGRESS_METHOD_NAME)
_CLASSIFY_OUTPUTS = {"classes": tf.string.as_datatype_enum, "scores": tf.float32.as_datatype_enum}


@dataclass(frozen=True)
class Translator:
    """Turns requests for one model into tasks."""

    signatures: Mapping[str, Any]
    check_method_names: bool = False

    def signature(
        self, name: str, if_unknown: StatusCode, methods: Collection[str] = _PREDICT_METHODS
    ) -> tuple[str, Any]:
        name = name or DEFAULT_SIGNATURE
        if name not in self.signatures:
            known = _listed([key for key in self.signatures if not key.startswith("__")])
            raise ServingError(if_unknown, f"there is no signature {name!r}; the model has {known}")
        signature = self.signatures[name]
        if self.check_method_names and signature.method_name not in methods:
            raise invalid(f"signature {name!r} is for {signature.method_name!r}, not for {_listed(methods)}")
        return name, signature

    def predict_task(self, request: Any, limits: Limits = NO_LIMITS) -> Task:
        name, signature = self.signature(request.model_spec.signature_name, StatusCode.FAILED_PRECONDITION)
        inputs = {
            key: from_proto(key, proto, signature.inputs[key].dtype, limits)
            for key, proto in request.inputs.items()
            if key in signature.inputs
        }
        inputs = self.complete_inputs(name, inputs, request.inputs)
        wanted = set(request.output_filter)
        if len(wanted) < len(request.output_filter):
            raise invalid("output_filter names an output twice")
        if unknown := wanted.difference(signature.outputs):
            raise invalid(
                f"output_filter has {_listed(unknown)}; the outputs are {_listed(signature.outputs)}"
            )
        return Task(name, inputs, tuple(sorted(wanted or signature.outputs)))

    def complete_inputs(self, name: str, inputs: Arrays, given: Collection[str]) -> Arrays:
        """`inputs` in a fixed order, with the signature's defaults. Refuses the wrong names in `given`."""
        signature = self.signatures[name]
        if {*given, *signature.defaults} != set(signature.inputs):
            raise invalid(
                f"signature {name!r} takes {_listed(signature.inputs)}, but was given {_listed(given)}"
            )
        return {
            key: inputs[key] if key in inputs else tf.make_ndarray(signature.defaults[key])
            for key in sorted(signature.inputs)
        }

    def classify_task(self, request: Any, limits: Limits = NO_LIMITS) -> Task:
        name, signature = self.signature(
            request.model_spec.signature_name, StatusCode.INVALID_ARGUMENT, [_CLASSIFY]
        )
        outputs = tuple(key for key in _CLASSIFY_OUTPUTS if key in signature.outputs)
        if (
            list(signature.inputs) != ["inputs"]
            or signature.inputs["inputs"].dtype != tf.string.as_datatype_enum
            or not outputs
            or len(signature.outputs) > len(_CLASSIFY_OUTPUTS)
            or any(signature.outputs[key].dtype != _CLASSIFY_OUTPUTS[key] for key in outputs)
        ):
            raise invalid(
                f"signature {name!r} cannot classify: that takes the one string input 'inputs', "
                "and gives string 'classes', float32 'scores' or both"
            )
        with_context = request.input.example_list_with_context
        # Joined messages parse as one, in which the example's own features win.
        context = with_context.context.SerializeToString()
        examples = request.input.example_list.examples or with_context.examples
        if not examples:
            raise invalid("the request holds no examples")
        what = "with the context in each, the examples would take"
        limits.check_bytes(len(context) * len(examples), what, StatusCode.INVALID_ARGUMENT)
        serialized = [context + example.SerializeToString() for example in examples]
        return Task(name, {"inputs": np.array(serialized, dtype=object)}, outputs)


def predict_response(signature: Any, outputs: Arrays, *, packed: bool) -> Any:
    response = PredictResponse()
    for name, array in outputs.items():
        fill_proto(response.outputs[name], array, signature.outputs[name].dtype, packed=packed)
    return response


def classify_response(task: Task, outputs: Arrays) -> Any:
    examples = len(task.inputs["inputs"])
    shape, *others = {array.shape for array in outputs.values()}
    if others or len(shape) != 2 or shape[0] != examples:
        found = ", ".join(f"{name} {list(array.shape)}" for name, array in outputs.items())
        raise invalid(
            f"classifying {examples} examples must give outputs of one shape [{examples}, k], not {found}"
        )
    labels = outputs.get("classes", np.full(shape, b"", dtype=object)).tolist()
    scores = outputs.get("scores", np.zeros(shape)).tolist()
    response = ClassificationResponse()
    for row in zip(labels, scores, strict=True):
        classes = response.result.classifications.add().classes
        for label, score in zip(*row, strict=True):
            classes.add(label=label.decode(errors="replace"), score=score)
    return response


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(names))) or "nothing"

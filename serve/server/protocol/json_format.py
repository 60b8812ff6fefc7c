"""The JSON of the REST API: tensors in row and columnar form, and tf.Examples."""

import json
from typing import Any

import numpy as np
import pybase64
import tensorflow.compat.v1 as tf
from grpc import StatusCode
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest

from serve.runtime.arrays import Array, Arrays
from serve.runtime.servable import Task
from serve.server.bounds.json_body import Body
from serve.server.errors import ServingError, invalid
from serve.server.protocol.messages import Translator
from serve.server.protocol.tensors import VALUES_AT_ONCE

_ENCODER = json.JSONEncoder(separators=(",", ":"))  # unlike msgspec, it writes NaN as the protocol does
_HALVES = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)
_JSON_TYPES: dict[str, set[type]] = {"f": {int, float}, "i": {int}, "u": {int}, "b": {bool}, "O": {str, dict}}


def predict_task(parsed: Body, translator: Translator) -> Task:
    body = parsed.fields
    name, signature = translator.signature(body.get("signature_name", ""), StatusCode.INVALID_ARGUMENT)
    if ("instances" in body) == ("inputs" in body):
        raise invalid("the body needs exactly one of 'instances' and 'inputs'")
    if "instances" in body:
        columns = _rows_as_columns(body["instances"], signature)
    else:
        named = _by_name(body["inputs"], signature)
        columns = {key: value for key, value in named.items() if key in signature.inputs}
    inputs = {
        key: _array(key, value, signature.inputs[key].dtype, parsed.blobs)
        for key, value in columns.items()
        if key in signature.inputs
    }
    return Task(name, translator.complete_inputs(name, inputs, columns), tuple(sorted(signature.outputs)))


def predict_reply(outputs: Arrays, *, as_rows: bool) -> bytes:
    if not as_rows:
        return b'{"outputs":%s}' % _named(outputs)
    leading = {array.shape[:1] for array in outputs.values()}
    if len(leading) != 1 or () in leading:
        raise invalid("the outputs do not share a first dimension; send 'inputs' in place of 'instances'")
    if len(outputs) == 1:
        return b'{"predictions":%s}' % _named(outputs)
    ((count,),) = leading
    rows = (_named({name: array[row, ...] for name, array in outputs.items()}) for row in range(count))
    return b'{"predictions":[%s]}' % b",".join(rows)


def classify_reply(response: Any) -> bytes:
    rows = response.result.classifications
    return b'{"results":[%s]}' % b",".join(
        _json([[each.label, each.score] for each in row.classes]) for row in rows
    )


def _named(outputs: Arrays) -> bytes:
    """A lone output goes without its name."""
    if len(outputs) == 1:
        return _tensor(*next(iter(outputs.items())))
    return b"{%s}" % b",".join(
        b"%s:%s" % (_json(name), _tensor(name, array)) for name, array in outputs.items()
    )


def _tensor(name: str, array: Array) -> bytes:
    """A large one is written in parts, so that it is never held as lists."""
    if array.size <= VALUES_AT_ONCE:
        return _json(_nested_lists(name, array))
    if rows := VALUES_AT_ONCE * len(array) // array.size:
        parts = (_tensor(name, array[start : start + rows])[1:-1] for start in range(0, len(array), rows))
        return b"[%s]" % b",".join(parts)
    return b"[%s]" % b",".join(_tensor(name, row) for row in array)


def _json(value: Any) -> bytes:
    return _ENCODER.encode(value).encode()


def classify_request(parsed: Body) -> Any:
    body, request = parsed.fields, ClassificationRequest()
    if not isinstance(body.get("examples"), list):
        raise invalid("the body needs 'examples', a list of objects")
    target = request.input.example_list_with_context
    try:
        request.model_spec.signature_name = body.get("signature_name", "")
        _fill_example(target.context, body.get("context", {}), parsed.blobs)
        for features in body["examples"]:
            _fill_example(target.examples.add(), features, parsed.blobs)
    except (ValueError, OverflowError) as error:
        raise invalid(f"a value does not fit a tf.Example: {error}") from None
    return request


def _fill_example(example: Any, features: Any, blobs: list[bytes]) -> None:
    if not isinstance(features, dict):
        raise invalid("each example, and the context, must be an object of features")
    for name, value in features.items():
        values = value if isinstance(value, list) else [value]
        kinds, feature = set(map(type, values)), example.features.feature[name]
        if not kinds:
            continue
        if kinds <= {int}:
            feature.int64_list.value.extend(values)
        elif kinds <= {int, float}:
            feature.float_list.value.extend(values)
        elif kinds <= {str, dict}:
            feature.bytes_list.value.extend(_bytes(name, item, blobs) for item in values)
        else:
            raise invalid(f"feature {name!r} must be numbers or strings, and not a mixture")


def _rows_as_columns(instances: Any, signature: Any) -> dict[str, Any]:
    if not isinstance(instances, list) or not instances:
        raise invalid("'instances' must be a list with at least one item")
    rows = [_by_name(instance, signature) for instance in instances]
    if any(row.keys() != rows[0].keys() for row in rows):
        raise invalid("every item of 'instances' must hold the same inputs")
    return {key: [row[key] for row in rows] for key in rows[0]}


def _by_name(value: Any, signature: Any) -> dict[str, Any]:
    if isinstance(value, dict) and not _is_base64(value):
        return value
    if len(signature.inputs) != 1:
        raise invalid(f"the signature's inputs must be given by name: {', '.join(sorted(signature.inputs))}")
    return {next(iter(signature.inputs)): value}


def _array(name: str, value: Any, dtype: int, blobs: list[bytes]) -> Array:
    declared = tf.as_dtype(dtype)
    target = np.dtype(declared.as_numpy_dtype)
    if dtype in _HALVES or target.kind not in _JSON_TYPES:
        raise ServingError(StatusCode.UNIMPLEMENTED, f"input {name!r} is {declared.name}, which needs gRPC")
    try:
        nested = np.array(value, dtype=object)
        items = nested.ravel().tolist()
        if not set(map(type, items)) <= _JSON_TYPES[target.kind]:
            raise invalid(f"input {name!r} takes {declared.name} values, in lists of equal length")
        if target.kind == "O":
            items = [_bytes(name, item, blobs) for item in items]
        return np.array(items, dtype=target).reshape(nested.shape)
    except (ValueError, OverflowError) as error:
        raise invalid(f"input {name!r} is not a tensor of {declared.name}: {error}") from None


def _is_base64(value: dict[str, Any]) -> bool:
    return len(value) == 1 and isinstance(value.get("b64"), str)


def _bytes(name: str, value: str | dict[str, Any], blobs: list[bytes]) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if not _is_base64(value) or not (value["b64"].isdecimal() and int(value["b64"]) < len(blobs)):
        raise invalid(f'{name!r} takes strings, or objects of the form {{"b64": "..."}}')
    return blobs[int(value["b64"])]


def _nested_lists(name: str, array: Array) -> Any:
    if array.dtype.kind not in _JSON_TYPES or array.dtype == np.float16:
        raise invalid(f"output {name!r} is {array.dtype}, which needs gRPC")
    if array.dtype != object:
        return array.tolist()
    if name.endswith("_bytes"):
        items: list[Any] = [{"b64": pybase64.b64encode_as_string(item)} for item in array.ravel()]
    else:
        items = [item.decode(errors="replace") for item in array.ravel()]
    return np.array(items, dtype=object).reshape(array.shape).tolist()

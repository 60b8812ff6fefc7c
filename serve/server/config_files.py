"""Reads TensorFlow Serving's configuration files, which are protocol buffers in text form."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2

from train.host.commands import UserError
from train.host.cpu import core_count

METRICS_PATH = "/monitoring/prometheus/metrics"

# The tensorflow-serving-api package leaves these messages out. The text form needs no field numbers.
_INT64, _BOOL, _STRING = (f".google.protobuf.{kind}Value" for kind in ("Int64", "Bool", "String"))
_SCHEMAS = {
    "BatchingParameters": {
        "max_batch_size": _INT64,
        "batch_timeout_micros": _INT64,
        "max_enqueued_batches": _INT64,
        "num_batch_threads": _INT64,
        "thread_pool_name": _STRING,
        "enable_large_batch_splitting": _BOOL,
        "max_execution_batch_size": _INT64,
        "allowed_batch_sizes": "repeated int64",
        "pad_variable_length_inputs": "bool",
    },
    "SSLConfig": {
        "server_key": "string",
        "server_cert": "string",
        "custom_ca": "string",
        "client_verify": "bool",
    },
    "PrometheusConfig": {"enable": "bool", "path": "string"},
    "MonitoringConfig": {"prometheus_config": ".PrometheusConfig"},
}


@dataclass(frozen=True)
class Batching:
    """How requests are merged and split. The defaults are TensorFlow Serving's."""

    max_batch_size: int = 1000  # the rows of one request
    max_execution_batch_size: int = 1000  # the rows of one run
    batch_timeout_micros: int = 0
    max_enqueued_batches: int = 10
    num_batch_threads: int = core_count()
    allowed_batch_sizes: tuple[int, ...] = ()


def read_message(path: Path, message: Any) -> Any:
    try:
        return text_format.Parse(path.read_text(encoding="utf-8-sig"), message)
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not a text {message.DESCRIPTOR.name}: {error}") from None


def read_batching(path: Path) -> Batching:
    message = read_message(path, _new_message("BatchingParameters"))
    given = {field.name: value.value for field, value in message.ListFields() if field.message_type}
    given.pop("thread_pool_name", None)
    if not given.pop("enable_large_batch_splitting", False) or "max_execution_batch_size" not in given:
        given["max_execution_batch_size"] = given.get("max_batch_size", Batching.max_batch_size)
    for name, value in given.items():
        if value < (lowest := 0 if name == "batch_timeout_micros" else 1):
            raise UserError(f"{path}: {name} is {value}, but must be at least {lowest}")
    sizes, largest = tuple(message.allowed_batch_sizes), given.get("max_batch_size", Batching.max_batch_size)
    # TensorFlow Serving asks for the first end; the second serves as well.
    if sizes and (
        list(sizes) != sorted(set(sizes)) or sizes[-1] not in (largest, given["max_execution_batch_size"])
    ):
        raise UserError(f"{path}: allowed_batch_sizes must increase, and end at max_batch_size, {largest}")
    return Batching(**given, allowed_batch_sizes=sizes)


def read_ssl_config(path: Path) -> Any:
    try:
        config = read_message(path, _new_message("SSLConfig"))
    except UserError:
        # The parser's own message would quote the private key.
        raise UserError(f"{path} is not a text SSLConfig with server_key and server_cert") from None
    if config.client_verify and not config.custom_ca:
        raise UserError(f"{path}: client_verify needs custom_ca, the authority that signs the clients")
    return config


def read_metrics_path(path: Path) -> str | None:
    prometheus = read_message(path, _new_message("MonitoringConfig")).prometheus_config
    if prometheus.path and not prometheus.path.startswith("/"):
        raise UserError(f"{path}: the path {prometheus.path!r} must start with a slash")
    return (prometheus.path or METRICS_PATH) if prometheus.enable else None


def _new_message(name: str) -> Any:
    fields: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(
        name="config.proto", syntax="proto3", dependency=[wrappers_pb2.DESCRIPTOR.name]
    )
    for message_name, schema in _SCHEMAS.items():
        message = file.message_type.add(name=message_name)
        for number, (field_name, declaration) in enumerate(schema.items(), start=1):
            repeated, _, kind = declaration.rpartition(" ")
            label = fields.LABEL_REPEATED if repeated else fields.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if kind.startswith("."):
                field.type, field.type_name = fields.TYPE_MESSAGE, kind
            else:
                field.type = fields.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))()

"""Reads TensorFlow Serving's configuration files, which are protocol buffers in text form."""

import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from serve.server import config_pb2
from train.host.commands import UserError
from train.host.cpu import core_count

METRICS_PATH = "/monitoring/prometheus/metrics"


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
    message = read_message(path, config_pb2.BatchingParameters())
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
        config = read_message(path, config_pb2.SSLConfig())
    except UserError:
        # The parser's own message would quote the private key.
        raise UserError(f"{path} is not a text SSLConfig with server_key and server_cert") from None
    if config.client_verify and not config.custom_ca:
        raise UserError(f"{path}: client_verify needs custom_ca, the authority that signs the clients")
    return config


def tls_context(config: Any) -> ssl.SSLContext:
    """Raises ssl.SSLError if the SSLConfig's keys are unusable."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as private:  # the ssl module reads keys only from files
        chain = Path(private, "chain.pem")
        chain.write_text(f"{config.server_key}\n{config.server_cert}")
        context.load_cert_chain(chain, password="")
    if config.client_verify:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=config.custom_ca)
    return context


def read_metrics_path(path: Path) -> str | None:
    prometheus = read_message(path, config_pb2.MonitoringConfig()).prometheus_config
    if prometheus.path and not prometheus.path.startswith("/"):
        raise UserError(f"{path}: the path {prometheus.path!r} must start with a slash")
    return (prometheus.path or METRICS_PATH) if prometheus.enable else None

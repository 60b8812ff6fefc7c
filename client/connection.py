"""Calls to one served model, with TLS, deadlines and retries."""

import random
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import grpc
from grpc import StatusCode

from client import messages_pb2
from client.protocol import SERVICE

DEFAULT_SERVER = "localhost:8500"
DEFAULT_MODEL = "default"
DEFAULT_TIMEOUT = 60.0
DEFAULT_RETRIES = 4

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_ONLY_MODEL = "towerline-only-model-bin"  # serve.run names its model there when asked for another
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


class ServerError(Exception):
    """A call failed, or the model cannot do what was asked."""

    def __init__(self, message: str, code: StatusCode = StatusCode.FAILED_PRECONDITION) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca_cert` the usual public authorities are trusted."""

    ca_cert: Path | None = None
    client_key: Path | None = None
    client_cert: Path | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        files = (self.ca_cert, self.client_key, self.client_cert)
        return grpc.ssl_channel_credentials(*(file.read_bytes() if file else None for file in files))


class Connection:
    """A channel to one model, which threads may share. `timeout` covers a call and all its retries.

    Without a `model`, it asks for "default", or for the only model of a `serve.run` that has no such name.
    """

    def __init__(
        self,
        server: str = DEFAULT_SERVER,
        model: str | None = None,
        *,
        version: int | None = None,
        label: str | None = None,
        tls: Tls | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        if version is not None and label is not None:
            raise ValueError("give a version or a label, not both")
        self.server, self.model = server, model or DEFAULT_MODEL
        self._may_switch_model = not model
        self._timeout, self._retries = timeout, retries
        number = None if version is None else {"value": version}
        self._spec = {"version": number, "version_label": label}
        options = [
            ("grpc.max_receive_message_length", -1),  # the default of 4 MiB is too small for explanations
            ("grpc.initial_reconnect_backoff_ms", int(_FIRST_PAUSE * 1000)),
            ("grpc.max_reconnect_backoff_ms", 1000),  # or a server that has just started is found late
            # gRPC would otherwise send even this machine's traffic to the proxy that http_proxy names.
            ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(server))),
        ]
        if tls:
            self._channel = grpc.secure_channel(server, tls.credentials(), options)
        else:
            self._channel = grpc.insecure_channel(server, options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the channel, and cancel the calls that are under way."""
        self._channel.close()

    def wait_for_server(self, seconds: float) -> bool:
        """Whether the server takes connections within `seconds`, as it does once its model is loaded."""
        ready = grpc.channel_ready_future(self._channel)
        with suppress(grpc.FutureTimeoutError):
            ready.result(seconds)
        return not ready.cancel()

    def signatures(self) -> Mapping[str, Any]:
        """The model's signatures by name, each with the `dtype` of its `inputs` and `outputs`."""
        reply = self._call("GetModelMetadata", self._spec, metadata_field=["signature_def"])
        return messages_pb2.SignatureMap.FromString(reply.metadata["signature_def"].value).signature_def

    def predict(self, signature: str, inputs: Mapping[str, Any], outputs: Sequence[str]) -> Mapping[str, Any]:
        spec = self._spec | {"signature_name": signature}
        return self._call("Predict", spec, inputs=inputs, output_filter=outputs).outputs

    def _call(self, method: str, spec: dict[str, Any], **fields: Any) -> Any:
        request = getattr(messages_pb2, f"{method}Request")(
            model_spec=spec | {"name": self.model}, **fields
        ).SerializeToString()
        send = self._channel.unary_unary(f"/{SERVICE}/{method}")
        deadline = time.monotonic() + self._timeout
        attempts, pause = 0, _FIRST_PAUSE
        while True:
            try:
                reply = send(request, timeout=deadline - time.monotonic())
                self._may_switch_model = False  # a later change of the server's model must not go unnoticed
                return getattr(messages_pb2, f"{method}Response").FromString(reply)
            except grpc.RpcError as error:
                if self._may_switch_model and (
                    only := dict(error.trailing_metadata() or ()).get(_ONLY_MODEL)
                ):
                    self.model, self._may_switch_model = only.decode(), False
                    return self._call(method, spec, **fields)
                attempts += 1
                may_retry = attempts <= self._retries and time.monotonic() + pause < deadline
                if error.code() != StatusCode.UNAVAILABLE or not may_retry:
                    raise ServerError(self._describe(error), error.code()) from None
            time.sleep(random.uniform(pause / 2, pause))  # so that refused clients do not return together
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _describe(self, error: grpc.RpcError) -> str:
        # The lines that start with a tab trace a failure through the graph's nodes.
        details = " ".join((error.details() or error.code().name).partition("\n\t")[0].split())
        return {
            StatusCode.UNAVAILABLE: f"{self.server} is unavailable: {details}",
            StatusCode.DEADLINE_EXCEEDED: f"{self.server} gave no answer within {self._timeout:g} s",
            StatusCode.NOT_FOUND: f"{self.server}: {details}",
            StatusCode.UNIMPLEMENTED: f"{self.server} does not speak TensorFlow Serving's API: {details}",
        }.get(error.code(), details)

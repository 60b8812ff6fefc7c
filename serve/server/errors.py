"""Failures as the protocol reports them."""

import logging
import re
import traceback

import tensorflow.compat.v1 as tf
from grpc import StatusCode

from serve.runtime.errors import DamagedModelError, IncompleteModelError, ShapeError

MAX_MESSAGE_BYTES = 1024
_BY_NUMBER = {code.value[0]: code for code in StatusCode}
_BY_KIND: dict[type, StatusCode] = {
    IncompleteModelError: StatusCode.NOT_FOUND,
    DamagedModelError: StatusCode.DATA_LOSS,
    ShapeError: StatusCode.INVALID_ARGUMENT,
}
_GRAPH_TRACE = re.compile(r"\{\{function_node .*?\}\}|\n\t.*", re.DOTALL)

log = logging.getLogger("serve")


class ServingError(Exception):
    def __init__(self, code: StatusCode, message: str) -> None:
        encoded = message.encode(errors="replace")
        suffix = "...TRUNCATED" if len(encoded) > MAX_MESSAGE_BYTES else ""
        super().__init__(encoded[:MAX_MESSAGE_BYTES].decode(errors="ignore") + suffix)
        self.code = code


class UnknownModelError(ServingError):
    def __init__(self, name: str, served: list[str]) -> None:
        names = ", ".join(served) or "none"
        super().__init__(StatusCode.NOT_FOUND, f"there is no model {name!r}; the models are: {names}")
        self.served = served


def invalid(message: str) -> ServingError:
    return ServingError(StatusCode.INVALID_ARGUMENT, message)


def settled(error: Exception) -> ServingError:
    """For where a failure ends. Its frames hold the request, often in a cycle that would outlive the call."""
    cause: BaseException | None = error
    while cause:
        traceback.clear_frames(cause.__traceback__)
        cause = cause.__context__
    return as_serving_error(error)


def as_serving_error(error: Exception) -> ServingError:
    """Always a new one: a traceback would keep a request, or a half-loaded graph, in memory."""
    if isinstance(error, ServingError):
        return ServingError(error.code, str(error))
    if code := _BY_KIND.get(type(error)):
        return ServingError(code, str(error))
    if isinstance(error, tf.errors.OpError):
        return ServingError(_BY_NUMBER[error.error_code], _GRAPH_TRACE.sub("", error.message).strip())
    return ServingError(StatusCode.INTERNAL, f"{type(error).__name__}: {error}")

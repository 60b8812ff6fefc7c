"""Every gRPC call's way in. Each is served as a stream, so that its messages are read under the budget."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc
from grpc import StatusCode

from serve.server.bounds.budget import Budget, Claim
from serve.server.bounds.grpc_uploads import Uploads
from serve.server.bounds.json_body import inflated
from serve.server.bounds.parsing import Parser
from serve.server.errors import ServingError, UnknownModelError, invalid, settled

_ONLY_MODEL = "towerline-only-model-bin"  # lets a client that was given no name find the model
_COMPRESSED = (b"\x1f\x8b", b"\x78")  # none of the protocol's messages starts so
_SMALL_BYTES, _MOST_GROWTH = 2**18, 32  # of the calls that carry no tensors


@dataclass
class Received:
    """What a handler without a deserializer gets. It empties `messages`, and so frees the bytes."""

    messages: list[bytes]
    claim: Claim


class Gate(grpc.aio.ServerInterceptor):
    def __init__(self, budget: Budget, parser: Parser, uploads: Uploads) -> None:
        self._budget, self._parser, self._uploads = budget, parser, uploads

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], details: Any) -> Any:
        if not (handler := await continuation(details)):
            return None
        if handler.unary_unary:
            wrap, serve = grpc.stream_unary_rpc_method_handler, self._serve_one
        else:
            wrap, serve = grpc.stream_stream_rpc_method_handler, self._serve_stream
        return wrap(partial(serve, handler), response_serializer=handler.response_serializer)

    async def _serve_one(self, handler: Any, _: object, context: Any) -> Any:
        claim, peer = self._claim(context), context.peer()
        try:
            reply = await handler.unary_unary(await self._request(handler, context, claim), context)
        except grpc.aio.AbortError:
            raise
        except Exception as error:
            return _fail(context, error)
        patience = asyncio.get_running_loop().call_later(
            self._budget.transfer_seconds, self._uploads.hang_up, peer
        )
        context.add_done_callback(lambda _: patience.cancel())
        return reply

    async def _serve_stream(self, handler: Any, _: object, context: Any) -> None:
        claim = self._claim(context)

        async def requests() -> AsyncIterator[Any]:
            while (message := await self._uploads.read(context, claim)) is not grpc.aio.EOF:
                yield _small_request(handler, await self._whole(message, claim), claim)

        try:
            if handler.unary_stream:
                await handler.unary_stream(await self._request(handler, context, claim), context)
            else:
                async for reply in handler.stream_stream(requests(), context):
                    await context.write(reply)
        except ServingError as error:
            _fail(context, error)

    def _claim(self, context: Any) -> Claim:
        claim = Claim(self._budget)
        context.add_done_callback(lambda _: claim.release())
        return claim

    async def _request(self, handler: Any, context: Any, claim: Claim) -> Any:
        if (message := await self._uploads.read(context, claim)) is grpc.aio.EOF:
            # gRPC has told the client itself, if the message was too long.
            raise invalid("the call holds no message")
        message = await self._whole(message, claim)
        return (
            _small_request(handler, message, claim)
            if handler.request_deserializer
            else Received([message], claim)
        )

    async def _whole(self, message: bytes, claim: Claim) -> bytes:
        claim.hold(len(message))
        if message.startswith(_COMPRESSED):
            message = await self._parser.run(len(message), partial(inflated, message))
            claim.hold(len(message))
        return message


def _small_request(handler: Any, message: bytes, claim: Claim) -> Any:
    if len(message) > _SMALL_BYTES:
        raise ServingError(StatusCode.RESOURCE_EXHAUSTED, f"this call takes at most {_SMALL_BYTES} bytes")
    claim.hold(_MOST_GROWTH * len(message))
    return handler.request_deserializer(message)


def _fail(context: Any, cause: Exception) -> None:
    """Not by `abort`, whose exception would hold the request in a reference cycle."""
    error = settled(cause)
    context.set_code(error.code)
    context.set_details(str(error))
    if isinstance(cause, UnknownModelError) and len(cause.served) == 1:
        context.set_trailing_metadata([(_ONLY_MODEL, cause.served[0].encode())])

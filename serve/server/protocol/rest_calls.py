"""Predict and Classify over REST: from the first byte of the body to the JSON of the reply."""

from functools import partial
from typing import Any

from aiohttp import web
from grpc import StatusCode

from serve.runtime.servable import Task
from serve.server.bounds.budget import Claim
from serve.server.bounds.json_body import Body, inflated, parse_body
from serve.server.bounds.parsing import Limits
from serve.server.errors import ServingError, invalid
from serve.server.protocol import json_format
from serve.server.protocol.messages import classify_response
from serve.server.protocol.tensors import Arrays
from serve.server.service import Call, Service


async def answer(service: Service, action: str, named: Any, http: Any, claim: Claim) -> bytes:
    """`named` is a message whose model_spec says which model answers."""
    name = named.model_spec.name
    with service.counted(name, action, "REST"):
        body = await service.parser.run(*await _reader(http, claim, service.parser.limits))
        http.protocol.is_answering = True
        claim.hold(body.size)
        version, as_rows = service.resolve(named), "instances" in body.fields

        def translate(body: Body, limits: Limits) -> Task:
            limits.check_values(body.values)
            if action == "predict":
                return json_format.predict_task(body, version.translator)
            return version.translator.classify_task(json_format.classify_request(body), limits)

        def word(task: Task, outputs: Arrays) -> bytes:
            if action == "predict":
                return json_format.predict_reply(outputs, as_rows=as_rows)
            return json_format.classify_reply(classify_response(task, outputs))

        call = Call(name, action.capitalize(), claim, body, translate, word)
        del body
        return await service.answer(call, version)


async def _reader(http: Any, claim: Claim, limits: Limits) -> tuple[int, partial[Body]]:
    """The body's size, and a way to parse it."""
    limits.check_bytes(http.content_length or 0, "the body has")
    encoding = http.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise ServingError(StatusCode.UNIMPLEMENTED, "a body may be compressed by gzip or deflate only")
    contents = bytearray()
    try:
        async with claim.arriving():
            if http.headers.get("Expect", "").lower() == "100-continue":
                http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            while chunk := await http.content.readany():
                limits.check_bytes(len(contents) + len(chunk), "the body has")
                claim.hold(len(contents) + len(chunk))
                contents += chunk
    except web.RequestPayloadError as error:
        raise invalid(f"the body could not be read: {error}") from None
    return len(contents), partial(_parsed, contents, encoding != "identity")


def _parsed(contents: Any, is_compressed: bool, limits: Limits) -> Body:
    return parse_body(inflated(contents, limits) if is_compressed else contents, limits)

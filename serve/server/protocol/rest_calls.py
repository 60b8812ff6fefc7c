"""Predict and Classify over REST: from the first byte of the body to the JSON of the reply."""

from collections.abc import Callable
from typing import Any

from aiohttp import web
from grpc import StatusCode

from serve.runtime.arrays import Arrays
from serve.runtime.servable import Task
from serve.server.bounds.budget import Claim
from serve.server.bounds.json_body import Body, inflated, parse_body
from serve.server.bounds.parsing import Limits
from serve.server.errors import ServingError, invalid
from serve.server.protocol import json_format
from serve.server.protocol.messages import classify_response
from serve.server.protocol.uploads import as_body, uploaded_files
from serve.server.service import Call, Service


async def answer(service: Service, action: str, named: Any, http: Any, claim: Claim) -> bytes:
    """`named` is a message whose model_spec says which model answers."""
    name = named.model_spec.name
    with service.counted(name, action, "REST"):
        body = await service.parser.run(*await _reader(http, action, claim, service.parser.limits))
        http.protocol.is_answering = True
        claim.hold(body.size)
        version, as_rows = service.resolve(named), "instances" in body.fields

        def translate(body: Body, limits: Limits) -> Task:
            limits.check_values(body.values)
            if action == "predict":
                task = json_format.predict_task(body, version.translator)
                return _ranked_classes_only(task) if body.is_upload else task
            return version.translator.classify_task(json_format.classify_request(body), limits)

        def word(task: Task, outputs: Arrays) -> bytes:
            if action == "predict":
                return json_format.predict_reply(outputs, as_rows=as_rows)
            return json_format.classify_reply(classify_response(task, outputs))

        call = Call(name, action.capitalize(), claim, body, translate, word)
        del body
        return await service.answer(call, version)


async def _reader(
    http: Any, action: str, claim: Claim, limits: Limits
) -> tuple[int, Callable[[Limits], Body]]:
    """The body's size, and a way to parse it."""
    limits.check_bytes(http.content_length or 0, "the body has")
    encoding = http.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise ServingError(StatusCode.UNIMPLEMENTED, "a body may be compressed by gzip or deflate only")
    contents: Any = bytearray()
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
    content_type, signature = http.headers.get("Content-Type", ""), http.query.get("signature_name", "")

    def parse(limits: Limits) -> Body:
        plain = contents if encoding == "identity" else inflated(contents, limits)
        files = uploaded_files(plain, content_type)
        return as_body(files, action, signature) if files else parse_body(plain, limits)

    return len(contents), parse


def _ranked_classes_only(task: Task) -> Task:
    """The score of every class would bury them."""
    if "scores" not in task.outputs:
        return task
    return task._replace(outputs=tuple(name for name in task.outputs if name != "probabilities"))

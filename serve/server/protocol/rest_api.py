"""TensorFlow Serving's REST API, with a model list, readiness and metrics."""

import asyncio
import os
import re
import ssl
from argparse import Namespace
from typing import Any

import msgspec
import prometheus_client
from aiohttp import web
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest

from serve.server.bounds.budget import Claim
from serve.server.bounds.rest_connections import Server
from serve.server.config_files import METRICS_PATH, read_metrics_path
from serve.server.errors import ServingError, invalid, settled
from serve.server.page import PAGE, PAGE_HEADERS
from serve.server.protocol.rest_calls import answer
from serve.server.service import SIGNATURES_FIELD, Service
from train.host.commands import UserError

_MODEL_URL = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>|/metadata|/provenance|:predict|:classify|:regress)"
)
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.ABORTED: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_CORS_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "POST, GET",
    "Access-Control-Allow-Headers": "Content-Type",
}


class RestApi:
    def __init__(self, service: Service, flags: Namespace, drain_seconds: float) -> None:
        self._service = service
        self._flags = flags
        path = flags.monitoring_config_file
        self._metrics_path = read_metrics_path(path) if path else METRICS_PATH
        self._runner = web.ServerRunner(
            Server(self._handle, service.budget, flags.max_connections), shutdown_timeout=drain_seconds
        )

    async def start(self, tls: ssl.SSLContext | None) -> None:
        host, port = self._flags.host, self._flags.rest_api_port
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, host, port, ssl_context=tls).start()
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise UserError(
                f"cannot listen on {host}:{port}: {reason}; see --rest_api_port and --host"
            ) from None

    async def drain(self) -> None:
        if self._runner.server:
            await self._runner.cleanup()

    async def _handle(self, request: Any) -> web.StreamResponse:
        connection, claim = request.protocol, Claim(self._service.budget)
        connection.begin(request)
        try:
            response = await self._respond(request, claim)
            if self._flags.rest_api_enable_cors_support:
                response.headers.update(_CORS_HEADERS)
            if not request.content.is_eof():
                response.force_close()
            # Sent here, so that the claim covers a reply that the client is slow to take.
            async with asyncio.timeout(self._service.budget.transfer_seconds):
                await response.prepare(request)
                await response.write_eof()
        except TimeoutError, ConnectionError:
            connection.drop()
        finally:
            connection.is_answering = False
            claim.release()
        return response

    async def _respond(self, request: web.BaseRequest, claim: Claim) -> web.Response:
        try:
            async with asyncio.timeout(self._flags.rest_api_timeout_in_ms / 1000):
                return await self._route(request, claim)
        except TimeoutError:
            return _failure(
                ServingError(StatusCode.DEADLINE_EXCEEDED, "no answer in --rest_api_timeout_in_ms")
            )
        except Exception as error:
            return _failure(settled(error))

    async def _route(self, request: web.BaseRequest, claim: Claim) -> web.Response:
        catalogue = self._service.catalogue
        path = self._predict_path() if (request.method, request.path) == ("POST", "/") else request.path
        if url := _MODEL_URL.fullmatch(path):
            if request.method == ("POST" if url["action"].startswith(":") else "GET"):
                # Besides its own call, this serves those that read nothing but a model_spec.
                named = GetModelMetadataRequest(model_spec=_spec(url), metadata_field=[SIGNATURES_FIELD])
                if url["action"] in (":predict", ":classify"):
                    reply = await answer(self._service, url["action"][1:], named, request, claim)
                    return web.Response(body=reply, content_type="application/json", charset="utf-8")
                return web.json_response(await self._describe(url["action"], named))
            if request.method == "OPTIONS" and self._flags.rest_api_enable_cors_support:
                return web.json_response({})
        elif request.method in ("GET", "HEAD"):
            if request.path == "/":
                return web.Response(text=PAGE, content_type="text/html", headers=PAGE_HEADERS)
            if request.path == "/v1/models":
                return web.json_response({"models": self._model_list()})
            if request.path == "/readyz":
                return web.json_response({"ready": catalogue.ready}, status=200 if catalogue.ready else 503)
            if request.path == "/healthz":
                return web.json_response({"alive": True})
            if request.path == self._metrics_path:
                headers = {"Content-Type": prometheus_client.CONTENT_TYPE_LATEST}
                return web.Response(body=prometheus_client.generate_latest(), headers=headers)
        code = StatusCode.INVALID_ARGUMENT if request.path.startswith("/v1/") else StatusCode.NOT_FOUND
        raise ServingError(
            code, f"{request.method} {request.path} is not part of the API; try GET /v1/models"
        )

    def _predict_path(self) -> str:
        if len(names := list(self._service.catalogue.models)) != 1:
            raise invalid(f"post to /v1/models/NAME:predict; the models are: {', '.join(names) or 'none'}")
        return f"/v1/models/{names[0]}:predict"

    async def _describe(self, action: str, request: Any) -> Any:
        service = self._service
        if action == "/metadata":
            metadata = _as_json(await service.metadata(request))
            del metadata["metadata"][SIGNATURES_FIELD]["@type"]
            return metadata
        if action == "/provenance":
            if not (provenance := service.resolve(request).servable.provenance):
                raise ServingError(
                    StatusCode.NOT_FOUND, "only models from serve.export record their provenance"
                )
            return msgspec.to_builtins(provenance)
        if action == ":regress":
            raise ServingError(StatusCode.UNIMPLEMENTED, "regress is not served; predict runs any signature")
        return _as_json(await service.status(request))

    def _model_list(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "versions": [
                    {"version": str(number), "runtime": model.serving[number].servable.runtime}
                    for number in sorted(model.serving, reverse=True)
                ],
                "labels": {label: str(number) for label, number in model.config.version_labels.items()},
            }
            for name, model in sorted(self._service.catalogue.models.items())
        ]


def _spec(url: re.Match[str]) -> dict[str, Any]:
    version = {"version": {"value": int(url["version"])}} if url["version"] else {}
    return {"name": url["name"], "version_label": url["label"], **version}


def _as_json(message: Any) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)


def _failure(error: ServingError) -> web.Response:
    return web.json_response({"error": str(error)}, status=_HTTP_STATUS.get(error.code, 500))

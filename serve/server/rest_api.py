"""TensorFlow Serving's REST API, with a model list, readiness and metrics."""

import asyncio
import os
import re
import ssl
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import msgspec
import prometheus_client
from aiohttp import web
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest

from serve.server import json_format
from serve.server.config_files import METRICS_PATH, read_metrics_path
from serve.server.errors import ServingError, as_serving_error, invalid
from serve.server.service import SIGNATURES_FIELD, Service
from train.contract.commands import UserError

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
        application = web.Application(client_max_size=flags.max_request_bytes)
        application.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(
            application, access_log=None, handler_cancellation=True, shutdown_timeout=drain_seconds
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

    async def _handle(self, request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(self._flags.rest_api_timeout_in_ms / 1000):
                response = await self._route(request)
        except TimeoutError:
            response = _failure(
                ServingError(StatusCode.DEADLINE_EXCEEDED, "no answer in --rest_api_timeout_in_ms")
            )
        except Exception as error:
            response = _failure(as_serving_error(error))
        if self._flags.rest_api_enable_cors_support:
            response.headers.update(_CORS_HEADERS)
        return response

    async def _route(self, request: web.Request) -> web.Response:
        catalogue = self._service.catalogue
        if url := _MODEL_URL.fullmatch(request.path):
            if request.method == ("POST" if url["action"].startswith(":") else "GET"):
                return web.json_response(await self._call(url, request))
            if request.method == "OPTIONS" and self._flags.rest_api_enable_cors_support:
                return web.json_response({})
        elif request.method in ("GET", "HEAD"):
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

    async def _call(self, url: re.Match[str], http: web.Request) -> Any:
        service, action = self._service, url["action"]
        spec = {"name": url["name"], "version_label": url["label"]}
        if url["version"]:
            spec["version"] = {"value": int(url["version"])}
        # Besides its own call, this serves those that read nothing but a model_spec.
        request = GetModelMetadataRequest(model_spec=spec, metadata_field=[SIGNATURES_FIELD])
        if action == ":predict":
            with service.counted(url["name"], "predict", "REST"):
                body = await self._body(http)
                version = service.resolve(request)
                task = json_format.predict_task(body, version.translator)
                outputs = await service.run(url["name"], "Predict", version, task)
                return json_format.predict_reply(outputs, as_rows="instances" in body)
        if action == ":classify":
            with service.counted(url["name"], "classify", "REST"):
                request = ClassificationRequest(model_spec=spec)
                json_format.fill_classify_request(request, await self._body(http))
                rows = (await service.classify(request)).result.classifications
                return {"results": [[[item.label, item.score] for item in row.classes] for row in rows]}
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

    async def _body(self, request: web.Request) -> dict[str, Any]:
        limit = self._flags.max_request_bytes
        try:
            if (request.content_length or 0) <= limit:
                return json_format.parse_body(await request.read())
        except web.HTTPRequestEntityTooLarge:
            pass
        except web.RequestPayloadError as error:
            raise invalid(f"the body could not be read: {error}") from None
        raise ServingError(
            StatusCode.RESOURCE_EXHAUSTED, f"the body is over {limit} bytes (--max_request_bytes)"
        )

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


def _as_json(message: Any) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)


def _failure(error: ServingError) -> web.Response:
    return web.json_response({"error": str(error)}, status=_HTTP_STATUS.get(error.code, 500))

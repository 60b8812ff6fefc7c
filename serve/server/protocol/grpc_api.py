"""TensorFlow Serving's gRPC services, with the standard health and reflection services."""

import asyncio
from argparse import Namespace
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import grpc
from grpc import StatusCode
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from tensorflow_serving.apis import model_service_pb2, prediction_service_pb2
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_management_pb2 import ReloadConfigRequest, ReloadConfigResponse
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from serve.runtime.arrays import Arrays
from serve.runtime.servable import Task
from serve.server.bounds.grpc_gate import Gate, Received
from serve.server.bounds.grpc_uploads import Uploads
from serve.server.bounds.wire import parse_message
from serve.server.errors import ServingError
from serve.server.models.catalogue import Catalogue
from serve.server.protocol.messages import classify_response, predict_response
from serve.server.service import Call, Service, signed
from train.host.commands import UserError

_FILES = {"PredictionService": prediction_service_pb2, "ModelService": model_service_pb2}
_SERVICES = [file.DESCRIPTOR.services_by_name[name].full_name for name, file in _FILES.items()]
_HEALTH_SECONDS = 0.2
_IDLE_MILLISECONDS, _HANDSHAKE_MILLISECONDS = 60_000, 10_000
_WINDOW_BYTES = 2**16  # what a client may send of a message before it is being read


class _Handlers:
    def __init__(self, service: Service, flags: Namespace) -> None:
        self._service = service
        self._flags = flags

    def by_service(self) -> list[Any]:
        plain = grpc.unary_unary_rpc_method_handler

        def small(method: Callable[[Any], Awaitable[Any]], kind: Any) -> Any:
            async def serve(request: Any, _: object) -> bytes:
                return (await method(request)).SerializeToString()

            return plain(serve, kind.FromString)

        predictions = {
            "Predict": plain(partial(self._answer, "Predict", PredictRequest)),
            "Classify": plain(partial(self._answer, "Classify", ClassificationRequest)),
            "GetModelMetadata": small(self._service.metadata, GetModelMetadataRequest),
            **dict.fromkeys(("Regress", "MultiInference"), plain(self._refuse)),
        }
        models = {
            "GetModelStatus": small(self._service.status, GetModelStatusRequest),
            "HandleReloadConfigRequest": small(self._reload, ReloadConfigRequest),
        }
        return list(map(grpc.method_handlers_generic_handler, _SERVICES, (predictions, models), strict=True))

    async def _answer(self, api: str, kind: Any, received: Received, _: object) -> bytes:
        service, claim = self._service, received.claim
        request, size = await service.parser.run(
            claim.bytes, partial(parse_message, kind, received.messages.pop())
        )
        name = request.model_spec.name
        with service.counted(name, api, "GRPC"):
            claim.hold(size)
            version = service.resolve(request)
            translator, packed = version.translator, self._flags.enable_serialization_as_tensor_content

            def word(task: Task, outputs: Arrays) -> bytes:
                if kind is PredictRequest:
                    response = predict_response(translator.signatures[task.signature], outputs, packed=packed)
                else:
                    response = classify_response(task, outputs)
                return signed(response, name, version, task.signature).SerializeToString()

            translate = translator.predict_task if kind is PredictRequest else translator.classify_task
            call = Call(name, api, claim, request, translate, word)
            del request
            return await service.answer(call, version)

    async def _reload(self, request: Any) -> Any:
        if not self._flags.enable_reload_config_rpc:
            raise ServingError(
                StatusCode.PERMISSION_DENIED, "the server runs without --enable_reload_config_rpc"
            )
        # Shielded, so that a client that gives up cannot leave the change half made.
        await asyncio.shield(self._service.catalogue.reload(request.config))
        return ReloadConfigResponse(status={})

    async def _refuse(self, *_: object) -> None:
        raise ServingError(StatusCode.UNIMPLEMENTED, "this call is not served; Predict runs any signature")


class GrpcApi:
    def __init__(self, service: Service, flags: Namespace) -> None:
        self._catalogue: Catalogue = service.catalogue
        options = {
            "grpc.max_receive_message_length": flags.max_request_bytes,
            "grpc.max_send_message_length": -1,
            "grpc.so_reuseport": 0,  # or a second server would silently take half of the connections
            "grpc.max_allowed_incoming_connections": flags.max_connections,
            "grpc.server_handshake_timeout_ms": min(_HANDSHAKE_MILLISECONDS, flags.transfer_timeout_in_ms),
            "grpc.max_connection_idle_ms": _IDLE_MILLISECONDS,
            "grpc.http2.bdp_probe": 0,
            "grpc.http2.lookahead_bytes": _WINDOW_BYTES,
            "grpc.per_message_decompression": 0,  # the gate inflates them, within the limits
        }
        self._server = grpc.aio.server(
            handlers=_Handlers(service, flags).by_service(),
            interceptors=[Gate(service.budget, service.parser, Uploads(flags.port, flags.max_request_bytes))],
            options=list((options | (flags.grpc_channel_arguments or {})).items()),
        )
        self._health = health.aio.HealthServicer()
        self._reported: dict[str, bool] = {}
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(
            (*_SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME), self._server
        )

    async def start(self, addresses: list[str], tls: Any) -> None:
        for address in addresses:
            try:
                if tls:
                    self._server.add_secure_port(address, _credentials(tls))
                else:
                    self._server.add_insecure_port(address)
            except RuntimeError:
                raise UserError(
                    f"cannot listen on {address}: it is in use, or not this machine's; see --port and --host"
                ) from None
        await self._report_health()
        await self._server.start()

    async def watch_health(self) -> None:
        while True:
            await asyncio.sleep(_HEALTH_SECONDS)
            await self._report_health()

    async def drain(self, seconds: float) -> None:
        await self._health.enter_graceful_shutdown()
        await self._server.stop(seconds)

    async def _report_health(self) -> None:
        states = dict.fromkeys(self._reported, False)
        states |= {name: bool(model.serving) for name, model in self._catalogue.by_name.items()}
        states |= dict.fromkeys(("", *_FILES, *_SERVICES), self._catalogue.ready)
        for name, serving in states.items() - self._reported.items():
            await self._health.set(name, "SERVING" if serving else "NOT_SERVING")
        self._reported = states


def _credentials(tls: Any) -> Any:
    pair = (tls.server_key.encode(), tls.server_cert.encode())
    return grpc.ssl_server_credentials([pair], tls.custom_ca.encode() or None, tls.client_verify)

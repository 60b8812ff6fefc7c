"""TensorFlow Serving's gRPC services, with the standard health and reflection services."""

import asyncio
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc import StatusCode
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.model_management_pb2 import ReloadConfigResponse

from serve.server.catalogue import Catalogue
from serve.server.errors import ServingError, UnknownModelError, as_serving_error
from serve.server.service import Service
from train.contract.commands import UserError

_SHORT_NAMES = ("PredictionService", "ModelService")
_SERVICES = tuple(f"tensorflow.serving.{name}" for name in _SHORT_NAMES)
_HEALTH_SECONDS = 0.2
_ONLY_MODEL = "towerline-only-model-bin"  # lets a client that was given no name find the model


def _rpc(method: Callable[[Any, Any], Awaitable[Any]]) -> Callable[[Any, Any, Any], Awaitable[Any]]:
    async def handler(self: Any, request: Any, context: Any) -> Any:
        try:
            return await method(self, request)
        except Exception as cause:
            error = as_serving_error(cause)
            # Not `abort`, whose exception would hold the request in a reference cycle.
            context.set_code(error.code)
            context.set_details(str(error))
            if isinstance(cause, UnknownModelError) and len(cause.served) == 1:
                context.set_trailing_metadata([(_ONLY_MODEL, cause.served[0].encode())])
            return None

    return handler


class _Handlers:
    def __init__(self, service: Service, flags: Namespace) -> None:
        self._service = service
        self._flags = flags

    @_rpc
    async def Predict(self, request: Any) -> Any:
        with self._service.counted(request.model_spec.name, "Predict", "GRPC"):
            return await self._service.predict(
                request, packed=self._flags.enable_serialization_as_tensor_content
            )

    @_rpc
    async def Classify(self, request: Any) -> Any:
        with self._service.counted(request.model_spec.name, "Classify", "GRPC"):
            return await self._service.classify(request)

    @_rpc
    async def GetModelMetadata(self, request: Any) -> Any:
        return await self._service.metadata(request)

    @_rpc
    async def GetModelStatus(self, request: Any) -> Any:
        return await self._service.status(request)

    @_rpc
    async def HandleReloadConfigRequest(self, request: Any) -> Any:
        if not self._flags.enable_reload_config_rpc:
            raise ServingError(
                StatusCode.PERMISSION_DENIED, "the server runs without --enable_reload_config_rpc"
            )
        # Shielded, so that a client that gives up cannot leave the change half made.
        await asyncio.shield(self._service.catalogue.reload(request.config))
        return ReloadConfigResponse(status={})

    @_rpc
    async def Regress(self, request: Any) -> Any:
        raise ServingError(StatusCode.UNIMPLEMENTED, "this call is not served; Predict runs any signature")

    MultiInference = Regress


class GrpcApi:
    def __init__(self, service: Service, flags: Namespace) -> None:
        self._catalogue: Catalogue = service.catalogue
        options = {
            "grpc.max_receive_message_length": flags.max_request_bytes,
            "grpc.max_send_message_length": -1,
            "grpc.so_reuseport": 0,  # or a second server would silently take half of the connections
        }
        self._server = grpc.aio.server(options=list((options | (flags.grpc_channel_arguments or {})).items()))
        self._health = health.aio.HealthServicer()
        self._reported: dict[str, bool] = {}
        handlers = _Handlers(service, flags)
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(handlers, self._server)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(handlers, self._server)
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
        states |= {name: bool(model.serving) for name, model in self._catalogue.models.items()}
        states |= dict.fromkeys(("", *_SHORT_NAMES, *_SERVICES), self._catalogue.ready)
        for name, serving in states.items() - self._reported.items():
            await self._health.set(name, "SERVING" if serving else "NOT_SERVING")
        self._reported = states


def _credentials(tls: Any) -> Any:
    pair = (tls.server_key.encode(), tls.server_cert.encode())
    return grpc.ssl_server_credentials([pair], tls.custom_ca.encode() or None, tls.client_verify)

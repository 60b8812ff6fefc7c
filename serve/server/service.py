"""The calls of the protocol, whichever transport brings them."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from serve.server import metrics
from serve.server.catalogue import Catalogue
from serve.server.errors import ServingError, as_serving_error, invalid
from serve.server.loading import Loaded
from serve.server.messages import classify_response, predict_response
from serve.server.servable import Task
from serve.server.tensors import Arrays

SIGNATURES_FIELD = "signature_def"


class Service:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    def resolve(self, request: Any) -> Loaded:
        """The version that answers. Call `run` before awaiting anything, or it may be unloaded."""
        return self.catalogue.find(request).resolve(request.model_spec)

    async def run(self, name: str, api: str, version: Loaded, task: Task) -> Arrays:
        start = time.monotonic()
        outputs = await version.scheduler.run(task)
        runtime = "OpenVINO" if version.servable.network else "TF1"
        metrics.runtime_latency.labels(name, api, runtime).observe((time.monotonic() - start) * 1e6)
        return outputs

    async def predict(self, request: Any, *, packed: bool) -> Any:
        version = self.resolve(request)
        task = version.translator.predict_task(request)
        outputs = await self.run(request.model_spec.name, "Predict", version, task)
        response = predict_response(version.servable.signatures[task.signature], outputs, packed=packed)
        return _signed(response, request, version, task.signature)

    async def classify(self, request: Any) -> Any:
        version = self.resolve(request)
        task = version.translator.classify_task(request)
        outputs = await self.run(request.model_spec.name, "Classify", version, task)
        return _signed(classify_response(task, outputs), request, version, task.signature)

    async def metadata(self, request: Any) -> Any:
        if set(request.metadata_field) != {SIGNATURES_FIELD}:
            raise invalid(f"metadata_field must be {SIGNATURES_FIELD!r}")
        version = self.resolve(request)
        response = GetModelMetadataResponse()
        response.metadata[SIGNATURES_FIELD].Pack(SignatureDefMap(signature_def=version.servable.signatures))
        return _signed(response, request, version)

    async def status(self, request: Any) -> Any:
        spec = request.model_spec
        if request.HasField("model_spec") and not spec.name:
            raise ServingError(StatusCode.NOT_FOUND, "there is no model without a name")
        versions = self.catalogue.find(request).versions
        numbers = [spec.version.value] if spec.HasField("version") else sorted(versions, reverse=True)
        response = GetModelStatusResponse()
        for number in numbers:
            if number not in versions:
                raise ServingError(
                    StatusCode.NOT_FOUND, f"model {spec.name!r} has never had a version {number}"
                )
            error = versions[number].error
            status = {"error_code": error.code.value[0], "error_message": str(error)} if error else {}
            response.model_version_status.add(version=number, state=versions[number].state, status=status)
        return response

    @contextmanager
    def counted(self, name: str, api: str, entrypoint: str) -> Iterator[None]:
        """Records a request in the metrics."""
        # Unknown names share a label, or clients could grow the metrics without end.
        name = name if name in self.catalogue.models else ""
        start, code = time.monotonic(), StatusCode.OK
        try:
            yield
            metrics.request_latency.labels(name, api, entrypoint).observe((time.monotonic() - start) * 1e6)
        except asyncio.CancelledError:
            code = StatusCode.CANCELLED
            raise
        except Exception as error:
            code = as_serving_error(error).code
            raise
        finally:
            metrics.requests.labels(name, code.name).inc()


def _signed(response: Any, request: Any, version: Loaded, signature: str = "") -> Any:
    spec = response.model_spec
    spec.name, spec.version.value, spec.signature_name = request.model_spec.name, version.number, signature
    return response

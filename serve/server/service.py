"""The calls of the protocol, whichever transport brings them."""

import asyncio
import math
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from serve.runtime.arrays import Arrays, size_in_bytes
from serve.runtime.servable import Task, check_shapes
from serve.server import metrics
from serve.server.bounds.budget import Budget, Claim
from serve.server.bounds.parsing import BYTES_OF_A_VALUE, Limits, Parser
from serve.server.bounds.slow_lane import SlowLane
from serve.server.errors import ServingError, as_serving_error, invalid
from serve.server.models.catalogue import Catalogue
from serve.server.models.loading import Loaded
from serve.server.pictures import Pictures
from serve.server.tally import count_answers, with_counted_outputs

SIGNATURES_FIELD = "signature_def"
_REPLY_TO_REQUEST = 4  # in values
_WORK_OF_A_VALUE = 256  # in bytes that take as long to copy


@dataclass
class Call:
    """A request for a model's answer, with its transport's ways to read it and to word the reply."""

    model: str
    api: str
    claim: Claim
    request: Any  # dropped once it has been translated, since the task holds a copy
    translate: Callable[[Any, Limits], Task]
    word: Callable[[Task, Arrays], bytes]


class Service:
    def __init__(self, catalogue: Catalogue, flags: Namespace) -> None:
        self.catalogue = catalogue
        self.budget = Budget(flags.max_held_request_bytes, flags.transfer_timeout_in_ms / 1000)
        self.parser = Parser(Limits(flags.max_request_bytes, flags.max_request_values))
        self._slow_lane = SlowLane(flags.max_decoding_bytes)

    def resolve(self, request: Any) -> Loaded:
        """The version that answers. Pass it to `answer` before awaiting anything, or it may be unloaded."""
        return self.catalogue.find(request).resolve(request.model_spec)

    async def answer(self, call: Call, version: Loaded) -> bytes:
        own_name = self.catalogue.by_name[call.model].name  # and not `default`, which it may answer to
        with version.in_use():
            task, pictures = await self.parser.run(call.claim.bytes, partial(_translated, call, version))
            call.request = None
            values = _reply_values(task, version.servable.signatures[task.signature])
            if values > (most := _REPLY_TO_REQUEST * self.parser.limits.values):
                message = (
                    f"the reply would hold over {most} values (see --max_request_values); send fewer rows"
                )
                raise ServingError(StatusCode.RESOURCE_EXHAUSTED, message)
            held = sum(map(size_in_bytes, task.inputs.values())) + values * BYTES_OF_A_VALUE
            call.claim.hold(held + (pictures.added_bytes if pictures else 0))
            start = time.monotonic()
            if pictures:
                chores = list(pictures.chores.values())
                task = pictures.task(await self._slow_lane.run(chores) if chores else [])
            outputs = await version.scheduler.run(with_counted_outputs(task, version.servable))
        count_answers(own_name, task, version.servable, outputs)
        outputs = {name: outputs[name] for name in task.outputs}
        runtime = "OpenVINO" if version.servable.network else "TF1"
        metrics.runtime_latency.labels(call.model, call.api, runtime).observe(
            (time.monotonic() - start) * 1e6
        )
        size = _WORK_OF_A_VALUE * sum(array.size for array in outputs.values())
        return await self.parser.run(size, lambda _: call.word(task, outputs))

    async def metadata(self, request: Any) -> Any:
        if set(request.metadata_field) != {SIGNATURES_FIELD}:
            raise invalid(f"metadata_field must be {SIGNATURES_FIELD!r}")
        version = self.resolve(request)
        response = GetModelMetadataResponse()
        response.metadata[SIGNATURES_FIELD].Pack(SignatureDefMap(signature_def=version.servable.signatures))
        return signed(response, request.model_spec.name, version)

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
        name = name if name in self.catalogue.by_name else ""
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


def signed(response: Any, name: str, version: Loaded, signature: str = "") -> Any:
    spec = response.model_spec
    spec.name, spec.version.value, spec.signature_name = name, version.number, signature
    return response


def _translated(call: Call, version: Loaded, limits: Limits) -> tuple[Task, Pictures | None]:
    task, servable = call.translate(call.request, limits), version.servable
    if not servable.provenance:
        return task, None
    check_shapes(task.inputs, servable.signatures[task.signature])
    version.scheduler.count_rows(task)
    return task, Pictures(servable, task, limits)


def _reply_values(task: Task, signature: Any) -> int:
    """As far as the signature tells. An open first dimension is taken for the batch."""
    rows = max((len(array) for array in task.inputs.values() if array.ndim), default=1)
    shapes = ([each.size for each in signature.outputs[name].tensor_shape.dim] for name in task.outputs)
    return sum(abs(math.prod(shape)) * (rows if shape[:1] == [-1] else 1) for shape in shapes)

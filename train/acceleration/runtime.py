"""Runs a network on OpenVINO: picture by picture for a server, or in bulk."""

import hashlib
import importlib
import importlib.util
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from train.host import cpu

type Array = NDArray[Any]

FLOAT32 = "f32"
_CAPABILITIES = {FLOAT32: "FP32", "bf16": "BF16", "f16": "FP16"}
_BULK_BATCH = 4  # a core then reads the weights once for several pictures


def is_installed(package: str = "openvino") -> bool:
    return importlib.util.find_spec(package) is not None


def import_without_telemetry(package: str) -> ModuleType:
    """Import `openvino` or `nncf`. Both fall back on silent stubs when their telemetry cannot be imported."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module(package)


@cache
def core() -> Any:
    return import_without_telemetry("openvino").Core()


def fastest_float_type() -> str:
    return core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()


def supports(float_type: str) -> bool:
    """Whether this CPU computes in `float_type`. OpenVINO would silently use another where it does not."""
    return _CAPABILITIES.get(float_type) in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def version() -> str:
    return import_without_telemetry("openvino").__version__


def machine() -> str:
    """What a result depends on besides the model: int8 sums overflow on some instructions."""
    facts = (core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"))
    return repr((version(), cpu.instruction_ceiling(), *facts))


def for_batches_of(rows: int, model: Any) -> Any:
    resized = model.clone()
    resized.reshape([rows, *list(model.input().get_partial_shape())[1:]])
    return resized


@dataclass(frozen=True)
class ModelFiles:
    """A model as OpenVINO saves it."""

    structure: bytes
    weights: bytes

    @classmethod
    def of(cls, model: Any) -> ModelFiles:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "network.xml")
            import_without_telemetry("openvino").save_model(model, path, compress_to_fp16=False)
            return cls.read(path)

    @classmethod
    def read(cls, path: Path) -> ModelFiles:
        return cls(path.read_bytes(), path.with_suffix(".bin").read_bytes())

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.structure)
        path.with_suffix(".bin").write_bytes(self.weights)

    def model(self) -> Any:
        return core().read_model(self.structure, self.weights)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(hashlib.sha256(self.structure).digest() + self.weights).hexdigest()


class _Requests:
    """A model compiled for `streams` callers at once, each of whom gets a share of the `threads`."""

    def __init__(self, model: Any, float_type: str, threads: int, streams: int) -> None:
        options = {"INFERENCE_PRECISION_HINT": float_type, "ENABLE_CPU_PINNING": False}
        options |= {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": str(streams)}
        self.compiled = core().compile_model(model, "CPU", options)
        self._idle: SimpleQueue[tuple[Any, Array, Array]] = SimpleQueue()
        for _ in range(streams):
            request = self.compiled.create_infer_request()
            request.get_input_tensor().data[:] = 0
            self._idle.put((request, request.get_input_tensor().data, request.get_output_tensor().data))

    def run(self, pictures: list[Array]) -> Array:
        request, pixels, outputs = self._idle.get()
        try:
            pixels[: len(pictures)] = pictures
            request.infer(share_outputs=True)
            return outputs[: len(pictures)].copy()
        finally:
            self._idle.put((request, pixels, outputs))


class Network:
    """A network compiled twice: to give one picture all the cores and, once needed, each core a picture."""

    def __init__(self, files: ModelFiles, float_type: str, threads: int = 0) -> None:
        self._model, self._float_type = for_batches_of(1, files.model()), float_type
        self._wide = _Requests(self._model, float_type, threads, streams=1)
        self.cores: int = self._wide.compiled.get_property("INFERENCE_NUM_THREADS")
        self._narrow: _Requests | None = None
        self._compiling = threading.Lock()

    def run(self, picture: NDArray[np.uint8], *, alone: bool) -> NDArray[np.float32]:
        """One picture's output. `alone` says that nothing else wants the cores."""
        return (self._wide if alone else self._for_each_core()).run([picture])[0]

    def warm_up(self) -> None:
        """A request's first run is slow."""
        blank = np.zeros(self._model.input().shape, np.uint8)[0]
        for alone in (True, *[False] * self.cores):
            self.run(blank, alone=alone)

    def _for_each_core(self) -> _Requests:
        with self._compiling:
            self._narrow = self._narrow or _Requests(self._model, self._float_type, self.cores, self.cores)
            return self._narrow


class BulkNetwork:
    """A network that keeps every core busy with a stream of pictures. It is compiled when first used."""

    def __init__(self, files: ModelFiles, float_type: str) -> None:
        self.files, self.float_type = files, float_type
        self._cores = cpu.core_count()
        self._requests: _Requests | None = None

    def compile(self) -> _Requests:
        """Raises RuntimeError if OpenVINO cannot run the model."""
        if not self._requests:
            model = for_batches_of(_BULK_BATCH, self.files.model())
            self._requests = _Requests(model, self.float_type, self._cores, self._cores)
        return self._requests

    def run(self, pictures: Iterable[Array]) -> Iterator[Array]:
        """The output for each picture, in order."""
        remaining, pending = iter(pictures), deque[Future[Array]]()
        with ThreadPoolExecutor(self._cores) as pool:
            while batch := list(islice(remaining, _BULK_BATCH)):
                pending.append(pool.submit(self.compile().run, batch))
                if len(pending) > 2 * self._cores:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()

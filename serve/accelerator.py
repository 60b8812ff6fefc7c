"""Runs a network on OpenVINO."""

import importlib
import importlib.util
import sys
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

FLOAT32 = "f32"
_CAPABILITIES = {FLOAT32: "FP32", "bf16": "BF16", "f16": "FP16"}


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


class Network:
    """A network compiled twice: to give one picture all the cores, and to give each core a picture."""

    def __init__(self, path: Path, float_type: str, threads: int = 0) -> None:
        # Without mapping, so that overwriting the files cannot change or crash a loaded version.
        model = core().read_model(path, config={"ENABLE_MMAP": False})
        shared = {"INFERENCE_PRECISION_HINT": float_type, "ENABLE_CPU_PINNING": False}
        wide = core().compile_model(
            model, "CPU", shared | {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        )
        self.cores: int = wide.get_property("INFERENCE_NUM_THREADS")
        narrow = core().compile_model(
            model, "CPU", shared | {"NUM_STREAMS": str(self.cores), "INFERENCE_NUM_THREADS": self.cores}
        )
        self._wide, self._narrow = _warm_requests(wide, 1), _warm_requests(narrow, self.cores)

    def logits(self, picture: NDArray[np.uint8], *, alone: bool) -> NDArray[np.float32]:
        """One picture's logits. `alone` says that nothing else wants the cores."""
        idle = self._wide if alone else self._narrow
        request, pixels, logits = idle.get()
        try:
            pixels[0] = picture
            request.infer(share_outputs=True)
            return logits[0].copy()
        finally:
            idle.put((request, pixels, logits))


def _warm_requests(compiled: Any, count: int) -> SimpleQueue[tuple[Any, NDArray[Any], NDArray[Any]]]:
    """Inference requests, each with views of its input and output."""
    idle: SimpleQueue[tuple[Any, NDArray[Any], NDArray[Any]]] = SimpleQueue()
    for _ in range(count):
        request = compiled.create_infer_request()
        request.get_input_tensor().data[:] = 0
        request.infer()
        idle.put((request, request.get_input_tensor().data, request.get_output_tensor().data))
    return idle

import os
from dataclasses import dataclass
from unittest import mock

import pytest
import tensorflow.compat.v1 as tf

from graphs.registry import TRANSFORMS
from tests.commands import TINY_NET, settings
from tests.gpu_rules import needs_cuda_build, without_gpu_kernel
from tests.in_process import compiled
from train.contract.settings import RunSettings
from train.host.cpu import core_count
from train.session.hardware import (
    Hardware,
    detect_hardware,
    keep_ops_on_one_thread,
    specialize,
    why_gpu_is_unused,
)

cpu_only = pytest.mark.skipif(
    bool(tf.config.list_physical_devices("GPU")), reason="needs a host without a GPU"
)


def test_towers_wrap_around_the_gpus_and_variables_stay_on_the_first(tmp_path):
    artifact = compiled(tmp_path / "graph.meta", "-c", TINY_NET, "--towers", 3, "--workers", 2)
    hardware = Hardware(["/gpu:0", "/gpu:1"], bfloat16=True, xla=True)
    nodes = specialize(artifact.training_graph, hardware).graph_def.node

    def devices(op, scope=""):
        return {node.device for node in nodes if node.op == op and node.name.startswith(scope)}

    for op in ("Unstage", "CropAndResize", "Conv2DBackpropFilter"):
        assert [devices(op, f"tower_{index}/") for index in range(3)] == [{"/gpu:0"}, {"/gpu:1"}, {"/gpu:0"}]
    assert devices("VarHandleOp", "conv") == devices("VarHandleOp", "optimizer") == {"/gpu:0"}
    assert devices("ResourceApplyAdam") == devices("CollectiveReduceV2") == {"/gpu:0"}
    assert devices("FIFOQueueV2") == devices("SaveV2") == {"/cpu:0"}
    assert {node.attr["communication_hint"].s for node in nodes if node.op == "CollectiveReduceV2"} == {
        b"nccl"
    }
    assert (
        hardware.describe(3) == "tower_0 on /gpu:0, tower_1 on /gpu:1, tower_2 on /gpu:0; bfloat16 with XLA"
    )


@needs_cuda_build
@pytest.mark.parametrize("recipe", ["default", "fast", "best", "classic"])
def test_every_op_of_a_recipe_has_a_gpu_kernel(tmp_path, tiny_graph, recipe):
    options = "--data", tiny_graph.with_suffix(".sample"), "--recipe", recipe, "--workers", 2
    assert not without_gpu_kernel(compiled(tmp_path / "graph.meta", "-c", TINY_NET, *options))


@needs_cuda_build
def test_an_op_without_a_gpu_kernel_would_be_found(tmp_path, registries):
    @TRANSFORMS.register
    @dataclass
    class Bytewise:
        def __call__(self, batch):
            return batch.with_pixels(tf.where(batch.random.chance(0.5), batch.pixels, batch.pixels[::-1]))

    options = settings(PIPELINE__train__transform="[Bytewise]")
    missing = without_gpu_kernel(compiled(tmp_path / "graph.meta", "-c", TINY_NET, *options))
    assert missing == {"tower_0/augment/Bytewise/Select: Select of ['uint8']"}


@cpu_only
def test_a_cpu_without_bfloat16_trains_in_float32(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert detect_hardware(RunSettings()) == Hardware(["/cpu:0"], bfloat16=False, xla=False)
    assert detect_hardware(RunSettings(precision="bfloat16")).bfloat16


@cpu_only
def test_a_driver_without_a_usable_gpu_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert why_gpu_is_unused() is None
    (tmp_path / "nvidia-smi").touch(0o755)
    assert "CUDA" in why_gpu_is_unused()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert why_gpu_is_unused() == "CUDA_VISIBLE_DEVICES hides it"


@pytest.mark.parametrize(
    ("device", "towers", "chosen", "expected"),
    [
        ("/gpu:0", 1, None, "1"),
        ("/cpu:0", core_count(), None, "1"),
        ("/cpu:0", core_count() - 1, None, str(core_count())),
        ("/gpu:0", 1, "4", "4"),
    ],
)
def test_ops_are_split_only_if_cores_would_idle_or_the_user_says_so(device, towers, chosen, expected):
    with mock.patch.dict(os.environ, {"TF_NUM_INTRAOP_THREADS": chosen} if chosen else {}, clear=True):
        keep_ops_on_one_thread(Hardware([device], bfloat16=False, xla=False), towers)
        assert os.environ.get("TF_NUM_INTRAOP_THREADS") == expected

"""The optional parts of networks, and the parts that users add."""

import sys

import pytest

from graphs import substitutes
from serve.exporting.options import ExportOptions
from serve.exporting.publishing import export
from tests.commands import TINY_NET, run, settings
from tests.in_process import assert_same_change, compiled, finished, stepping, variables_in
from train.contract.artifact import Artifact
from train.contract.runs import read_run

PLUGIN = """
from dataclasses import dataclass
from graphs.lazy import tf
from graphs.optimizers import Optimizer
from graphs.registry import BACKBONES, HEADS, OPTIMIZERS, TRANSFORMS

@BACKBONES.register
@dataclass
class DeadEnd:
    def __call__(self, images):
        images.conv(1, 4, "aside")
        return images.conv(3, 4, "conv")

@BACKBONES.register
@dataclass
class Tied:
    def __call__(self, images):
        images.conv(1, 3, "kept")
        weights, _ = images.net.get_params("kept")
        mixed = tf.nn.conv2d(images.output, tf.cast(weights, images.output.dtype), 1, "SAME")
        silent = images.conv(3, 3, "silent", relu=False, start="zero")
        return images.net.add("sum", "add", mixed + silent.output)

@HEADS.register
@dataclass
class Flat:
    def __call__(self, features):
        return features.avg_pool(16, 16, "pool").fc(8, "hidden", start="random")

@TRANSFORMS.register
@dataclass
class Negative:
    def __call__(self, batch):
        return batch.with_pixels(255 - batch.images)

@OPTIMIZERS.register
@dataclass(frozen=True)
class SignDescent(Optimizer):
    def update(self, variable, gradient, rate, step):
        return variable.assign_sub(rate * tf.sign(gradient))
"""


def moved_layers(artifact, steps, part=""):
    with stepping(artifact) as stepper:
        start = stepper.weights()
        stepper.train(steps, total_steps=steps)
        moved = [name for name, value in stepper.weights().items() if (value != start[name]).any()]
    return {name.split("/")[0] for name in moved if name.endswith(part)}


@pytest.fixture
def plugin(tmp_path, registries):
    (tmp_path / "mine.py").write_text(PLUGIN)
    yield settings(plugins=f"[{tmp_path / 'mine.py'}]")
    del sys.modules["mine"]


def test_a_layer_that_reads_get_params_and_one_that_starts_at_zero_both_learn(tmp_path, plugin):
    artifact = compiled(
        tmp_path / "graph.meta", "tied", "--towers", 2, *plugin, *settings(MODEL__head="Flat")
    )
    assert moved_layers(artifact, 4, "/weights") == {"kept", "silent", "hidden", "new_logits"}


def test_a_runs_configuration_finds_its_plugin_from_anywhere(tiny_run, tmp_path):
    run("build.graph", "-c", tiny_run / "config.yaml", cwd=tmp_path)
    assert Artifact(tmp_path / "graph.meta").manifest.identity == read_run(tiny_run).state.identity


def test_every_kind_of_plugin_trains_and_unused_layers_are_named_and_not_exported(tmp_path, capsys, plugin):
    own = plugin + settings(
        epochs=1,
        MODEL__head="Flat",
        PIPELINE__train__transform="[Negative]",
        OPTIMIZER__name="SignDescent",
    )
    artifact = compiled(tmp_path / "graph.meta", "deadend", "--towers", 2, *own)
    assert "Not reached by the loss: aside" in capsys.readouterr().out
    assert moved_layers(artifact, 2) == {"conv", "hidden", "new_logits"}
    stored = finished(artifact.path, tmp_path / "run")
    version = export(stored, tmp_path / "model", ExportOptions(accelerate=False, int8=False, check_images=1))
    layers = {name.split("/")[0] for name in variables_in(version / "variables/variables")}
    assert layers == {"conv", "hidden", "new_logits", "temperature", "detector"}


@pytest.mark.slow
def test_auxiliary_heads_learn_and_stay_out_of_the_export(tmp_path):
    options = settings(MODEL__backbone__auxiliary_heads=True, DATASET__batch_size=2, OPTIMIZER__name="Adam")
    artifact = compiled(tmp_path / "graph.meta", "googlenet", *options)
    assert {"auxiliary1_conv", "auxiliary2_logits", "conv1_7x7_s2"} <= moved_layers(artifact, 2)
    assert not any("auxiliary" in node.name for node in artifact.inference_graph.graph_def.node)


@pytest.mark.slow
def test_the_classic_vgg16_learns_with_fc6_and_fc7(tmp_path):
    options = settings(MODEL__head="FullyConnectedHead", PIPELINE__size=32, DATASET__batch_size=2)
    artifact = compiled(tmp_path / "graph.meta", "vgg16", *options, *settings(OPTIMIZER__name="Momentum"))
    assert {"fc6", "fc7", "conv1_1"} <= moved_layers(artifact, 2)


@pytest.mark.slow
def test_a_gradient_too_large_for_one_kernel_is_summed_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(substitutes, "_LARGEST_FLOAT32_GRADIENT", 200_000)
    outcomes = []
    for split in (False, True):
        options = settings(SPEED__substitutes=split, OPTIMIZER__name="Momentum", DATASET__batch_size=10)
        with stepping(compiled(tmp_path / "graph.meta", "-c", TINY_NET, *options)) as stepper:
            start = stepper.weights()
            stepper.train(3)
            outcomes.append(stepper.weights())
            assert (
                any("/substitute/" in node.name for node in stepper.program.meta_graph.graph_def.node)
                == split
            )
    assert_same_change(start, *outcomes, tolerance=0.01)

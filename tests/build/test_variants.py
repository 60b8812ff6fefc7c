"""The optional parts of networks, and the parts that users add."""

from graphs import substitutes
from tests.commands import TINY_NET, settings
from tests.in_process import assert_same_change, compiled, stepping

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

@HEADS.register
@dataclass
class Flat:
    def __call__(self, features):
        return features.avg_pool(16, 16, "pool").fc(8, "hidden", start="random")

@TRANSFORMS.register
@dataclass
class Negative:
    def __call__(self, batch):
        return batch.showing(255 - batch.images)

@OPTIMIZERS.register
@dataclass(frozen=True)
class SignDescent(Optimizer):
    def update(self, variable, gradient, rate, step):
        return variable.assign_sub(rate * tf.sign(gradient))
"""


def moved_layers(artifact, steps):
    with stepping(artifact) as stepper:
        start = stepper.weights()
        stepper.train(steps, total_steps=steps)
        return {
            name.split("/")[0] for name, value in stepper.weights().items() if (value != start[name]).any()
        }


def test_every_kind_of_plugin_trains_and_unused_layers_are_named(tmp_path, capsys, registries):
    (tmp_path / "mine.py").write_text(PLUGIN)
    own = settings(
        plugins=f"[{tmp_path / 'mine.py'}]",
        MODEL__head="Flat",
        PIPELINE__train__transform="[Negative]",
        OPTIMIZER__name="SignDescent",
    )
    artifact = compiled(tmp_path / "graph.meta", "deadend", "--towers", 2, *own)
    assert "Not reached by the loss: aside" in capsys.readouterr().out
    assert moved_layers(artifact, 2) == {"conv", "hidden", "new_logits"}


def test_auxiliary_heads_learn_and_stay_out_of_the_export(tmp_path):
    options = settings(MODEL__backbone__auxiliary_heads=True, DATASET__batch_size=2, OPTIMIZER__name="Adam")
    artifact = compiled(tmp_path / "graph.meta", "googlenet", *options)
    assert {"auxiliary1_conv", "auxiliary2_logits", "conv1_7x7_s2"} <= moved_layers(artifact, 2)
    assert not any("auxiliary" in node.name for node in artifact.inference_graph.graph_def.node)


def test_the_classic_vgg16_learns_with_fc6_and_fc7(tmp_path):
    options = settings(MODEL__head="FullyConnectedHead", PIPELINE__size=32, DATASET__batch_size=2)
    artifact = compiled(tmp_path / "graph.meta", "vgg16", *options, *settings(OPTIMIZER__name="Momentum"))
    assert {"fc6", "fc7", "conv1_1"} <= moved_layers(artifact, 2)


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
                any(node.op.startswith("__") for node in stepper.program.meta_graph.graph_def.node) == split
            )
    assert_same_change(start, *outcomes, tolerance=0.01)

import re
import subprocess
import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from tests.commands import ROOT, TINY_NET, settings
from tests.in_process import compiled, stepping, variables_in
from train.contract.artifact import Artifact
from train.host.commands import UserError

WIDE = settings(MODEL__backbone__width=128, DATASET__batch_size=4, OPTIMIZER__name="Momentum")


@pytest.fixture(scope="module")
def weights():
    shapes = {
        "conv1": (3, 3, 3, 128),
        "conv2": (3, 3, 128, 256),
        "conv3": (3, 3, 256, 512),
        "new_logits": (512, 6),
    }
    random = np.random.default_rng(0)
    return {
        f"{layer}/{part}": random.normal(0, 0.01, each).astype(np.float32)
        for layer, shape in shapes.items()
        for part, each in (("weights", shape), ("biases", shape[-1:]))
    }


def from_weights(folder, weights, *arguments):
    np.savez(folder / "weights.npz", **weights)
    scaling = settings(MODEL__scaling="{channel_order: RGB, mean: [128, 128, 128], deviation: [64, 64, 64]}")
    options = ["-c", TINY_NET, "--pretrained", folder / "weights.npz", *WIDE, *scaling, *arguments]
    return compiled(folder / "graph.meta", *options)


def test_stock_tensorflow_takes_a_step_as_build_md_shows(tiny_graph):
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "BUILD.md").read_text(), re.DOTALL)
    check = "import sys; assert not {'graphs', 'build', 'train'} & set(sys.modules)"
    command = [sys.executable, "-I", "-c", script + check]
    process = subprocess.run(command, cwd=tiny_graph.parent, capture_output=True, text=True, timeout=60)
    assert (process.returncode, process.stdout) == (0, "global step: 1\n"), process.stderr


def test_the_stored_graph_is_float32_with_queues_and_no_datasets(tiny_graph):
    nodes = Artifact(tiny_graph).training_graph.graph_def.node
    ops = {node.op for node in nodes}
    assert {"FIFOQueueV2", "Unpack", "ReadFile", "QueueDequeueManyV2"} <= ops
    assert not any("Dataset" in op or op == "VariableV2" for op in ops)
    assert not any(
        value.type == tf.bfloat16.as_datatype_enum for node in nodes for value in node.attr.values()
    )


def test_pretrained_layers_are_loaded_and_frozen_but_never_the_head(tmp_path, weights, capsys):
    artifact = from_weights(tmp_path, weights, *settings(MODEL__frozen_before="conv2"))
    assert "Not loaded: new_logits\nNew: new_logits\nFrozen: conv1\n" in capsys.readouterr().out
    assert len(artifact.contents) < weights["conv3/weights"].nbytes / 4
    initial = variables_in(artifact.initial_checkpoint)
    np.testing.assert_array_equal(initial["conv3/weights"], weights["conv3/weights"])
    assert not initial["new_logits/weights"].any()
    with stepping(artifact) as stepper:
        stepper.train(3, total_steps=3)
        moved = {name for name, value in stepper.weights().items() if (value != initial[name]).any()}
        assert stepper.program.step == 3
    assert {name.split("/")[0] for name in moved} == {"conv2", "conv3", "new_logits"}


@pytest.mark.parametrize("towers", [1, 2])
def test_each_train_op_moves_its_own_layers_at_its_own_rate(tmp_path, weights, towers):
    rates = settings(
        OPTIMIZER__schedule="Constant", OPTIMIZER__learning_rate=0.05, OPTIMIZER__new_learning_rate=0.5
    )
    with stepping(from_weights(tmp_path, weights, "--towers", towers, *rates)) as stepper:
        start = stepper.weights()
        stepper.train(1, "train_new")
        between = stepper.weights()
        stepper.train(1, "train_pretrained")
        end = stepper.weights()
        assert stepper.program.step == 0
        stepper.program.save(tmp_path / "after")
    # After one step, the velocity is the gradient.
    gradients = variables_in(tmp_path / "after")
    for name, rate, idle in [
        ("new_logits/weights", 0.5, (between, end)),
        ("conv3/biases", 0.05, (start, between)),
    ]:
        np.testing.assert_array_equal(idle[0][name], idle[1][name])
        gradient = gradients[f"optimizer/{name}/velocity"]
        assert np.vdot(start[name] - end[name], gradient) / np.vdot(gradient, gradient) == pytest.approx(
            rate, 1e-3
        )


def test_weight_decay_shrinks_weights_but_not_biases(tmp_path, weights):
    decay = settings(OPTIMIZER__schedule="Constant", OPTIMIZER__learning_rate=0, OPTIMIZER__weight_decay=0.25)
    with stepping(from_weights(tmp_path, weights, *decay)) as stepper:
        stepper.train(1)
        after = stepper.weights()
    np.testing.assert_allclose(after["conv1/weights"], 0.75 * weights["conv1/weights"])
    np.testing.assert_array_equal(after["conv1/biases"], weights["conv1/biases"])


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"conv2/biases": None}, [], "lacks conv2/biases"),
        ({"conv2/biases": np.zeros(7, np.float32)}, [], r"conv2/biases has shape \(7,\)"),
        ({}, settings(MODEL__frozen_before="conv22"), "did you mean conv2"),
        ({}, settings(PIPELINE__valid__transform="[RandomFlip]"), "PIPELINE.valid has a random transform"),
    ],
)
def test_a_build_that_cannot_be_right_writes_nothing(tmp_path, weights, changes, arguments, message):
    changed = {name: value for name, value in (weights | changes).items() if value is not None}
    with pytest.raises(UserError, match=message):
        from_weights(tmp_path, changed, *arguments)
    assert not (tmp_path / "graph.meta").exists()


def test_an_earlier_run_is_a_source_of_weights(tmp_path, tiny_run):
    artifact = compiled(tmp_path / "graph.meta", "-c", TINY_NET, "--pretrained", tiny_run)
    initial, trained = variables_in(artifact.initial_checkpoint), variables_in(tiny_run)
    np.testing.assert_array_equal(initial["conv2/weights"], trained["conv2/weights"])
    assert not initial["new_logits/weights"].any()


def test_the_step_as_stablehlo_takes_pictures_first_and_is_bfloat16(tmp_path):
    compiled(tmp_path / "graph.meta", "-c", TINY_NET, "--stablehlo", tmp_path / "step.mlir")
    program = (tmp_path / "step.mlir").read_text()
    assert "@main(%arg0: tensor<32x64x64x3xui8>" in program
    assert "mhlo.copy" not in program
    assert "select_and_scatter" not in program
    assert re.search(r"stablehlo.convolution.*-> tensor<3x3x32x64xbf16>", program)


@pytest.mark.parametrize("damage", [lambda data: data[:999], lambda data: b"text", lambda data: b""])
def test_a_damaged_graph_is_refused(tiny_graph, tmp_path, damage):
    (tmp_path / "graph.meta").write_bytes(damage(tiny_graph.read_bytes()))
    with pytest.raises(UserError, match="is damaged, or is not a graph"):
        Artifact(tmp_path / "graph.meta")


def test_a_graph_from_a_later_release_asks_for_an_upgrade(tiny_graph, tmp_path):
    later = tiny_graph.read_bytes().replace(b'"format_version":2', b'"format_version":9')
    (tmp_path / "graph.meta").write_bytes(later)
    with pytest.raises(UserError, match="format version 9; upgrade"):
        Artifact(tmp_path / "graph.meta")


@pytest.mark.slow
def test_a_run_can_go_on_under_another_layout_but_not_from_other_weights(tmp_path, weights):
    def identity(weights, *arguments):
        return from_weights(tmp_path, weights, *arguments).manifest.identity

    original = identity(weights)
    assert identity(weights, "--towers", 2, *settings(SPEED__substitutes=False, log_interval=1)) == original
    assert identity(weights | {"conv1/biases": 2 * weights["conv1/biases"]}) != original

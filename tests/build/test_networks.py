"""What must hold for every registered network, the documented plug-in included."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from build.config import load_config
from graphs.registry import BACKBONES
from tests.commands import TINY_NET, settings
from tests.in_process import FLOAT32, assert_same_change, compiled, stepping, variables_in
from train.contract import inference, training
from train.hardware import Hardware

load_config(None, None, TINY_NET, [])

# 14 images leave the last of four towers half empty. The head drops out, and images are mixed.
SMALL = settings(
    PIPELINE__size=32,
    PIPELINE__train__transform="[RandomCrop, RandomFlip, CutMix]",
    DATASET__batch_size=14,
    MODEL__head__dropout=0.2,
    OPTIMIZER__name="Momentum",
    OPTIMIZER__new_learning_rate=0.002,
    OPTIMIZER__schedule="Constant",
)
STEPS = 4


@pytest.fixture(scope="module", params=list(BACKBONES.components))
def network(request):
    return request.param


@pytest.fixture(scope="module")
def one_tower(network, tmp_path_factory):
    """The graph, its weights before and after a few float32 steps, and their checkpoint."""
    folder = tmp_path_factory.mktemp(network)
    artifact = compiled(folder / "graph.meta", network, *SMALL)
    with stepping(artifact) as stepper:
        stepper.train(STEPS)
        stepper.program.save(folder / "trained")
        return artifact, variables_in(artifact.initial_checkpoint), stepper.weights(), folder / "trained"


def test_four_towers_on_four_devices_give_one_towers_weights(network, one_tower, tmp_path):
    _, start, expected, _ = one_tower
    devices = [f"/cpu:{index}" for index in range(4)]
    artifact = compiled(tmp_path / "graph.meta", network, *SMALL, "--towers", 4)
    convolutions = [node for node in artifact.training_graph.graph_def.node if "Conv2D" in node.op]
    assert all(node.device == f"/device:GPU:{node.name[6]}" for node in convolutions)
    with stepping(artifact, Hardware(devices, bfloat16=False, xla=False)) as stepper:
        stepper.train(STEPS)
        assert stepper.program.step == STEPS
        assert_same_change(start, expected, stepper.weights(), tolerance=0.01)
        assert len(stepper.program.session.list_devices()) == 4


def test_xla_compiles_the_tower_as_one_cluster_with_the_same_numbers(one_tower):
    artifact, start, expected, _ = one_tower
    with stepping(artifact, Hardware(FLOAT32.devices, bfloat16=False, xla=True)) as stepper:
        trace, options = tf.RunMetadata(), tf.RunOptions(output_partition_graphs=True)
        for _ in stepper.feeder.stream(stepper.batches[:STEPS]):
            stepper.program.session.run("train_step", options=options, run_metadata=trace)
        assert_same_change(start, expected, stepper.weights(), tolerance=0.01)
    ops = [node.op for partition in trace.partition_graphs for node in partition.node]
    assert ops.count("_XlaRun") == 2  # the tower and the update
    assert not any("Conv2D" in op for op in ops)


def test_bfloat16_stays_close_to_float32_with_and_without_xla(one_tower):
    artifact, _, _, checkpoint = one_tower
    losses = []
    for bfloat16, xla in [(False, False), (True, False), (True, True)]:
        with stepping(artifact, Hardware(FLOAT32.devices, bfloat16, xla)) as stepper:
            stepper.program.restore(checkpoint)
            losses.append(stepper.train(2))
            ops = {node.op for node in stepper.program.meta_graph.graph_def.node}
            assert ("MaxPoolGrad" in ops) != xla
    for narrow in losses[1:]:
        assert narrow != losses[0]
        assert narrow == pytest.approx(losses[0], rel=0.01)


def test_the_inference_graph_gives_the_evaluations_logits(one_tower):
    artifact, _, _, checkpoint = one_tower
    dataset = artifact.manifest.dataset
    examples = dataset.splits["test"][::20]
    with stepping(artifact) as stepper:
        stepper.program.restore(checkpoint)
        (evaluated,) = [
            stepper.program.run(training.EVALUATE, "logits")[0] for _ in stepper.feeder.stream([examples])
        ]
    explain = artifact.inference_graph.signature_def[inference.EXPLAIN]
    files = [tf.io.gfile.GFile(f"{dataset.root}/{each.path}", "rb").read() for each in examples]
    with inference.open_inference(artifact, checkpoint, temperature=1) as session:
        fetches = [inference.LOGITS_TENSOR, explain.outputs["activation_map"].name]
        served, maps = session.run(fetches, {explain.inputs["image_bytes"].name: files})
    assert np.ptp(served) > 0.001
    np.testing.assert_allclose(served, evaluated[: len(examples)], atol=1e-5)
    assert maps.shape[0] == len(examples)
    assert 0 <= maps.min() <= maps.max() <= 1.0001

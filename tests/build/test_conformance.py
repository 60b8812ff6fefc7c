"""What must hold for every registered network, the documented plug-in included, with either kind of trunk.

The networks are shrunk. tests/test_published_networks.py takes each at its real size.
"""

import importlib.util
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image
from scipy.special import softmax

from build.config.resolving import load_config
from build.datasets.sample import draw_sample
from graphs.backbones import DINOv2, ResNet18, ResNet50, SigLIP2, googlenet, vgg
from graphs.registry import BACKBONES
from serve.exporting.options import ExportOptions
from serve.exporting.publishing import export
from serve.portable.converters import FORMATS
from serve.portable.stage import export_portable
from serve.runtime.servable import LoadOptions, Servable
from tests.commands import TINY_NET, settings
from tests.gpu_rules import needs_cuda_build, without_gpu_kernel
from tests.in_process import FLOAT32, assert_same_change, compiled, finished, stepping, variables_in
from train.contract import inference, training
from train.contract.runs import RunState, StoredRun
from train.session.hardware import Hardware

load_config(None, None, TINY_NET, [])

# 7 images leave the last of four towers half empty. The head drops out, and images are mixed.
SMALL = settings(PIPELINE__size=64, DATASET__batch_size=7)
LEARNING = SMALL + settings(
    PIPELINE__train__transform="[RandomCrop, RandomFlip, CutMix]",
    MODEL__head__dropout=0.2,
    MODEL__frozen_before="null",
    MODEL__pretrained="none",
    OPTIMIZER__name="Momentum",
    OPTIMIZER__new_learning_rate=0.002,
    OPTIMIZER__schedule="Constant",
)
STEPS = 2
FOUR_DEVICES = Hardware([f"/cpu:{index}" for index in range(4)], bfloat16=False, xla=False)


@pytest.fixture(scope="module", params=list(BACKBONES.components))
def network(request):
    with pytest.MonkeyPatch.context() as patch:
        for kind in (SigLIP2, DINOv2):
            patch.setattr(kind, "tower", replace(kind.tower, width=48, depth=1, heads=3))
        for kind in (ResNet18, ResNet50):
            patch.setattr(kind, "depths", (1, 1))
        patch.setattr(googlenet, "BLOCKS", {"3b": googlenet.BLOCKS["3a"]})
        patch.setattr(vgg, "STAGES", [(1, 16), (1, 16), (2, 32), (1, 64)])
        yield request.param


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A few of the built-in sample."""
    folder = tmp_path_factory.mktemp("photos") / "sample"
    draw_sample(folder)
    for split, kept in [("train", 8), ("test", 3)]:
        for shape in (folder / split).iterdir():
            for photo in sorted(shape.iterdir())[kept:]:
                photo.unlink()
    for other in set(folder.iterdir()) - {folder / "train", folder / "test"}:
        shutil.rmtree(other, ignore_errors=True)
    return folder


@pytest.fixture(scope="module")
def one_tower(network, photos, tmp_path_factory):
    """The graph, its weights before and after a few float32 steps, and their checkpoint."""
    folder = tmp_path_factory.mktemp(network)
    artifact = compiled(folder / "graph.meta", network, "--data", photos, *LEARNING)
    chance = np.random.default_rng(0)
    with stepping(artifact) as stepper:
        # Zeros would keep the gradient from the layers before them, and hide a misplaced bias.
        zeros = {name: value for name, value in stepper.weights().items() if not value.any()}
        stepper.assign({name: chance.normal(0, 0.03, value.shape) for name, value in zeros.items()})
        start = stepper.weights()
        for step, name in enumerate(["start", "interrupted"]):
            stepper.program.save(folder / name)
            stepper.train(step + 1, first=step)
        stepper.program.save(folder / "trained")
        return artifact, start, stepper.weights(), folder / "trained"


@pytest.fixture(scope="module")
def frozen(network, one_tower, tmp_path_factory):
    """The arguments that freeze the trunk which `one_tower` trained, and the graph of four towers."""
    artifact, _, weights, _ = one_tower
    folder = tmp_path_factory.mktemp(f"frozen-{network}")
    np.savez(
        folder / "weights.npz", **{name: value for name, value in weights.items() if "logits" not in name}
    )
    scaling = settings(MODEL__scaling="{channel_order: RGB, mean: [128, 128, 128], deviation: [64, 64, 64]}")
    data = "--data", artifact.manifest.dataset.root, "--pretrained", folder / "weights.npz"
    options = *data, *SMALL, *scaling, *settings(MODEL__trunk="frozen"), "--towers", 4
    return compiled(folder / "graph.meta", network, *options)


def quick_for(names):
    """Every network: those of these names always, and the others as slow tests."""
    cases = [
        pytest.param(name, marks=[] if name in names else pytest.mark.slow) for name in BACKBONES.components
    ]
    return pytest.mark.parametrize("network", cases, indirect=True, scope="module")


def learnt(weights):
    """Less the statistics, and the keys' biases, which a softmax cannot see."""
    return {name: value for name, value in weights.items() if not name.endswith(("mean", "key/biases"))}


def test_four_towers_on_four_devices_give_one_towers_weights(network, photos, one_tower, tmp_path):
    _, start, expected, checkpoint = one_tower
    artifact = compiled(tmp_path / "graph.meta", network, "--data", photos, *LEARNING, "--towers", 4)
    convolutions = [node for node in artifact.training_graph.graph_def.node if "Conv2D" in node.op]
    assert all(node.device == f"/device:GPU:{node.name[6]}" for node in convolutions)
    with stepping(artifact, FOUR_DEVICES) as stepper:
        stepper.program.restore(checkpoint.with_name("start"))
        stepper.train(STEPS)
        assert stepper.program.step == STEPS
        assert_same_change(start, learnt(expected), stepper.weights(), tolerance=0.02)
        assert len(stepper.program.session.list_devices()) == 4
    statistics = [name for name in expected if name.endswith("mean")]
    assert all((expected[name] == start[name]).all() for name in statistics)


def test_a_resumed_run_ends_with_the_same_bits(one_tower):
    artifact, _, expected, checkpoint = one_tower
    with stepping(artifact) as stepper:
        stepper.program.restore(checkpoint.with_name("interrupted"))
        stepper.train(STEPS, first=1)
        np.testing.assert_equal(stepper.weights(), expected)


@quick_for(["TinyNet", "ResNet18"])
def test_xla_compiles_the_tower_as_one_cluster_with_the_same_numbers(one_tower):
    artifact, start, expected, checkpoint = one_tower
    with stepping(artifact, Hardware(FLOAT32.devices, bfloat16=False, xla=True)) as stepper:
        stepper.program.restore(checkpoint.with_name("start"))
        _, ops = traced_steps(stepper, STEPS)
        assert_same_change(start, learnt(expected), stepper.weights(), tolerance=0.02)
    assert ops.count("_XlaRun") == 2  # the tower and the update
    assert not any("Conv2D" in op for op in ops)


@quick_for(["GoogLeNet"])
def test_bfloat16_stays_close_to_float32_and_under_xla_the_tower_is_still_one_cluster(one_tower):
    artifact, _, _, checkpoint = one_tower
    losses = []
    for bfloat16, xla in [(False, False), (True, False), (True, True)]:
        with stepping(artifact, Hardware(FLOAT32.devices, bfloat16, xla)) as stepper:
            stepper.program.restore(checkpoint)
            loss, ops = traced_steps(stepper, 1)
            losses.append(loss)
    assert "MaxPoolGrad" not in {node.op for node in stepper.program.meta_graph.graph_def.node}
    assert ops.count("_XlaRun") == 2
    for narrow in losses[1:]:
        assert narrow != losses[0]
        assert narrow == pytest.approx(losses[0], rel=0.03)


def traced_steps(stepper, steps):
    """The last loss, and the ops that the session really ran."""
    trace, options = tf.RunMetadata(), tf.RunOptions(output_partition_graphs=True)
    outputs = stepper.program.meta_graph.signature_def[training.TRAIN].outputs
    for _ in stepper.feeder.stream(stepper.batches[:steps]):
        totals, _ = stepper.program.session.run(
            [outputs["totals"].name, outputs["step"].name], options=options, run_metadata=trace
        )
    return totals[0], [node.op for partition in trace.partition_graphs for node in partition.node]


@needs_cuda_build
def test_every_op_on_a_gpu_has_a_kernel_there(one_tower, frozen):
    assert not without_gpu_kernel(one_tower[0]) | without_gpu_kernel(frozen)


@needs_cuda_build
@pytest.mark.parametrize("recipe", ["default", "fast", "best", "classic"])
@pytest.mark.slow
def test_so_does_every_op_of_each_recipe(network, photos, recipe, tmp_path):
    options = (
        "--data",
        photos,
        "--recipe",
        recipe,
        *settings(MODEL__pretrained="none", MODEL__trunk="learning"),
    )
    assert not without_gpu_kernel(compiled(tmp_path / "graph.meta", network, *options))


@quick_for(["GoogLeNet", "ResNet18"])
def test_every_signature_of_a_learnt_trunk_gives_the_evaluations_answers(one_tower, tmp_path):
    artifact, _, _, checkpoint = one_tower
    dataset = artifact.manifest.dataset
    examples = dataset.splits["test"][::4]
    with stepping(artifact) as stepper:
        stepper.program.restore(checkpoint)
        (logits,) = [
            stepper.program.run(training.EVALUATE, "logits")[0] for _ in stepper.feeder.stream([examples])
        ]
    run = StoredRun(tmp_path, artifact, checkpoint, Path(dataset.root), None, RunState({}, dataset.root))
    version = export(run, tmp_path / "model", ExportOptions(accelerate=False, int8=False, check_images=1))
    assert_signatures(version, run, examples, softmax(logits[: len(examples)], axis=1))


@quick_for(["SigLIP2"])
def test_a_frozen_trunk_gives_the_same_vectors_on_towers_in_openvino_and_in_the_export(
    frozen, tmp_path, store
):
    examples = frozen.manifest.dataset.splits["test"][::4]
    vectors = []
    for hardware in (FOUR_DEVICES, Hardware(FLOAT32.devices, bfloat16=True, xla=True)):
        with stepping(frozen, hardware) as stepper:
            for _ in stepper.feeder.stream([examples]):
                vectors.append(stepper.program.run(training.EMBED, "vectors")[0][: len(examples)])
    assert np.sum(vectors[0] * vectors[1], axis=1).min() > 0.999

    run = finished(frozen.path, tmp_path / "run")
    assert run.result.top1 > 0.5  # of six classes
    head = variables_in(run.checkpoint)
    logits = vectors[0] @ head["new_logits/weights"] + head["new_logits/biases"]
    expected = softmax(logits / run.result.temperature, axis=1)
    version = export(run, tmp_path / "model", ExportOptions(accelerate=True, int8=False, check_images=2000))
    assert_signatures(version, run, examples, expected)
    with closing(Servable(version, LoadOptions())) as servable:
        assert servable.runtime.startswith("OpenVINO")
        answer = servable.ask(inference.DEFAULT, files(run, examples))["probabilities"]
        np.testing.assert_allclose(answer, expected, atol=0.1)
        embedding = servable.ask(inference.EMBEDDING, files(run, examples))["embedding"]
        np.testing.assert_allclose(embedding, vectors[0], atol=1e-4)


def files(run, examples):
    return np.array([(run.data_root / each.path).read_bytes() for each in examples], object)


def assert_signatures(version, run, examples, probabilities):
    encoded, names = files(run, examples), np.array(run.artifact.manifest.dataset.classes, "S")
    pixels = np.stack([Image.open(run.data_root / each.path) for each in examples])
    features = [{"feature": {"image/encoded": {"bytes_list": {"value": [each]}}}} for each in encoded]
    records = np.array([tf.train.Example(features=each).SerializeToString() for each in features], object)
    inputs = {inference.PIXELS: pixels, inference.EXAMPLES: records}
    with closing(Servable(version, LoadOptions(accelerate=False))) as servable:
        answers = {name: servable.ask(name, inputs.get(name, encoded)) for name in servable.signatures}
    assert np.ptp(probabilities, axis=0).max() > 1e-4
    assert len(answers) == 6
    embedding = answers.pop(inference.EMBEDDING)["embedding"]
    for name, answer in answers.items():
        best = -np.sort(-probabilities)[:, : len(names) if name == inference.RANKING else 5]
        np.testing.assert_allclose(answer["scores"], best, atol=1e-4, rtol=1e-2)
        assert answer["classes"][:, 0].tolist() == names[probabilities.argmax(1)].tolist()
    head = variables_in(run.checkpoint)
    logits = embedding @ head["new_logits/weights"] + head["new_logits/biases"]
    np.testing.assert_allclose(
        softmax(logits / run.calibration.temperature, axis=1), probabilities, atol=1e-4, rtol=1e-2
    )
    np.testing.assert_array_equal(answers[inference.EXPLAIN]["picture"], pixels)
    maps = answers[inference.EXPLAIN]["activation_map"]
    assert maps[0].max() == pytest.approx(1) and maps[0].min() < 0.9
    np.testing.assert_allclose(maps[0], map_by_differences(run, pixels[:1]), atol=0.05)
    for name, kind in FORMATS.items():
        if all(map(importlib.util.find_spec, kind.packages)):
            export_portable(version, name, file := version.with_suffix(kind.suffix))
            np.testing.assert_allclose(
                kind.load(file.read_bytes())(pixels), probabilities, atol=1e-4, rtol=1e-2
            )


def map_by_differences(run, picture):
    """A place's heat is how much the best logit's lead over the mean gains when its features grow."""
    with inference.open_inference(run.artifact, run.checkpoint) as session:
        evidence = session.graph.get_operation_by_name("activation_map/mul").inputs[0]
        features, logits = session.run(
            [evidence, inference.LOGITS_TENSOR], {inference.PICTURES_TENSOR: picture}
        )
        nudges = 0.03 * features * np.eye(features[..., 0].size).reshape(-1, *features.shape[1:3], 1)
        pictures = {inference.PICTURES_TENSOR: picture.repeat(len(nudges), axis=0)}
        up, down = (
            session.run(inference.LOGITS_TENSOR, pictures | {evidence: features + each})
            for each in (nudges, -nudges)
        )
    gains = up - down
    heat = np.maximum(gains[:, logits.argmax()] - gains.mean(axis=1), 0).reshape(features.shape[1:3])
    return heat / heat.max()

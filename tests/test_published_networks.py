"""Each real network once, with its published weights."""

import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image
from safetensors.numpy import load_file, save_file

from build.artifact import anchor
from build.config.resolving import load_config
from build.weights import load_pretrained
from graphs.architecture import scale_pixels
from graphs.backbones import VGG16, DINOv2, GoogLeNet, ResNet18, ResNet50, SigLIP2
from graphs.heads import FullyConnectedHead
from graphs.network import Network, Speedups
from graphs.parameters import Parameters
from tests.in_process import compiled
from tests.readme import PRODUCTS, lay_out_photos, run_shell_lines
from tests.train.runs import result
from train.contract import inference
from train.contract.runs import read_run
from train.host.commands import UserError

ENDINGS = {
    GoogLeNet: lambda features: features.pooled("pool5").fc(1000, "loss3_classifier", relu=False),
    VGG16: lambda features: FullyConnectedHead()(features).fc(1000, "fc8", relu=False),
    ResNet18: lambda features: features.pooled("pool").fc(1000, "fc", relu=False),
    ResNet50: lambda features: features.pooled("pool").fc(1000, "fc", relu=False),
    SigLIP2: lambda features: features.pooled("pool"),
    DINOv2: lambda features: features.pooled("pool"),
}


@pytest.fixture(scope="module")
def reference(real_data):
    return {**np.load(real_data / "reference/logits.npz"), **np.load(real_data / "reference/backbones.npz")}


@pytest.mark.parametrize("backbone", ENDINGS, ids=lambda kind: kind.__name__)
def test_it_reproduces_the_reference(real_data, reference, backbone):
    source = str(real_data / "googlenet.npz") if backbone is GoogLeNet else backbone.default_weights
    pretrained = load_pretrained(source, backbone())
    assert not pretrained.unnamed
    with tf.Graph().as_default(), tf.Session() as session:
        images = scale_pixels(tf.constant(reference["images"], tf.float32), pretrained.scaling)
        output = ENDINGS[backbone](backbone()(Network(images, Parameters(), 1000, Speedups()).feed("data")))
        variables = tf.global_variables()
        values = {each.initializer.inputs[1]: pretrained.tensors[each.op.name] for each in variables}
        session.run(tf.variables_initializer(variables), values)
        np.testing.assert_allclose(
            session.run(output.output), reference[backbone.__name__.lower()], atol=1e-3
        )


def test_the_text_tower_reproduces_the_reference_and_reads_a_name_once(reference, store, monkeypatch):
    config = load_config("siglip2", None, None, [("DATASET.root", "photos")])
    pretrained = load_pretrained(config.weights_source, SigLIP2())
    *ids, long = anchor.token_ids(
        pretrained.weight_set.text, pretrained, [*reference["prompts"], "a b " * 99]
    )
    assert (ids, len(long), long[-1]) == (reference["prompt_ids"].tolist(), 64, 1)
    names, expected = ["Tulip", "Acura_RL-Sedan  2012", "向日葵"], reference["siglip2_text"]
    vectors = anchor.read_class_names(names, pretrained, config.settings)
    assert (np.sum(vectors * expected, axis=1) / np.linalg.norm(expected, axis=1)).min() > 0.9995
    monkeypatch.delattr(anchor, "token_ids")
    np.testing.assert_array_equal(
        anchor.read_class_names(names[::-1], pretrained, config.settings), vectors[::-1]
    )


def test_the_weights_of_a_deeper_resnet_are_refused(real_data, tmp_path):
    tensors = load_file(load_pretrained(ResNet18.default_weights).file)
    deeper = {name.replace("layer1.1", "layer1.2"): value.copy() for name, value in tensors.items()}
    save_file(tensors | deeper, tmp_path / "resnet20.safetensors")
    with pytest.raises(UserError, match="for a larger network: it also has layer1_2_conv1"):
        compiled(tmp_path / "graph.meta", "resnet18", "--pretrained", tmp_path / "resnet20.safetensors")


@pytest.mark.slow
def test_by_the_readme_one_photo_of_each_product_is_enough_and_the_map_finds_it(real_data, tmp_path, store):
    lay_out_photos(real_data, tmp_path)
    run_shell_lines(Path(sys.executable).parent, tmp_path)
    outcome = result(tmp_path / "out/runs/siglip2")
    assert (outcome["top1"], outcome["fit"]["anchor_weight"]) == (1, 0.5)

    stored, pictures = read_run(tmp_path / "out/runs/siglip2"), np.full((4, 224, 224, 3), 128, np.uint8)
    corners = [np.s_[row : row + 112, column : column + 112] for row in (0, 112) for column in (0, 112)]
    for picture, product, corner in zip(pictures, PRODUCTS, corners, strict=True):
        picture[corner] = Image.open(min((tmp_path / "photos/test" / product).iterdir())).resize((112, 112))
    output = stored.artifact.inference_graph.signature_def[inference.EXPLAIN].outputs["activation_map"].name
    with inference.open_inference(stored.artifact, stored.checkpoint) as session:
        maps = session.run(output, {inference.PICTURES_TENSOR: pictures}).repeat(16, 1).repeat(16, 2)
    assert all(heat[corner].sum() > 0.5 * heat.sum() for heat, corner in zip(maps, corners, strict=True))

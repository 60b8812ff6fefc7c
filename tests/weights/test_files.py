import os
import pickle
import struct

import ml_dtypes
import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

from build.weights import load_pretrained
from graphs.backbones import ResNet18
from graphs.weight_sets import IMAGENET
from train.host.commands import UserError

CHANCE = np.random.default_rng(0)
KERNEL, BIASES = CHANCE.normal(size=(3, 2, 3, 4)).astype("f4"), CHANCE.normal(size=4).astype("f4")
OIHW = np.ascontiguousarray(KERNEL.transpose(3, 2, 0, 1))


def save(path, tensors):
    if path.suffix == ".npz":
        np.savez(path, **tensors)
    elif path.suffix == ".safetensors":
        save_file(tensors, path)
    else:
        initializers = [onnx.numpy_helper.from_array(value, name) for name, value in tensors.items()]
        onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "net", [], [], initializers)), path)
    return str(path)


def save_pickle(path, pickled):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": ()})
        file.write(pickled)
    return str(path)


@pytest.mark.parametrize("suffix", [".npz", ".safetensors", ".onnx"])
@pytest.mark.parametrize(
    ("weights", "biases", "kernel", "layer", "order", "first_mean", "first_deviation"),
    [
        ("conv1_7x7_s2/weights", "conv1_7x7_s2/biases", KERNEL, "conv1_7x7_s2", "BGR", 104, 1),
        ("conv1/7x7_s2_w_0", "conv1/7x7_s2_b_0", OIHW, "conv1_7x7_s2", "BGR", 104, 1),
        ("conv1_1/weights", "conv1_1/biases", KERNEL, "conv1_1", "BGR", 103.939, 1),
        ("conv1_1_W", "conv1_1_b", KERNEL, "conv1_1", "RGB", 123.68, 1),
        ("features.17.weight", "features.17.bias", OIHW, "conv4_1", "RGB", 0.485 * 255, 0.229 * 255),
        ("vgg0_conv12_weight", "vgg0_conv12_bias", OIHW, "conv5_3", "RGB", 0.485 * 255, 0.229 * 255),
    ],
)
def test_each_convention_in_each_format(
    tmp_path, suffix, weights, biases, kernel, layer, order, first_mean, first_deviation
):
    loaded = load_pretrained(
        save(tmp_path / f"w{suffix}", {weights: kernel, biases: BIASES, "shape": np.ones(2)})
    )
    np.testing.assert_equal(dict(loaded.tensors), {f"{layer}/weights": KERNEL, f"{layer}/biases": BIASES})
    assert loaded.unnamed == ["shape"]
    assert loaded.scaling.channel_order == order
    assert (loaded.scaling.mean[0], loaded.scaling.deviation[0]) == pytest.approx(
        (first_mean, first_deviation)
    )


@pytest.mark.parametrize(
    ("name", "shape", "layer", "feature_map"),
    [
        ("pre_logits.fc1.weight", (2, 512, 7, 7), "fc6", (512, 7, 7)),
        ("classifier.0.weight", (2, 25088), "fc6", (512, 7, 7)),
        ("pre_logits.fc2.weight", (2, 6, 1, 1), "fc7", (6, 1, 1)),
        ("loss1/fc_w_0", (2, 2048), "loss1_fc", (128, 4, 4)),
        ("loss3/classifier_w_0", (1, 1, 2, 6), "loss3_classifier", (6, 1, 1)),
    ],
)
def test_a_dense_layer_gives_the_same_outputs_on_channels_last(tmp_path, name, shape, layer, feature_map):
    stored, features = CHANCE.normal(size=shape), CHANCE.normal(size=feature_map)
    weights = load_pretrained(save(tmp_path / "w.npz", {name: stored})).tensors[f"{layer}/weights"]
    expected = stored.reshape(2, -1) @ features.ravel()
    np.testing.assert_allclose(features.transpose(1, 2, 0).ravel() @ weights, expected, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, ml_dtypes.bfloat16])
def test_other_precisions_become_float32(tmp_path, dtype):
    tensor = load_pretrained(save(tmp_path / "w.safetensors", {"a/weights": KERNEL.astype(dtype)})).tensors
    np.testing.assert_array_equal(tensor["a/weights"], KERNEL.astype(dtype).astype("f4"), strict=True)


@pytest.mark.parametrize("protocol", [2, 3, 4])
@pytest.mark.parametrize(
    "layer", [[KERNEL, BIASES], {"weights": np.asfortranarray(KERNEL), "biases": BIASES}]
)
def test_pickles_of_python_3(tmp_path, protocol, layer):
    source = save_pickle(tmp_path / "w.npy", pickle.dumps(np.array({"conv1/7x7": layer}), protocol))
    expected = {"conv1_7x7/weights": KERNEL, "conv1_7x7/biases": BIASES}
    np.testing.assert_equal(dict(load_pretrained(source).tensors), expected)


def test_a_pickle_of_python_2_whose_strings_are_bytes(tmp_path):
    def string(data):
        return pickle.BINSTRING + struct.pack("<i", len(data)) + data

    def array(shape, code, order, data):
        dtype = b"cnumpy\ndtype\n" + string(code) + b"K\0K\1\x87R(K\3" + string(order) + b"NNNtb"
        start = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\1b\x87R"
        return start + b"(K\1" + shape + dtype + b"\x89" + data + b"tb"

    vector = array(b"K\4\x85", b"f4", b"<", string(BIASES.tobytes()))
    layers = b"]}" + string(b"fc8") + b"](" + vector + vector + b"esa"
    source = save_pickle(tmp_path / "w.npy", b"\x80\2" + array(b")", b"O8", b"|", layers) + b".")
    np.testing.assert_equal(
        dict(load_pretrained(source).tensors), {"fc8/weights": BIASES, "fc8/biases": BIASES}
    )


def test_a_pickle_runs_nothing(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "w.npy", {"conv1": [MakesFolder()]})
    np.savez(tmp_path / "w.npz", **{"conv1/weights": np.array(MakesFolder())})
    for name, message in (("w.npy", r"refused: it asks to run \w+.mkdir"), ("w.npz", "cannot read")):
        with pytest.raises(UserError, match=message):
            dict(load_pretrained(str(tmp_path / name)).tensors)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("tensor", "message"), [(np.full(2, np.nan), "not finite"), (np.ones(2, np.int8), "quantised")]
)
def test_a_bad_tensor_is_refused_only_when_it_is_used(tmp_path, tensor, message):
    tensors = load_pretrained(save(tmp_path / "w.npz", {"a/weights": KERNEL, "b/weights": tensor})).tensors
    assert "b/weights" in tensors and tensors["a/weights"].shape == KERNEL.shape
    with pytest.raises(UserError, match=f"b/weights.*{message}"):
        tensors["b/weights"]


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".safetensors", ".onnx"])
def test_a_truncated_file_is_named(tmp_path, suffix):
    path = tmp_path / f"w{suffix}"
    if suffix == ".npy":
        np.save(path, {"a": [KERNEL, BIASES]})
    else:
        save(path, {"a/weights": KERNEL})
    whole = path.read_bytes()
    for length in (0, 5, len(whole) // 2):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match=f"w{suffix} is"):
            load_pretrained(str(path))


def test_sources_that_are_not_usable_weights(tmp_path):
    np.save(tmp_path / "array.npy", KERNEL)
    (tmp_path / "w.pth").touch()
    (tmp_path / "lfs.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    save(tmp_path / "bn.npz", {"features.0.weight": OIHW, "features.1.weight": BIASES})
    save(tmp_path / "other.npz", {"blocks.0.weight": OIHW})
    save(tmp_path / "registers.npz", {"embeddings.register_tokens": BIASES})
    messages = {
        "other.npz": "no known network: it has blocks.0.weight",
        "registers.npz": "not DINOv2 without registers",
        "array.npy": "single array",
        "w.pth": "not a kind of weights",
        "lfs.onnx": "Git LFS pointer",
        "bn.npz": "without batch normalisation",
        "absent.npz": "do not exist",
        ".": "not a run folder",
    }
    for name, message in messages.items():
        with pytest.raises(UserError, match=message):
            load_pretrained(str(tmp_path / name))


def test_real_googlenet_as_python_2_pickles_and_as_onnx(tmp_path, real_data):
    expected = dict(np.load(real_data / "googlenet.npz"))
    for layout in ("list", "dict"):
        tensors = load_pretrained(str(real_data / f"reference/python2_{layout}.npy")).tensors
        np.testing.assert_equal(dict(tensors), {k: v for k, v in expected.items() if k.startswith("conv1_")})

    zoo = {}
    for name, value in expected.items():
        layer, part = name.split("/")
        words = layer.split("_", 2 if layer.startswith("inception") else 1)
        stored = value.transpose(3, 2, 0, 1) if value.ndim == 4 else value.T
        zoo[f"{'_'.join(words[:-1])}/{words[-1]}_{part[0]}_0"] = stored
    assert "inception_3a/1x1_b_0" in zoo
    np.testing.assert_equal(dict(load_pretrained(save(tmp_path / "g.onnx", zoo)).tensors), expected)


def test_a_file_in_our_own_names_gets_the_pixels_of_the_network_that_loads_it(tmp_path):
    source = save(tmp_path / "w.npz", {"conv1/weights": KERNEL, "conv1/mean": BIASES})
    assert load_pretrained(source).scaling.channel_order == "BGR"
    loaded = load_pretrained(source, ResNet18())
    assert (loaded.scaling, list(loaded.tensors)) == (IMAGENET, ["conv1/weights", "conv1/mean"])

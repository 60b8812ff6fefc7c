import msgspec
import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from build.weights import load_pretrained
from train.contract.artifact import MANIFEST_COLLECTION
from train.contract.manifest import FORMAT_VERSION, Dataset, Manifest, PixelScaling
from train.contract.runs import GRAPH_FILE, STATE_FILE, RunState
from train.host.commands import UserError

SCALING = PixelScaling("RGB", (1, 2, 3), (4, 5, 6))


@pytest.mark.parametrize("name", ["run", "run [2]"])
def test_a_run_gives_its_model_variables_and_its_scaling(tmp_path, name):
    folder = tmp_path / "written"
    with tf.Graph().as_default(), tf.Session() as session:
        for variable in (
            "conv/weights",
            "conv/biases",
            "conv/weights/Adam",
            "slots/conv/weights",
            "global_step",
        ):
            tf.Variable([float(len(variable))], name=variable)
        session.run(tf.global_variables_initializer())
        saver = tf.train.Saver(save_relative_paths=True)
        folder.mkdir()
        saver.save(session, str(folder / "model"), write_meta_graph=False)
        manifest = Manifest(FORMAT_VERSION, {}, [], Dataset("", [], {}, ""), SCALING, [], 1, 1, 1, "", {})
        tf.add_to_collection(MANIFEST_COLLECTION, msgspec.json.encode(manifest))
        saver.export_meta_graph(str(folder / GRAPH_FILE))
    (folder / STATE_FILE).write_bytes(msgspec.json.encode(RunState({}, "")))

    loaded = load_pretrained(str(folder.rename(tmp_path / name)))
    np.testing.assert_equal(dict(loaded.tensors), {"conv/weights": [12], "conv/biases": [11]})
    assert loaded.scaling == ("RGB", (1, 2, 3), (4, 5, 6))

    next((tmp_path / name).glob("model.data-*")).write_bytes(b"x")
    with pytest.raises(UserError, match="damaged or incomplete"):
        load_pretrained(str(tmp_path / name))

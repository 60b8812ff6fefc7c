"""An export under the releases that TensorFlow Serving's images hold, each installed for the purpose."""

import json
import os
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.images.drawing import encode, photo

OLDER_NUMPY = "numpy<2.6"  # under which TensorFlow 2.20 still imports
ASK = """
import json, pathlib, sys
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
files = tf.constant([pathlib.Path(path).read_bytes() for path in sys.argv[2:]])
print(json.dumps(model.signatures["serving_default"](image_bytes=files)["probabilities"].numpy().tolist()))
"""


@pytest.mark.slow
@pytest.mark.parametrize("release", ["2.20", "2.21"])
def test_an_opaque_animated_webp_gets_its_first_frames_answer(exported, tmp_path, release):
    if not (older_python := os.environ.get("TOWERLINE_TEST_OLDER_PYTHON")):
        pytest.skip("these releases need Python 3.13 or earlier: set TOWERLINE_TEST_OLDER_PYTHON")
    animation = bytearray(
        encode(photo(), "WEBP", save_all=True, append_images=[photo().rotate(180)], lossless=True)
    )
    animation[20] &= ~0x10  # the mark for alpha
    files = [tmp_path / "animation.webp", tmp_path / "frame.png"]
    files[0].write_bytes(animation)
    Image.open(files[0]).convert("RGB").save(files[1])
    python = tmp_path / "environment/bin/python"
    subprocess.run([older_python, "-m", "venv", python.parents[1]], check=True)
    subprocess.run(
        [python, "-m", "pip", "install", "--quiet", f"tensorflow~={release}.0", OLDER_NUMPY], check=True
    )
    answers = json.loads(subprocess.check_output([python, "-c", ASK, exported.version, *files]))
    np.testing.assert_allclose(*answers, atol=1e-5)

"""Tiny SavedModels for the server's tests.

`python -m tests.serve.models DIR` writes those that the conformance tests expect, and DIR/models.config.
"""

import os
import shutil
import sys
from pathlib import Path

import tensorflow.compat.v1 as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from serve.versions import WARMUP_FILE
from tests.serve.harness import predict_request

UPSTREAM = {"default": "saved_model_half_plus_two_cpu", "upstream": "saved_model_half_plus_two_2_versions"}


def signature(inputs, outputs, method=tf.saved_model.PREDICT_METHOD_NAME):
    def described(tensors):
        return {name: tf.saved_model.build_tensor_info(tensor) for name, tensor in tensors.items()}

    return tf.saved_model.build_signature_def(described(inputs), described(outputs), method)


def write_model(folder, offset, warmup_input="x", warmup_pipes=()):
    """y = x / 2 + offset, and a signature for each corner of the protocol."""
    with tf.Graph().as_default(), tf.Session() as session:
        shift = tf.Variable(float(offset), use_resource=True)
        total = tf.Variable(0.0, use_resource=True)
        x = tf.placeholder(tf.float32, [None, 1])
        count = tf.placeholder(tf.int32, [None])
        text = tf.placeholder(tf.string, [None])
        halves = tf.placeholder(tf.float16, [None])
        feature = tf.parse_example(text, {"x": tf.FixedLenFeature([1], tf.float32)})["x"]
        scores = tf.concat([feature / 2 + shift, feature], 1)
        labels = tf.tile([["mapped", "as given"]], [tf.size(text), 1])
        # Given a named pipe, this waits until the test opens the other end.
        with tf.control_dependencies([tf.write_file(text[0], "")]):
            pipe = tf.identity(text)
        classify = tf.saved_model.CLASSIFY_METHOD_NAME
        signatures = {
            "serving_default": signature({"x": x}, {"y": x / 2 + shift}),
            "pair": signature({"x": x, "count": count}, {"twice": x * 2, "next": count + 1}),
            "echo": signature({"text": text}, {"text": tf.identity(text), "text_bytes": tf.identity(text)}),
            "halves": signature({"halves": halves}, {"halves": halves * 2}),
            "parse": signature({"text": text}, {"number": tf.strings.to_number(text)}),
            "sum": signature({"x": x}, {"sum": tf.reduce_sum(x)}),
            "rows": signature({"x": x}, {"rows": tf.fill(tf.shape(x), tf.size(x))}),
            "add": signature({"x": x}, {"total": tf.identity(total.assign_add(tf.reduce_sum(x)))}),
            "wait": signature({"text": text}, {"pipe": pipe}),
            "classify": signature({"inputs": text}, {"classes": labels, "scores": scores}, classify),
            "score": signature({"inputs": text}, {"scores": feature}, classify),
        }
        session.run(tf.global_variables_initializer())
        builder = tf.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
    entry = PredictionLog()
    entry.predict_log.request.inputs[warmup_input].CopyFrom(tf.make_tensor_proto([[1.0]]))
    (folder / WARMUP_FILE).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as records:
        records.write(entry.SerializeToString())
        for path in warmup_pipes:
            request = predict_request("", {"text": [str(path)]}, "wait")
            records.write(PredictionLog(predict_log={"request": request}).SerializeToString())
    return folder


def model_config(name, base_path, extra=""):
    return f'config {{ name: "{name}" base_path: "{base_path}" model_platform: "tensorflow" {extra} }}'


def config_list(*configs):
    return f"model_config_list {{ {' '.join(configs)} }}"


def write_conformance_models(root):
    for version in (1, 2):
        write_model(root / "affine" / str(version), offset=version)
    every = "model_version_policy { all {} }"
    configs = [model_config("affine", root / "affine", every + ' version_labels { key: "stable" value: 1 }')]
    if data := os.environ.get("TOWERLINE_TEST_DATA"):
        for name, fixture in UPSTREAM.items():
            shutil.copytree(Path(data, "tf_serving", fixture), root / name, copy_function=shutil.copyfile)
            configs.append(model_config(name, root / name, every))
    (root / "models.config").write_text(config_list(*configs))
    return root / "models.config"


if __name__ == "__main__":
    print(write_conformance_models(Path(sys.argv[1]).absolute()))

"""Each kind of unfit graph is caught, wherever in the graph it hides."""

import pytest
import tensorflow.compat.v1 as tf

from serve.exporting.inspection import faults
from tests.serve.models import signature


def faults_of(network, edit=lambda graph_def: None):
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [None, 4], "x")
        described = signature({"x": x}, {"y": network(x)})
        meta_graph = tf.train.export_meta_graph()
    meta_graph.signature_def["serving_default"].CopyFrom(described)
    edit(meta_graph.graph_def)
    return "\n".join(faults(meta_graph))


def beside(unused):
    return lambda x: (unused(x), x + 1)[1]


def in_function(network, **options):
    return lambda x: tf.function(network, autograph=False, **options)(x)


def pinned(x):
    with tf.device("/gpu:1"):
        return x * 2


def in_python(x):
    return x + tf.reshape(tf.py_func(lambda: 1.0, [], tf.float32), [])


@pytest.mark.parametrize(
    ("network", "fault"),
    [
        (lambda x: tf.nn.dropout(x, rate=0.5), "is random"),
        (in_function(lambda x: x + tf.random.normal([])), "is random"),
        (in_python, "calls back into Python"),
        (in_function(in_python), "calls back into Python"),
        (beside(pinned), "pinned to /device:GPU:1"),
        (in_function(pinned), "pinned to /device:GPU:1"),
        (in_function(lambda x: x * 2, jit_compile=True), "forces XLA"),
        (beside(lambda x: tf.FIFOQueue(1, tf.float32)), "input queue"),
        (beside(lambda x: tf.write_file("file", "text")), "side effects"),
        (beside(lambda x: tf.Variable(0.0, name="Momentum")), "variable Momentum"),
        (lambda x: x * tf.placeholder(tf.float32, [], "keep_prob"), "needs keep_prob"),
        (tf.reduce_sum, "y is not the batch"),
        (tf.transpose, "y is not the batch"),
    ],
)
def test_an_unfit_graph_is_refused(network, fault):
    assert fault in faults_of(network)


@pytest.mark.parametrize(
    ("op", "fault"), [("HomeMade", "not one of TensorFlow's"), ("_MklRelu", "some builds")]
)
def test_an_op_that_the_server_lacks_is_refused(op, fault):
    assert fault in faults_of(tf.nn.relu, lambda graph_def: graph_def.node.add(name="extra", op=op))


def test_ops_that_no_built_in_network_uses_are_welcome():
    def network(x):
        mixed = tf.einsum("bi,ij->bj", tf.math.erf(x), tf.Variable(tf.eye(4), use_resource=True))
        return in_function(lambda rows: tf.math.cumsum(tf.map_fn(tf.math.softplus, rows), 1))(mixed)

    assert faults_of(network) == ""

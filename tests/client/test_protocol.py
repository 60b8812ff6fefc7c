"""The client's own messages against the official ones."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis import get_model_metadata_pb2, predict_pb2

from client import messages_pb2
from client.protocol import rows_of

OFFICIAL = {
    "PredictRequest": predict_pb2.PredictRequest,
    "PredictResponse": predict_pb2.PredictResponse,
    "GetModelMetadataRequest": get_model_metadata_pb2.GetModelMetadataRequest,
    "GetModelMetadataResponse": get_model_metadata_pb2.GetModelMetadataResponse,
    "SignatureMap": get_model_metadata_pb2.SignatureDefMap,
}


def assert_subset(ours, official):
    for field in ours.fields:
        twin = official.fields_by_name[field.name]
        kind = field.TYPE_INT32 if twin.type == twin.TYPE_ENUM else twin.type
        assert (field.number, field.type, field.is_repeated) == (twin.number, kind, twin.is_repeated)
        if field.message_type:
            assert_subset(field.message_type, twin.message_type)


@pytest.mark.parametrize("name", OFFICIAL)
def test_every_field_is_declared_as_in_the_official_protocol(name):
    assert_subset(getattr(messages_pb2, name).DESCRIPTOR, OFFICIAL[name].DESCRIPTOR)


STRINGS = [[b"", b"x" * 20_000], [b"ab", b"y" * 128]]
NUMBERS = [[0, 1], [200, 255]]


@pytest.mark.parametrize(
    ("dtype", "field"),
    [
        (tf.float32, "float_val"),
        (tf.float64, "double_val"),
        (tf.int32, "int_val"),
        (tf.uint8, "int_val"),
        (tf.int64, "int64_val"),
        (tf.string, "string_val"),
    ],
)
def test_both_encodings_of_a_tensor_are_read_as_tensorflow_reads_them(dtype, field):
    if dtype == tf.string:
        rows, packed = STRINGS, b"\0\xa0\x9c\x01\x02\x80\x01" + b"".join([*STRINGS[0], *STRINGS[1]])
    else:
        rows, packed = NUMBERS, np.array(NUMBERS, dtype.as_numpy_dtype).tobytes()
    shape = tf.TensorShape([2, 2]).as_proto()
    for values in [{"tensor_content": packed}, {field: [*rows[0], *rows[1]]}]:
        wire = TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=shape, **values).SerializeToString()
        with tf.Graph().as_default(), tf.Session() as session:
            assert session.run(tf.io.parse_tensor(wire, dtype)).tolist() == rows
        assert [list(row) for row in rows_of(messages_pb2.Tensor.FromString(wire))] == rows

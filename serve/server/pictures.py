"""Converts the pictures in a request to an export, where its graph could not decode them."""

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError

from client.pictures import PictureError, for_graph
from serve.server.errors import invalid
from serve.server.tensors import Arrays
from train.contract import inference


def decodable(signature: str, inputs: Arrays) -> Arrays:
    convert = _example_for_graph if signature == inference.EXAMPLES else for_graph
    try:
        return {
            name: np.array(list(map(convert, rows)), object) if rows.dtype == object else rows
            for name, rows in inputs.items()
        }
    except PictureError as error:
        raise invalid(str(error)) from None


def _example_for_graph(serialized: bytes) -> bytes:
    try:
        example = tf.train.Example.FromString(serialized)
    except DecodeError:
        return serialized  # the graph says what is wrong with it
    if inference.IMAGE_FEATURE not in example.features.feature:
        return serialized
    files = example.features.feature[inference.IMAGE_FEATURE].bytes_list.value
    if len(files) != 1 or (converted := for_graph(original := files[0])) is original:
        return serialized
    files[0] = converted
    return example.SerializeToString()

"""SavedModels as other tools write them."""

import json
from contextlib import closing

import pytest
import tensorflow as tf

from serve.runtime.errors import IncompleteModelError
from serve.runtime.servable import LoadOptions, Servable
from serve.server.bounds.json_body import parse_body
from serve.server.bounds.parsing import NO_LIMITS
from serve.server.protocol.json_format import predict_reply, predict_task
from serve.server.protocol.messages import Translator


def answer(folder, fields):
    body = parse_body(json.dumps(fields).encode(), NO_LIMITS)
    with closing(Servable(folder, LoadOptions())) as servable:
        outputs = servable.run(predict_task(body, Translator(servable.signatures)))
    return json.loads(predict_reply(outputs, as_rows=False))


def test_a_tensorflow_2_model_with_a_table_in_its_assets_and_a_default_input(tmp_path):
    (tmp_path / "words.txt").write_text("zero\none\n")
    model = tf.Module()
    columns = tf.string, tf.lookup.TextFileIndex.WHOLE_LINE, tf.int64, tf.lookup.TextFileIndex.LINE_NUMBER
    model.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), *columns), -1
    )
    model.scale = tf.Variable(10, dtype=tf.int64)
    zero = tf.constant(0, tf.int64)

    @tf.function(
        input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int64)], autograph=False
    )
    def look_up(words, offset=zero):
        return {"numbers": model.table.lookup(words) * model.scale + offset}

    tf.saved_model.save(model, str(tmp_path / "1"), look_up)
    (tmp_path / "words.txt").unlink()
    assert answer(tmp_path / "1", {"inputs": {"words": ["one", "zero"]}}) == {"outputs": [10, 0]}
    assert answer(tmp_path / "1", {"inputs": {"words": ["one"], "offset": 5}}) == {"outputs": [15]}


def test_other_tags_are_not_found(affine):
    with pytest.raises(IncompleteModelError, match="no MetaGraph tagged serve,gpu"):
        Servable(affine[1], LoadOptions(tags=["serve", "gpu"]))

"""Replays a version's warm-up records, so that its first client does not pay for lazy set-up."""

from collections.abc import Iterator
from pathlib import Path

import tensorflow.compat.v1 as tf
from grpc import StatusCode
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from serve.runtime.servable import Task
from serve.server.errors import ServingError, invalid
from serve.server.protocol.messages import Translator
from serve.versions import WARMUP_FILE

MAX_RECORDS = 1000
# Valid in TensorFlow Serving, so they must not stop a load; but these calls are not served here.
_SKIPPED = ("regress_log", "multi_inference_log")


def warmup_tasks(folder: Path, translator: Translator) -> Iterator[Task]:
    if not (folder / WARMUP_FILE).exists():
        return
    for count, record in enumerate(tf.io.tf_record_iterator(str(folder / WARMUP_FILE)), start=1):
        if count > MAX_RECORDS:
            raise invalid(f"{WARMUP_FILE} has more than {MAX_RECORDS} records")
        entry = PredictionLog.FromString(record)
        kind = entry.WhichOneof("log_type")
        if kind == "predict_log":
            yield translator.predict_task(entry.predict_log.request)
        elif kind == "classify_log":
            yield translator.classify_task(entry.classify_log.request)
        elif kind not in _SKIPPED:
            raise ServingError(StatusCode.UNIMPLEMENTED, f"{WARMUP_FILE}: record {count} is a {kind}")

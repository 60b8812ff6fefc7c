"""A run's event file, which TensorBoard reads."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf

from train.host.commands import UserError


class EventFile:
    """Replaces the folder's earlier event files. Unlike FileWriter, it fails in the thread that calls it."""

    def __init__(self, folder: Path, graph_def: Any) -> None:
        for stale in folder.glob("events.out.tfevents.*"):
            stale.unlink()
        self._path = folder / f"events.out.tfevents.{int(time.time())}"
        self._records = tf.io.TFRecordWriter(str(self._path))
        self._write(file_version="brain.Event:2")
        self._write(graph_def=graph_def.SerializeToString())

    def add_scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [tf.Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._write(step=step, summary=tf.Summary(value=values))

    def _write(self, **fields: Any) -> None:
        try:
            self._records.write(tf.Event(wall_time=time.time(), **fields).SerializeToString())
            self._records.flush()
        except tf.errors.OpError as error:
            raise UserError(f"cannot write {error.message}") from None

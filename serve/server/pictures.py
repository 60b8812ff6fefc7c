"""Makes the pictures in a request to an export slight, so that the queue never holds one that is costly.

A large picture is shrunk by the export's own decoder, which leaves one of the right size as it is. A format
that a graph cannot decode is converted on the way.
"""

import io
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image

from client.pictures import CONVERTED, HEAD_BYTES, PictureError, for_graph, format_of, may_lack_end
from serve.runtime.arrays import Array
from serve.runtime.servable import Servable, Task
from serve.server.bounds.parsing import Limits
from serve.server.bounds.picture_costs import Cost, picture_cost, raw_cost
from serve.server.bounds.slow_lane import Chore
from serve.server.bounds.wire import parse_message
from serve.server.errors import invalid
from train.contract import inference
from train.host.cpu import core_count

# For all the slight pictures that are decoded at once: a core's worth on OpenVINO, or eight on TensorFlow.
_SLIGHT_MEMORY = 2**27 // max(core_count(), 4)
_SLIGHT_WORK = 2**24


class Pictures:
    """The one input of a request to an export."""

    def __init__(self, servable: Servable, task: Task, limits: Limits) -> None:
        self._servable, self._task = servable, task
        ((self._name, rows),) = task.inputs.items()
        self._rows: Any = rows
        self.chores: dict[int, Chore] = {}  # by row; each gives what takes that row's place
        if task.signature == inference.PIXELS:
            self._plan_pixels(rows)
        else:
            self._plan_files(rows, limits)

    @property
    def added_bytes(self) -> int:
        return len(self.chores) * 3 * self._servable.picture_size**2

    def task(self, results: list[Any]) -> Task:
        """With the `results` of the chores."""
        if self._task.signature == inference.PIXELS:
            rows = np.stack(results) if results else self._rows
        else:
            rows = np.array(self._rows, object)
            for index, result in zip(self.chores, results, strict=True):
                rows[index] = result
        return self._task._replace(inputs={self._name: rows})

    def _plan_pixels(self, rows: Array) -> None:
        pixels = math.prod(rows.shape[1:3])
        if not _is_slight(cost := raw_cost(pixels)):
            cost = cost._replace(memory=cost.memory + 16 * pixels)  # as a file too
            self.chores = {
                index: Chore(cost, partial(self._shrunk_pixels, row)) for index, row in enumerate(rows)
            }

    def _plan_files(self, rows: Array, limits: Limits) -> None:
        is_wrapped = self._task.signature == inference.EXAMPLES
        wrap: Callable[[bytes], bytes] = inference.example_of if is_wrapped else bytes
        self._rows = []
        for index, row in enumerate(rows):
            contents = _file_in(row, limits) if is_wrapped else row
            try:
                cost = picture_cost(contents, self._servable.picture_size)
            except PictureError as error:
                raise invalid(str(error)) from None
            if (
                _is_slight(cost)
                and format_of(contents[:HEAD_BYTES]) not in CONVERTED
                and not may_lack_end(contents)
            ):
                self._rows.append(wrap(contents))
            else:
                self._rows.append(b"")
                self.chores[index] = Chore(cost, partial(self._shrunk_file, contents, wrap))

    def _shrunk_file(self, contents: bytes, wrap: Callable[[bytes], bytes]) -> bytes:
        try:
            return wrap(_png(self._servable.decode(for_graph(contents))))
        except PictureError as error:
            raise invalid(str(error)) from None

    def _shrunk_pixels(self, pixels: Array) -> Array:
        return self._servable.decode(_png(pixels))


def _is_slight(cost: Cost) -> bool:
    return cost.memory <= _SLIGHT_MEMORY and cost.work <= _SLIGHT_WORK


def _png(pixels: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=0)
    return file.getvalue()


def _file_in(serialized: bytes, limits: Limits) -> bytes:
    example, _ = parse_message(tf.train.Example, serialized, limits)
    files = example.features.feature[inference.IMAGE_FEATURE].bytes_list.value
    if len(files) != 1:
        raise invalid(f"each example needs the feature {inference.IMAGE_FEATURE}, with one file's bytes")
    return files[0]

"""Brings one version from its folder to the point where it can serve."""

import asyncio
import gc
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import tensorflow.compat.v1 as tf

from serve.runtime.servable import LoadOptions, Servable
from serve.server import metrics
from serve.server.config_files import Batching, read_batching, read_message
from serve.server.models.scheduler import Scheduler, count_rows
from serve.server.models.warmup import warmup_tasks
from serve.server.protocol.messages import Translator
from train.host.cpu import core_count

_POLL_SECONDS = 0.05
PER_MODEL_BATCHING_FILE = "batching_params.pbtxt"
# The rows of our exports are known to be independent, so their requests are merged and split unasked.
EXPORT_BATCHING = Batching(max_batch_size=256, max_enqueued_batches=8, num_batch_threads=2)


@dataclass
class Loaded:
    number: int
    servable: Servable
    translator: Translator
    scheduler: Scheduler
    _users: int = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1

    async def close(self) -> None:
        """Once the requests that have chosen this version have run."""
        while self._users:
            await asyncio.sleep(_POLL_SECONDS)
        await asyncio.to_thread(self.scheduler.close)
        await asyncio.to_thread(self.servable.close)


class Loader:
    def __init__(self, flags: Namespace) -> None:
        self._flags = flags
        tags = flags.saved_model_tags.split(",")
        self._options = LoadOptions(tags, _session_config(flags), flags.enable_acceleration)
        path = flags.batching_parameters_file
        self._given_batching = read_batching(path) if path else None

    def load(self, number: int, folder: Path) -> Loaded:
        gc.collect()  # a graph is full of cycles, so an unloaded version lingers until a full collection
        flags = self._flags
        servable = Servable(folder, self._options)
        try:
            if servable.network:
                servable.network.warm_up()
            batching = self._batching(servable)
            translator = Translator(servable.signatures, flags.enable_signature_method_name_check)
            if flags.enable_model_warmup:
                _warm_up(servable, translator, batching, flags.num_request_iterations_for_warmup)
        except BaseException:
            servable.close()
            raise
        return Loaded(number, servable, translator, Scheduler(servable, batching, flags.max_queued_requests))

    def _batching(self, servable: Servable) -> Batching | None:
        own_file = servable.folder / PER_MODEL_BATCHING_FILE
        if self._flags.enable_per_model_batching_parameters and own_file.exists():
            return read_batching(own_file)
        if self._given_batching:
            return self._given_batching
        if servable.provenance:
            threads = servable.network.cores if servable.network else EXPORT_BATCHING.num_batch_threads
            return replace(
                EXPORT_BATCHING, max_execution_batch_size=servable.rows_at_once, num_batch_threads=threads
            )
        return Batching() if self._flags.enable_batching else None


def _warm_up(servable: Servable, translator: Translator, batching: Batching | None, times: int) -> None:
    start = time.monotonic()
    for task in warmup_tasks(servable.folder, translator):
        if batching:
            count_rows(task, batching)
        for _ in range(max(times, 1)):
            servable.run(task)
    metrics.warmup_latency.labels(servable.folder.parent.name, "OK").observe((time.monotonic() - start) * 1e6)


def _session_config(flags: Namespace) -> tf.ConfigProto:
    either = flags.tensorflow_session_parallelism or core_count()
    config = tf.ConfigProto(
        intra_op_parallelism_threads=flags.tensorflow_intra_op_parallelism or either,
        inter_op_parallelism_threads=flags.tensorflow_inter_op_parallelism or either,
        gpu_options={"per_process_gpu_memory_fraction": flags.per_process_gpu_memory_fraction},
    )
    if flags.mixed_precision:
        rewrites = config.graph_options.rewrite_options
        rewrites.auto_mixed_precision_onednn_bfloat16 = rewrites.ON
    if flags.tensorflow_session_config_file:
        config.MergeFrom(read_message(flags.tensorflow_session_config_file, tf.ConfigProto()))
    return config

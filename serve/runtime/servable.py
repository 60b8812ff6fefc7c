"""One SavedModel in memory, and the choice of what runs its network."""

import copy
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions

from serve.runtime.acceleration import Engine, load_engine
from serve.runtime.arrays import Array, Arrays
from serve.runtime.errors import ShapeError
from serve.runtime.restoring import read_meta_graph, restore, restore_around_network
from serve.versions import read_provenance
from train.acceleration.runtime import Network
from train.contract.graph_walk import ancestors, node_name
from train.contract.inference import DEFAULT, LOGITS_TENSOR, PICTURES_TENSOR, PIXELS
from train.host.sessions import quick_to_compile

_CALLING_THREAD = -1  # as an inter-op thread pool
_CACHED_SUBGRAPHS = 64
_DECODING_SECONDS = 30
_ROWS_ON_A_CPU, _ROWS_ON_A_GPU = 4, 32  # more gain little on a CPU, and keep other requests waiting


@dataclass(frozen=True)
class LoadOptions:
    tags: Sequence[str] = ("serve",)
    session_config: Any = field(default_factory=tf.ConfigProto)
    accelerate: bool = True
    only_signature: str | None = None  # no other will be asked for, so less has to be loaded


class Task(NamedTuple):
    """What a request asks of a model."""

    signature: str
    inputs: Arrays
    outputs: tuple[str, ...]


class Servable:
    def __init__(self, folder: Path, options: LoadOptions, engine: Engine | None = None) -> None:
        """`engine` is the folder's, if the caller has loaded it already."""
        self.folder, self.provenance = folder, read_provenance(folder)
        form = self.provenance.acceleration if self.provenance and options.accelerate else None
        self._has_gpu = bool(tf.config.list_physical_devices("GPU"))
        engine = Engine("TensorFlow, on the GPU") if form and self._has_gpu else engine
        threads = options.session_config.intra_op_parallelism_threads
        self.runtime, self.network = engine or load_engine(folder, form, threads)
        self._network_output = form.output if form else LOGITS_TENSOR
        config = quick_to_compile(copy.copy(options.session_config))
        if self.network:
            # The cores already have a picture each; sharing out its resizing as well only adds wake-ups.
            config.intra_op_parallelism_threads = 1
            # Without the network, there is nothing to optimise.
            config.graph_options.rewrite_options.disable_meta_optimizer |= bool(options.only_signature)
        self._session = tf.Session(graph=tf.Graph(), config=config)
        self._subgraph = lru_cache(_CACHED_SUBGRAPHS)(self._compile)
        self._busy_threads: set[int] = set()
        try:
            loader, meta_graph = read_meta_graph(folder, options.tags)
            if self.network and options.only_signature:
                signature = meta_graph.signature_def[options.only_signature]
                restore_around_network(self._session, folder, meta_graph, signature, self._network_output)
            else:
                restore(self._session, folder, loader, options.tags)
        except BaseException:
            self.close()
            raise
        # Copies, which do not keep the whole MetaGraph alive.
        self.signatures = {name: copy.copy(signature) for name, signature in meta_graph.signature_def.items()}
        self._accelerated_signatures = (
            _needing_only(meta_graph, self._network_output) if self.network else set()
        )

    def run(self, task: Task) -> Arrays:
        signature = self.signatures[task.signature]
        outputs = task.outputs
        if self.provenance:
            check_shapes(task.inputs, signature)
            # They cost next to nothing beside the network, while each subset would have to be compiled.
            outputs = tuple(sorted(signature.outputs))
        feeds = tuple(signature.inputs[name].name for name in task.inputs)
        fetches = tuple(signature.outputs[name].name for name in outputs)
        if self.network and task.signature in self._accelerated_signatures:
            values = self._run_around(self.network, feeds, fetches, list(task.inputs.values()))
        elif self.provenance:
            # The decoders take a second to compile, so the signatures share them.
            (pictures,) = self._subgraph(feeds, (PICTURES_TENSOR,))(*task.inputs.values())
            later = tuple(name for name in fetches if name != PICTURES_TENSOR)
            found = dict(zip(later, self._subgraph((PICTURES_TENSOR,), later)(pictures), strict=True))
            values = [found.get(name, pictures) for name in fetches]
        else:
            values = self._subgraph(feeds, fetches)(*task.inputs.values())
        return {
            name: np.asarray(value, object if isinstance(value, bytes) else None)
            for name, value in zip(outputs, values, strict=True)
            if name in task.outputs
        }

    def ask(self, signature: str, rows: Array) -> Arrays:
        """Every output of a signature that has one input."""
        declared = self.signatures[signature]
        return self.run(Task(signature, dict.fromkeys(declared.inputs, rows), tuple(declared.outputs)))

    @property
    def rows_at_once(self) -> int:
        """For an export. OpenVINO gains nothing from a batch, and one picture a thread hides decoding."""
        return 1 if self.network else _ROWS_ON_A_GPU if self._has_gpu else _ROWS_ON_A_CPU

    @property
    def picture_size(self) -> int:
        return self.provenance.picture_size if self.provenance else 0

    def decode(self, contents: bytes) -> Array:
        """An export's own decoding and resizing, and nothing more."""
        encoded, decoded = (
            next(iter(self.signatures[key].inputs.values())).name for key in (DEFAULT, PIXELS)
        )
        options = tf.RunOptions(timeout_in_ms=_DECODING_SECONDS * 1000)
        return self._session.run(decoded, {encoded: np.array([contents], object)}, options)[0]

    def close(self) -> None:
        self._subgraph.cache_clear()
        self._session.close()
        self.network = None

    def _run_around(
        self,
        network: Network,
        feeds: tuple[str, ...],
        fetches: tuple[str, ...],
        inputs: list[Array],
    ) -> list[Any]:
        """The SavedModel's own preprocessing and ranking, with OpenVINO in between."""
        self._busy_threads.add(threading.get_ident())
        try:
            (pictures,) = self._subgraph(feeds, (PICTURES_TENSOR,), inline=True)(*inputs)
            outputs = [network.run(picture, alone=len(self._busy_threads) == 1) for picture in pictures]
            return self._subgraph((self._network_output,), fetches, inline=True)(np.stack(outputs))
        finally:
            self._busy_threads.remove(threading.get_ident())

    def _compile(
        self, feeds: tuple[str, ...], fetches: tuple[str, ...], *, inline: bool = False
    ) -> Callable[..., list[Any]]:
        options = CallableOptions(feed=feeds, fetch=fetches)
        if inline:
            options.run_options.inter_op_thread_pool = _CALLING_THREAD
        # Session.run would refuse shapes that TensorFlow Serving accepts, and it spends longer in Python.
        return self._session._make_callable_from_options(options)


def _needing_only(meta_graph: Any, tensor: str) -> set[str]:
    """The signatures that use the pictures only through `tensor`."""
    names = set()
    for name, signature in meta_graph.signature_def.items():
        outputs = [output.name for output in signature.outputs.values()]
        if node_name(PICTURES_TENSOR) not in ancestors(meta_graph.graph_def, outputs, fed=[tensor]):
            names.add(name)
    return names


def check_shapes(inputs: Arrays, signature: Any) -> None:
    for name, array in inputs.items():
        sizes = [dimension.size for dimension in signature.inputs[name].tensor_shape.dim]
        fits = all(wanted in (-1, size) for wanted, size in zip(sizes, array.shape, strict=False))
        if len(sizes) != array.ndim or not fits or not array.size:
            raise ShapeError(f"input {name!r} must have the shape {sizes}, where -1 is any size but 0")

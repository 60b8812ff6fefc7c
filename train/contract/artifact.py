"""Reads `graph.meta`: a stock MetaGraphDef whose collections hold the manifest and the inference graph."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from train.contract.manifest import FORMAT_VERSION, Manifest
from train.host.commands import UserError, command_line

MANIFEST_COLLECTION = "towerline/manifest"
INFERENCE_COLLECTION = "towerline/inference"
COPIES_SUFFIX = ".pictures"


class _Versioned(msgspec.Struct):
    format_version: int


class Artifact:
    """A compiled graph. Its manifest is at hand without importing TensorFlow."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.contents = path.read_bytes()
        try:
            manifest = _bytes_collection(self.contents, MANIFEST_COLLECTION)
            version = msgspec.json.decode(manifest, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise UserError(f"{path} has format version {version}; upgrade towerline to open it")
            self.manifest = msgspec.json.decode(manifest, type=Manifest)
        except DecodeError, LookupError, TypeError, msgspec.MsgspecError:
            raise UserError(f"{path} is damaged, or is not a graph that build.graph wrote") from None

    @property
    def initial_checkpoint(self) -> Path:
        return self.path.with_suffix("")

    @property
    def copies(self) -> Path:
        """The folder of converted pictures."""
        return self.path.with_suffix(COPIES_SUFFIX)

    def build_command(self, *changes: str) -> str:
        """The command that compiles this file again."""
        out = [] if self.path == Path("graph.meta") else ["--out", self.path]
        return command_line("build.graph", *self.manifest.build_arguments, *changes, *out)

    @cached_property
    def training_graph(self) -> Any:
        return _parse_meta_graph(self.contents)

    @cached_property
    def inference_graph(self) -> Any:
        """A float32 MetaGraphDef with the export's signatures, and no queue, device or augmentation."""
        return _parse_meta_graph(_bytes_collection(self.contents, INFERENCE_COLLECTION))


def checkpoint_digest(checkpoint: Path) -> str:
    # The index holds a checksum of every tensor.
    return hashlib.sha256(Path(f"{checkpoint}.index").read_bytes()).hexdigest()


def _parse_meta_graph(contents: bytes) -> Any:
    import tensorflow.compat.v1 as tf

    return tf.MetaGraphDef.FromString(contents)


def _bytes_collection(meta_graph: bytes, name: str) -> bytes:
    # By field number, because MetaGraphDef's own class comes only with all of TensorFlow.
    collection_def, key, value, bytes_list, items = 4, 1, 2, 2, 1
    entries = {_fields(entry, key)[0]: entry for entry in _fields(meta_graph, collection_def)}
    collection = _fields(entries[name.encode()], value)[0]
    return _fields(_fields(collection, bytes_list)[0], items)[0]


def _fields(message: bytes, number: int) -> list[bytes]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [field.data for field in fields if field.field_number == number]

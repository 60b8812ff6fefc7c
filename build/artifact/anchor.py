"""Has a text tower read the class names, for the head of a frozen trunk to start from."""

import re
from collections.abc import Sequence
from typing import Any

from build.artifact.layers import pretrained_values
from build.config.schema import FrozenSchema
from build.weights import Pretrained, hub
from graphs.lazy import tf
from graphs.network import Network
from graphs.parameters import Parameters
from graphs.weight_sets import Array, TextTower
from train.host import cpu
from train.host.commands import UserError

_TEXTS_AT_ONCE = 64
_WITHOUT = "-o FIT.anchor_weights=[0] fits without the class names"


def read_class_names(classes: Sequence[str], pretrained: Pretrained, settings: FrozenSchema) -> Array | None:
    """A unit vector for each class; None if the weights have no text tower, or the fit wants none."""
    import numpy as np

    from train.vectors.digests import graph_digest
    from train.vectors.store import Store

    tower = pretrained.weight_set.text if pretrained.weight_set else None
    has_layers = has_text_tower(pretrained)
    if not tower or not has_layers or not pretrained.file or not any(settings.FIT.anchor_weights):
        print("Class names: not read" + ("" if has_layers else ", as these weights have no text tower"))
        return None
    prompts = [prompt(settings.FIT.prompt, name).encode() for name in classes]
    print(f"Class names: read as in {prompts[0].decode()!r}", flush=True)
    narrow = cpu.has_bfloat16() and settings.precision != "float32"
    reader = _Reader(tower, pretrained, tf.bfloat16 if narrow else tf.float32)
    graph_def = reader.graph.as_graph_def()
    ops = graph_digest(graph_def, {node.name for node in graph_def.node})
    shelf = repr(("text", hub.checksum(pretrained.file), tower.tokenizer, ops, tf.__version__))
    store = Store(settings.store_megabytes)
    vectors = store.vectors(shelf, prompts)
    if unread := [text for text in dict.fromkeys(prompts) if text not in vectors]:
        read = dict(zip(unread, reader.read([text.decode() for text in unread]), strict=True))
        store.add_vectors(shelf, read)
        vectors |= read
    stacked = np.stack([vectors[text] for text in prompts])
    return stacked / np.linalg.norm(stacked, axis=1, keepdims=True)


def has_text_tower(pretrained: Pretrained | None) -> bool:
    tower = pretrained.weight_set.text if pretrained and pretrained.weight_set else None
    return bool(pretrained and tower and any(path.startswith(tower.prefix) for path in pretrained.tensors))


def prompt(template: str, class_name: str) -> str:
    """The tower has read only lower case, and a folder's name has other signs for its spaces."""
    return template.replace("{}", " ".join(re.split(r"[\s_-]+", class_name))).lower()


def token_ids(tower: TextTower, pretrained: Pretrained, texts: Sequence[str]) -> list[list[int]]:
    from tokenizers import Padding, Tokenizer, Truncation

    name = tower.tokenizer.partition("#")[0].rpartition("/")[2]
    beside = pretrained.file.with_name(name) if pretrained.file else None
    if beside and beside.is_file() and hub.is_file_of(tower.tokenizer, beside):
        file = beside
    else:
        file = hub.fetch(tower.tokenizer, f"and put it beside the weights; or {_WITHOUT}")
    tokenizer = Tokenizer.from_file(str(file)).compile()
    padding, truncation = Padding(length=tower.length, pad_id=0), Truncation(tower.length)
    return [each.ids for each in tokenizer.encode_batch(list(texts), padding=padding, truncation=truncation)]


class _Reader:
    """The text tower as a graph. Its weights are read only if there is something to read."""

    def __init__(self, tower: TextTower, pretrained: Pretrained, dtype: Any) -> None:
        from safetensors import SafetensorError, safe_open

        self._tower, self._pretrained, self._parameters = tower, pretrained, Parameters(pretrained=True)
        try:
            self._table = safe_open(str(pretrained.file), "np").get_slice(tower.token_table)
        except SafetensorError:
            raise UserError(
                f"{pretrained.origin} is not a .safetensors file with {tower.token_table}; {_WITHOUT}"
            ) from None
        with tf.Graph().as_default() as self.graph:
            self._rows = tf.placeholder(tf.float32, [None, tower.length, self._table.get_shape()[1]])
            net = Network(self._rows, self._parameters, classes=0, dtype=dtype)
            self._vectors = tf.cast(tower.read(net.feed("data")).output, tf.float32)

    def read(self, texts: Sequence[str]) -> list[Array]:
        import numpy as np
        from tqdm import tqdm

        ids, parameters = (
            token_ids(self._tower, self._pretrained, texts),
            self._parameters.having("pretrained"),
        )
        rows = {token: self._table[token : token + 1][0] for token in set().union(*ids)}
        vectors: list[Array] = []
        with tf.Session(graph=self.graph, config=tf.ConfigProto(device_count={"GPU": 0})) as session:
            values = pretrained_values(parameters, self._pretrained)
            feeds = {each.variable.initializer.inputs[1]: values.pop(each.path) for each in parameters}
            session.run([each.variable.initializer for each in parameters], feeds)
            del feeds
            for start in tqdm(range(0, len(ids), _TEXTS_AT_ONCE), "Reading names", leave=False, disable=None):
                batch = [[rows[token] for token in text] for text in ids[start : start + _TEXTS_AT_ONCE]]
                vectors += list(session.run(self._vectors, {self._rows: np.array(batch, np.float32)}))
        return vectors

"""Choose the signature that answers a question, from the model's metadata, and read its replies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from client.connection import Connection, ServerError
from client.protocol import BOOL, DOUBLE, FLOAT, STRING, rows_of, shape_of, string_tensor
from client.results import Explanation, Prediction, Result

_DEFAULT, _RANKING, _EXPLAIN = "serving_default", "ranking", "explain"
_DEFAULT_CLASSES = 5  # how many classes an export's other signatures give, beside `ranking`
_VERDICTS = {"unknown": BOOL, "labels": STRING}


@dataclass(frozen=True)
class _Call:
    signature: str
    input: str
    outputs: Sequence[str]

    def send(self, connection: Connection, images: Sequence[bytes]) -> list[Any]:
        reply = connection.predict(self.signature, {self.input: string_tensor(images)}, self.outputs)
        for name in self.outputs:
            if shape_of(reply[name])[:1] != [len(images)]:
                raise ServerError(f"the model's output {name!r} does not have one row for each image")
        return [reply[name] for name in self.outputs]


class Query:
    """The calls that get `top_k` classes, and perhaps an explanation, for a batch of images."""

    def __init__(self, connection: Connection, top_k: int, explain: bool) -> None:
        self._connection, self._top_k = connection, top_k
        signatures = connection.signatures()
        name = _RANKING if top_k > _DEFAULT_CLASSES and _RANKING in signatures else _DEFAULT
        image, outputs = _image_input(signatures, name), signatures[name].outputs
        verdicts = [key for key, kind in _VERDICTS.items() if key in outputs and outputs[key].dtype == kind]
        self._ranking = _Call(name, image, _score_outputs(outputs) + verdicts)
        self._explaining = None
        if explain:
            self._explaining = _Call(
                _EXPLAIN, _image_input(signatures, _EXPLAIN), ["picture", "activation_map"]
            )

    def answers(self, images: Sequence[bytes]) -> list[Result]:
        """Without their paths."""
        columns = dict(
            zip(
                self._ranking.outputs, map(rows_of, self._ranking.send(self._connection, images)), strict=True
            )
        )
        return [
            self._answer({name: rows[row] for name, rows in columns.items()}) for row in range(len(images))
        ]

    def explanations(self, images: Sequence[bytes]) -> Sequence[Explanation | None]:
        if not self._explaining:
            return [None] * len(images)
        pictures, maps = self._explaining.send(self._connection, images)
        (_, height, width, _), (_, rows, columns) = shape_of(pictures), shape_of(maps)
        return [
            Explanation(bytes(picture), (width, height), tuple(activations), (columns, rows))
            for picture, activations in zip(rows_of(pictures), rows_of(maps), strict=True)
        ]

    def _answer(self, row: Mapping[str, Sequence[Any]]) -> Result:
        scores = row[self._ranking.outputs[0]]
        names = row.get("classes", range(len(scores)))
        if len(names) != len(scores):
            raise ServerError(f"the model gives {len(names)} classes but {len(scores)} scores for an image")
        ranked = sorted(zip(names, scores, strict=True), key=lambda pair: -pair[1])
        return Result(
            "",
            tuple(Prediction(_text(name), score) for name, score in ranked[: self._top_k]),
            unknown=any(row.get("unknown", ())),
            labels=tuple(map(_text, filter(None, row["labels"]))) if "labels" in row else None,
        )


def _text(name: bytes | int) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else str(name)


def _image_input(signatures: Mapping[str, Any], name: str) -> str:
    if name not in signatures:
        raise ServerError(f"the model has no signature {name!r}, only: {', '.join(sorted(signatures))}")
    inputs = signatures[name].inputs
    if [tensor.dtype for tensor in inputs.values()] != [STRING]:
        found = [
            f"{key} ({'strings' if inputs[key].dtype == STRING else 'numbers'})" for key in sorted(inputs)
        ]
        raise ServerError(
            f"the model's signature {name!r} takes {', '.join(found) or 'nothing'}, but this client sends "
            "image files as one string input; serve.export makes such a model"
        )
    return next(iter(inputs))


def _score_outputs(outputs: Mapping[str, Any]) -> list[str]:
    """The output that holds the scores, then the one that names their classes, if the model has one."""
    floats = [name for name, tensor in outputs.items() if tensor.dtype in (FLOAT, DOUBLE)]
    if "scores" in floats and "classes" in outputs:
        return ["scores", "classes"]
    if "probabilities" in floats:
        return ["probabilities"]
    if len(floats) == 1:
        return floats
    raise ServerError(f"cannot tell which of the model's outputs holds scores: {', '.join(sorted(outputs))}")

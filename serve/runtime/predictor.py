"""An export's answers in this process, for a stream of images of which each fails alone."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from client.files import ImageFile, plain_cause, read_image
from client.results import Explanation, Prediction, Result
from serve.runtime.acceleration import load_engine
from serve.runtime.arrays import Array, Arrays
from serve.versions import Provenance, read_provenance
from train.contract.inference import DEFAULT, EXPLAIN, LABELS, UNKNOWN
from train.host.commands import UserError, load_tensorflow
from train.host.cpu import core_count


class Scored(NamedTuple):
    path: str
    probabilities: Array | None  # of each class; None if there is an error
    error: str | None = None
    unknown: bool = False
    labels: tuple[str, ...] | None = None


class Predictor:
    def __init__(self, version: Path, *, explains: bool = False) -> None:
        self.provenance = provenance_of_export(version)
        # The two are the bulk of a cold start, and neither needs the other.
        with ThreadPoolExecutor(1) as pool:
            engine = pool.submit(load_engine, version, self.provenance.acceleration)
            load_tensorflow()
            import tensorflow.compat.v1 as tf
            from google.protobuf.message import DecodeError

            from serve.runtime.servable import LoadOptions, Servable

            try:
                options = LoadOptions(only_signature=None if explains else DEFAULT)
                self._servable = Servable(version, options, engine.result())
            except (UserError, tf.errors.OpError, DecodeError, OSError, IndexError) as error:
                raise UserError(f"{version} cannot be loaded: {str(error).splitlines()[0]}") from None

    @property
    def runtime(self) -> str:
        return self._servable.runtime

    def scores[Source](
        self, sources: Iterable[Source], read: Callable[[Source], ImageFile]
    ) -> Iterator[Scored]:
        """In order. Only a few images are in memory at a time."""
        remaining, pending = iter(sources), deque[Future[list[Scored]]]()
        pool = ThreadPoolExecutor(threads := core_count())
        try:
            while batch := list(islice(remaining, self._servable.rows_at_once)):
                pending.append(pool.submit(lambda batch: self._score(list(map(read, batch))), batch))
                if len(pending) > 2 * threads:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def ranked(self, scored: Scored, top_k: int) -> Result:
        if scored.probabilities is None:
            return Result(scored.path, error=scored.error)
        best = np.argsort(-scored.probabilities, kind="stable")[:top_k]
        names, scores = self.provenance.classes, scored.probabilities
        predictions = tuple(Prediction(names[index], float(scores[index])) for index in best)
        return Result(scored.path, predictions, unknown=scored.unknown, labels=scored.labels)

    def explain(self, path: str) -> tuple[Array, Array]:
        """The picture that the network saw, and its activation map."""
        answer = self._run(EXPLAIN, [read_image(path)])
        return answer["picture"][0], answer["activation_map"][0]

    def classify_files(self, paths: Iterable[str], top_k: int, *, explain: bool) -> Iterator[Result]:
        for scored in self.scores(paths, read_image):
            result = self.ranked(scored, top_k)
            if explain and not result.error:
                picture, heat = self.explain(result.path)
                sizes: Any = picture.shape[1::-1], heat.shape[::-1]
                explanation = Explanation(picture.tobytes(), sizes[0], tuple(heat.ravel().tolist()), sizes[1])
                result = replace(result, explanation=explanation)
            yield result

    def close(self) -> None:
        self._servable.close()

    def _score(self, files: list[ImageFile]) -> list[Scored]:
        import tensorflow.compat.v1 as tf

        readable = [file for file in files if not file.error]
        try:
            outputs = self._run(DEFAULT, readable) if readable else {}
        except tf.errors.OpError as error:
            if len(files) == 1:
                return [Scored(files[0].path, None, plain_cause(error.message.partition("\n\t")[0]))]
            return [scored for file in files for scored in self._score([file])]
        rows = ({name: values[row] for name, values in outputs.items()} for row in range(len(readable)))
        return [
            Scored(file.path, None, file.error) if file.error else _scored(file.path, next(rows))
            for file in files
        ]

    def _run(self, signature: str, files: list[ImageFile]) -> Arrays:
        return self._servable.ask(signature, np.array([file.contents for file in files], object))


def _scored(path: str, row: Arrays) -> Scored:
    labels = tuple(name.decode() for name in row[LABELS] if name) if LABELS in row else None
    return Scored(path, row["probabilities"], None, bool(row.get(UNKNOWN)), labels)


def provenance_of_export(version: Path) -> Provenance:
    if not (provenance := read_provenance(version)):
        raise UserError(f"{version} is not a towerline export; serve it, and ask it with client/predict.py")
    return provenance

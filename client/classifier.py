"""Classify many files at once, so that a bad one fails alone."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from grpc import StatusCode

from client.connection import Connection, ServerError
from client.files import ImageFile, plain_cause, read_batches
from client.pictures import PictureError, for_graph
from client.results import DEFAULT_TOP_K, Prediction, Result
from client.signatures import Query

DEFAULT_BATCH_SIZE = 8
DEFAULT_CONCURRENCY = 4

# What one bad image, or too many at once, can cause. Any other failure would meet every request alike.
_REQUEST_FAULTS = (StatusCode.INVALID_ARGUMENT, StatusCode.RESOURCE_EXHAUSTED)

_Sent = tuple[list[ImageFile], Future[list[Result]]]


class Classifier:
    """Asks a served model about images. Creating one reads the model's metadata."""

    def __init__(self, connection: Connection, top_k: int = DEFAULT_TOP_K, *, explain: bool = False) -> None:
        if top_k < 1:
            raise ValueError("top_k must be at least 1")
        self._connection = connection
        self._query = Query(connection, top_k, explain)

    def classify(self, image: bytes) -> tuple[Prediction, ...]:
        """The best classes for one encoded image. A bad image raises ServerError."""
        return self.answer(image).predictions

    def answer(self, image: bytes) -> Result:
        """As `classify`, with `unknown` and the labels."""
        try:
            return self._query.answers([for_graph(image)])[0]
        except PictureError as error:
            raise ServerError(str(error), StatusCode.INVALID_ARGUMENT) from None

    def classify_files(
        self,
        paths: Iterable[str | Path],
        batch_size: int = DEFAULT_BATCH_SIZE,
        concurrency: int = DEFAULT_CONCURRENCY,
    ) -> Iterator[Result]:
        """A result for each path, in order. Only a failure of the server itself raises ServerError."""
        pool = ThreadPoolExecutor(concurrency)
        pending: deque[_Sent] = deque()
        try:
            for batch in read_batches(paths, batch_size):
                pending.append((batch, pool.submit(self._ask, batch)))
                if len(pending) > 2 * concurrency:  # bounds the files held in memory
                    yield from self._take_oldest(pending)
            while pending:
                yield from self._take_oldest(pending)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _take_oldest(self, pending: deque[_Sent]) -> list[Result]:
        batch, answer = pending.popleft()
        try:
            return answer.result()
        except ServerError as error:
            if error.code == StatusCode.DEADLINE_EXCEEDED:
                self._connection.signatures()  # raises if the server, and not this batch, is at fault
                return _failed(batch, error)
            if error.code not in _REQUEST_FAULTS:
                raise
        # TensorFlow Serving merges concurrent requests, and one bad image fails them all. So the search
        # for the culprit waits until none of our other requests is in flight.
        wait([answer for _, answer in pending])
        return self._isolate(batch)

    def _isolate(self, files: Sequence[ImageFile]) -> list[Result]:
        """Halve a refused request until the files at fault stand alone."""
        results = []
        middle = len(files) // 2
        for half in (files[:middle], files[middle:]):
            try:
                results += self._ask(half)
            except ServerError as error:
                if error.code not in (*_REQUEST_FAULTS, StatusCode.DEADLINE_EXCEEDED):
                    raise
                results += self._isolate(half) if len(half) > 1 else _failed(half, error)
        return results

    def _ask(self, files: Sequence[ImageFile]) -> list[Result]:
        images = [file.contents for file in files if not file.error]
        answers = iter(self._query.answers(images) if images else [])
        explanations = iter(self._query.explanations(images) if images else [])
        return [
            Result(file.path, error=file.error)
            if file.error
            else replace(next(answers), path=file.path, explanation=next(explanations))
            for file in files
        ]


def _failed(files: Sequence[ImageFile], error: ServerError) -> list[Result]:
    return [Result(file.path, error=file.error or plain_cause(str(error))) for file in files]

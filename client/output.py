"""Write results as a table, JSON or CSV. File and class names stay inert text in each."""

import csv
import json
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable
from typing import Any, TextIO

from client.results import Result

# Control characters, line separators, overrides of the writing direction, and undecodable bytes of a path.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str) -> str:
    """`text` with whatever a terminal would obey spelled as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def write_table(results: Iterable[Result], stream: TextIO, paths: Iterable[str]) -> None:
    """`paths` are those of the results, and give the first column its width."""
    width = max(map(_columns, ["file", *map(printable, paths)]))
    rows = (
        (
            "" if rank else printable(result.path),
            f"{prediction.score:.4f}",
            printable(prediction.name + ("" if rank else _verdicts(result))),
        )
        for result in results
        for rank, prediction in enumerate(result.predictions)
    )
    for number, row in enumerate(rows):
        for path, score, name in [row] if number else [("file", "score", "class"), row]:
            print(f"{path}{' ' * (width - _columns(path))}  {score:>6}  {name}", file=stream, flush=True)


def write_json(results: Iterable[Result], stream: TextIO) -> None:
    opening = "[\n"
    for result in results:
        print(
            opening + textwrap.indent(json.dumps(_as_json(result), indent=2), "  "),
            end="",
            file=stream,
            flush=True,
        )
        opening = ",\n"
    if opening == ",\n":
        print("\n]", file=stream)


def write_csv(results: Iterable[Result], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for number, result in enumerate(results):
        if not number:
            writer.writerow(["path", "rank", "class", "score", "error", "unknown", "labels"])
        if result.error:
            writer.writerow([_cell(result.path), "", "", "", _cell(result.error), "", ""])
        verdicts = int(result.unknown), _cell(";".join(result.labels or ()))
        for rank, each in enumerate(result.predictions, 1):
            writer.writerow([_cell(result.path), rank, _cell(each.name), _short(each.score), "", *verdicts])
        stream.flush()


def _as_json(result: Result) -> dict[str, Any]:
    if result.error:
        return {"path": result.path, "error": result.error}
    predictions = [{"class": each.name, "score": _short(each.score)} for each in result.predictions]
    labels = {} if result.labels is None else {"labels": result.labels}
    return {"path": result.path, "predictions": predictions, "unknown": result.unknown, **labels}


def _verdicts(result: Result) -> str:
    labels = "" if result.labels is None else f"  (labels: {'; '.join(result.labels) or 'none'})"
    return labels + ("  (unknown: it may be none of the classes)" if result.unknown else "")


def _short(score: float) -> float | None:
    """The digits that float32 holds. JSON has no word for a score that is not finite."""
    return float(f"{score:.7g}") if math.isfinite(score) else None


def _cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return ("'" if text.lstrip().startswith(_FORMULA_STARTS) else "") + printable(text)


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in ("W", "F")) for character in text)

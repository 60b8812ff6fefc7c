"""Write results as a table, JSON or CSV. File and class names stay inert text in each."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, TextIO

from client.results import Result

# Control characters, line separators, overrides of the writing direction, and undecodable bytes of a path.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str) -> str:
    """`text` with whatever a terminal would obey spelled as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def write_table(results: Sequence[Result], stream: TextIO) -> None:
    rows = [
        ("" if rank else printable(result.path), f"{prediction.score:.4f}", printable(prediction.name))
        for result in results
        for rank, prediction in enumerate(result.predictions)
    ]
    if not rows:
        return
    rows.insert(0, ("file", "score", "class"))
    width = max(_columns(path) for path, _, _ in rows)
    for path, score, name in rows:
        print(f"{path}{' ' * (width - _columns(path))}  {score:>6}  {name}", file=stream)


def write_json(results: Sequence[Result], stream: TextIO) -> None:
    print(json.dumps([_as_json(result) for result in results], indent=2), file=stream)


def write_csv(results: Sequence[Result], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["path", "rank", "class", "score", "error"])
    for result in results:
        if result.error:
            writer.writerow([_cell(result.path), "", "", "", _cell(result.error)])
        for rank, prediction in enumerate(result.predictions, 1):
            writer.writerow([_cell(result.path), rank, _cell(prediction.name), _short(prediction.score), ""])


def _as_json(result: Result) -> dict[str, Any]:
    if result.error:
        return {"path": result.path, "error": result.error}
    predictions = [{"class": each.name, "score": _short(each.score)} for each in result.predictions]
    return {"path": result.path, "predictions": predictions}


def _short(score: float) -> float | None:
    """The digits that float32 holds. JSON has no word for a score that is not finite."""
    return float(f"{score:.7g}") if math.isfinite(score) else None


def _cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return ("'" if text.lstrip().startswith(_FORMULA_STARTS) else "") + printable(text)


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in ("W", "F")) for character in text)

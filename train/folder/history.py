"""The record of a run over time: `metrics.csv`, and the same scalars for TensorBoard."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from train.host.storage import write_atomically

METRICS_FILE = "metrics.csv"
_TENSORBOARD_TAGS = {
    "loss": "train/loss",
    "accuracy": "train/accuracy",
    "images_per_second": "train/images_per_second",
    "pretrained_rate": "learning_rate/pretrained",
    "new_rate": "learning_rate/new",
    "valid_top1": "valid/top1",
}


class HistoryRow(msgspec.Struct):
    """The steps since the row before."""

    step: int
    epoch: float
    seconds: float
    loss: float
    accuracy: float
    pretrained_rate: float
    new_rate: float
    images_per_second: float
    valid_top1: float | None = None


def read_history(folder: Path) -> list[HistoryRow]:
    path = folder / METRICS_FILE
    if not path.exists():
        return []
    # A killed run can leave half a line at the end.
    whole_lines = path.read_text(encoding="utf-8-sig").split("\n")[:-1]
    records = [{key: text for key, text in row.items() if text} for row in csv.DictReader(whole_lines)]
    return msgspec.convert(records, list[HistoryRow], strict=False)


class History:
    """Appends to a run's record, after dropping whatever came later than `step`."""

    def __init__(self, folder: Path, step: int, graph_def: Any) -> None:
        from train.folder.events import EventFile

        self._path = folder / METRICS_FILE
        self.rows = [row for row in read_history(folder) if row.step <= step]
        self._rewrite()
        self._events = EventFile(folder, graph_def)
        for row in self.rows:
            self._add_scalars(row, _TENSORBOARD_TAGS)

    def append(self, row: HistoryRow) -> None:
        self.rows.append(row)
        with self._path.open("a") as file:
            file.write(_csv_line(row))
        self._add_scalars(row, _TENSORBOARD_TAGS)

    def add_validation(self, top1: float) -> None:
        """Complete the last row, which ends an epoch."""
        if self.rows and self.rows[-1].valid_top1 is None:
            self.rows[-1].valid_top1 = top1
            self._rewrite()
            self._add_scalars(self.rows[-1], ["valid_top1"])

    def _rewrite(self) -> None:
        header = ",".join(HistoryRow.__struct_fields__) + "\n"
        write_atomically(self._path, header + "".join(map(_csv_line, self.rows)))

    def _add_scalars(self, row: HistoryRow, fields: Iterable[str]) -> None:
        scalars = {_TENSORBOARD_TAGS[field]: getattr(row, field) for field in fields}
        self._events.add_scalars(row.step, {tag: each for tag, each in scalars.items() if each is not None})


def _csv_line(row: HistoryRow) -> str:
    line = io.StringIO()
    cells = (f"{cell:.6g}" if isinstance(cell, float) else cell for cell in msgspec.structs.astuple(row))
    csv.writer(line, lineterminator="\n").writerow(cells)
    return line.getvalue()

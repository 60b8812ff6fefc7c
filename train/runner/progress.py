"""What a run shows while it works: a bar on a terminal, plain lines elsewhere."""

import logging
import sys
import time
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from train.folder.history import HistoryRow

log = logging.getLogger("towerline")


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), sys.stdout if record.levelno <= logging.INFO else sys.stderr)
        sys.stdout.flush()


def start_logging(level: str) -> None:
    log.handlers = [_AboveTheBar()]
    log.propagate = False
    log.setLevel(level)


def bar(title: str, total: int, done: int = 0) -> Any:
    return tqdm(
        desc=title,
        total=total,
        initial=done,
        leave=False,
        dynamic_ncols=True,
        disable=None if log.isEnabledFor(logging.INFO) else True,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}",
    )


def tracked[Item](vectors: Iterator[Item], title: str, total: int, interval: int) -> Iterator[Item]:
    """`vectors`, under a bar or with a line after each `interval` of them."""
    began = time.monotonic()
    with bar(title, total) as progress:
        for done, vector in enumerate(vectors, start=1):
            yield vector
            progress.update()
            if done % interval == 0 or done == total:
                rate = done / (time.monotonic() - began)
                progress.set_postfix_str(f"{rate:.0f} images/s")
                if progress.disable:
                    left = tqdm.format_interval((total - done) / rate)
                    log.info("%s %d/%d, %.0f images/s, %s left", title, done, total, rate, left)


class Meter:
    """Sums the steps between two rows of the history."""

    def __init__(self, step: int, total_steps: int, epochs: int) -> None:
        self._total_steps = total_steps
        self._epochs = epochs
        self._bar = bar("training", total_steps, step)
        self.restart()

    def restart(self) -> None:
        self._steps = self._images = 0
        self._loss = self._correct = 0.0
        self._since = time.monotonic()

    def add(self, images: int, loss: float, correct: float) -> None:
        self._steps += 1
        self._images += images
        self._loss += loss
        self._correct += correct
        self._bar.update()

    def row(self, step: int, seconds: float, pretrained_rate: float, new_rate: float) -> HistoryRow:
        """Show the steps since the last row, and begin the next."""
        elapsed = time.monotonic() - self._since
        row = HistoryRow(
            step,
            step * self._epochs / self._total_steps,
            seconds,
            self._loss / self._images,
            self._correct / self._images,
            pretrained_rate,
            new_rate,
            self._images / elapsed,
        )
        summary = (
            f"epoch {row.epoch:.2f}/{self._epochs}, loss {row.loss:.3f}, accuracy {row.accuracy:.1%}, "
            f"{row.images_per_second:.0f} images/s"
        )
        self._bar.set_postfix_str(summary)
        if self._bar.disable:
            left = tqdm.format_interval(elapsed / self._steps * (self._total_steps - step))
            log.info("step %d/%d, %s, %s left", step, self._total_steps, summary, left)
        self.restart()
        return row

    def close(self) -> None:
        self._bar.close()

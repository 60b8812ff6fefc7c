"""Prints results as they come, for the client and for `towerline predict` alike."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from client.output import printable, write_csv, write_json, write_table
from client.results import DEFAULT_TOP_K, Result


def _count(text: str) -> int:
    if not 1 <= int(text) <= 1_000_000:
        raise argparse.ArgumentTypeError(f"{text} is not between 1 and 1,000,000")
    return int(text)


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("results")
    text = "classes for each image (default: %(default)s)"
    group.add_argument("--top-k", metavar="K", type=_count, default=DEFAULT_TOP_K, help=text)
    group.add_argument("--explain", metavar="DIR", type=Path, help="write each image's activation map here")
    form = group.add_mutually_exclusive_group()
    for name in ("json", "csv"):
        form.add_argument(f"--{name}", action="store_true", help=f"print {name.upper()} instead of a table")


def report(results: Iterable[Result], paths: Sequence[str], flags: argparse.Namespace) -> int:
    """Returns the exit status. If `results` raises, the output is completed first."""
    done, failed, stops = 0, 0, list[BaseException]()
    answers = _with_progress(
        _saving_overlays(results, flags.explain) if flags.explain else results, len(paths)
    )

    def for_every_path() -> Iterator[Result]:
        nonlocal done, failed
        try:
            for result in answers:
                done, failed = done + 1, failed + bool(result.error)
                if result.error:
                    complain(f"{result.path}: {result.error}")
                yield result
        except (Exception, KeyboardInterrupt) as stop:
            stops.append(stop)
            yield from (Result(path, error="stopped before this file") for path in paths[done:] if done)

    if flags.json or flags.csv:
        (write_json if flags.json else write_csv)(for_every_path(), sys.stdout)
    else:
        write_table(for_every_path(), sys.stdout, paths)
    sys.stdout.flush()
    if done and flags.explain:
        print(f"Overlays are in {printable(str(flags.explain))}", file=sys.stderr)
    if done and stops:
        complain(f"stopped after {done} of {len(paths)} files")
    if stops:
        raise stops[0]
    return int(failed > 0)


def complain(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


def _saving_overlays(results: Iterable[Result], folder: Path) -> Iterator[Result]:
    from client.overlays import OverlayFolder  # Pillow is slow to import

    overlays = OverlayFolder(folder)
    for result in results:
        if result.explanation:
            overlays.save(result.path, result.explanation)
        yield result


def _with_progress(results: Iterable[Result], total: int) -> Iterable[Result]:
    """On a terminal, the answers themselves show the progress."""
    if total == 1 or not sys.stderr.isatty() or sys.stdout.isatty():
        return results
    from tqdm import tqdm  # also slow to import

    return tqdm(results, total=total, unit=" images", leave=False)

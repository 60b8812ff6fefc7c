"""`towerline evaluate`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from build.config.options import add_setting_flags
from client.output import printable
from towerline.commands import MODEL_HELP
from towerline.results import Evaluation, Score
from towerline.tasks import evaluate

_NAMED = 10


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder of photos, or a zip or tar file")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    text = "also write this page; for further models, with -2, -3 and so on in its name"
    parser.add_argument("--report", type=Path, metavar="FILE", help=text)
    add_setting_flags(parser)


def run(flags: Namespace, _: ArgumentParser) -> None:
    evaluations = list(evaluate(flags.models, flags.data, flags.config, flags.overrides, flags.report))
    if flags.json:
        print(json.dumps(list(map(asdict, evaluations)), indent=2))
    else:
        print(f"{'top-1':>7}  {'95% interval':<16}  {'images':>7}  model")
        print(*(row for each in evaluations for row in _rows(each)), sep="\n")
    for each in evaluations:
        for note in _notes(each):
            print(printable(f"{each.model}: {note}"), file=sys.stderr if flags.json else sys.stdout)
    if flags.report and not flags.json:
        print(f"Report: {flags.report}")


def _rows(evaluation: Evaluation) -> Iterator[str]:
    scores: dict[str, Evaluation | Score | None] = {"": evaluation}
    if evaluation.trained_on and evaluation.trained_on.images:
        scores = {
            ", on new photos": evaluation.unseen,
            ", on photos it was trained on": evaluation.trained_on,
        }
    for part, score in scores.items():
        if score and score.interval:
            interval, name = "{:.1%} to {:.1%}".format(*score.interval), printable(evaluation.model)
            yield f"{score.top1:>7.1%}  {interval:<16}  {score.images:>7,}  {name}{part}"


def _notes(evaluation: Evaluation) -> Iterator[str]:
    if not evaluation.trained_on:
        yield "it may have seen these photos, as its export does not say which it was trained on"
    elif evaluation.trained_on.images:
        yield f"it was trained on {evaluation.trained_on.images:,} of these photos; judge it on new ones"
    if evaluation.mean_average_precision is not None:
        precision = f"its mean average precision is {evaluation.mean_average_precision:.3f}"
        yield f"an image counts as right if all its labels are; {precision}"
    if evaluation.unknown:
        yield f"it flags {evaluation.unknown:,} of the {evaluation.images:,} images as unknown"
    if others := evaluation.other_classes:
        names = ", ".join([*map(repr, list(others)[:_NAMED]), *["..."] * (len(others) > _NAMED)])
        yield f"not scored: {sum(others.values()):,} of the images, whose classes it lacks: {names}"
    for path, reason in evaluation.unreadable.items():
        yield f"not scored: {path}: {reason}"

"""`towerline fit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from towerline.commands import next_line
from towerline.fitting import FitOptions, add_fit_flags, fit
from train.contract.runs import read_run

add_flags = add_fit_flags


def run(flags: Namespace, parser: ArgumentParser) -> None:
    options = FitOptions.of(flags)
    if not options.build.resolve().data.root:
        parser.error("give the photos, as in: towerline fit DATA")
    fitted = fit(options)
    dataset = read_run(fitted.run.folder).artifact.manifest.dataset
    photo = Path(dataset.root, (dataset.splits["test"] or dataset.splits["train"])[0].path)
    print(f"\n{fitted.run.result}\nReport: {fitted.run.report}\nModel: {fitted.version}")
    print(next_line("predict", fitted.version.parent, photo))

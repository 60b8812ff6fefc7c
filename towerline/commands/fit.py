"""`towerline fit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from towerline.commands import next_line
from towerline.fitting import fit
from towerline.options import FitOptions, add_fit_flags
from train.contract.runs import GUESSES_FOLDER, read_run

add_flags = add_fit_flags


def run(flags: Namespace, parser: ArgumentParser) -> None:
    options = FitOptions.of(flags)
    if not options.build.resolve().data.root:
        parser.error("give the photos, as in: towerline fit DATA")
    fitted = fit(options)
    dataset = read_run(fitted.run.folder).artifact.manifest.dataset
    photo = Path(dataset.root, (dataset.splits["test"] or dataset.splits["train"])[0].path)
    print(f"\n{fitted.run.result}\nReport: {fitted.run.report}\nModel: {fitted.version}")
    if not dataset.has_labels:
        guesses = fitted.run.folder / GUESSES_FOLDER
        print(f"Model-labelled guesses, the most doubtful first: {guesses / 'labels.csv'}")
        print(next_line("fit", guesses, "--out", options.out).replace("Next:", "After correcting some:"))
    print(next_line("predict", fitted.version.parent, photo))

"""With no labels, the head is the text tower's reading of the class names, and its guesses become a list."""

import numpy as np

from train.contract.audit import BY_MODEL
from train.contract.limits import Detector, Limits
from train.contract.results import Fit
from train.contract.runs import GUESSES_FOLDER
from train.evaluation.predictions import Predictions
from train.evaluation.tables import for_editing
from train.folder.run_folder import RunFolder
from train.frozen.solver import Solver
from train.runner.worker import Worker


def guess(worker: Worker, solver: Solver, folder: RunFolder) -> Fit:
    """Assigns the head. The closest calls come first in the list, as they are the likeliest to be wrong."""
    dataset = worker.artifact.manifest.dataset
    examples, names = dataset.splits["train"], dataset.classes
    solver.assign(solver.anchor)
    guesses = Predictions(examples, solver.logits(np.arange(len(examples)), solver.anchor))
    two_best, scores = np.argsort(-guesses.logits, axis=1)[:, :2], guesses.confidence(1)
    leads = -np.diff(np.take_along_axis(guesses.logits, two_best, axis=1))[:, 0]
    rows = []
    for row in np.argsort(leads, kind="stable"):
        best, second = (names[label] for label in two_best[row])
        rows.append((worker.photos.original(examples[row]), best, BY_MODEL, f"{scores[row]:.3f}", second))
    header = "path", "label", "labelled_by", "score", "runner_up"
    folder.write_unless_edited(f"{GUESSES_FOLDER}/labels.csv", for_editing([header, *rows]))
    folder.write_unless_edited(f"{GUESSES_FOLDER}/classes.txt", "\n".join([*names, ""]).encode())
    Limits(Detector({}, np.empty(0)), []).write(folder.path)
    return Fit(penalty=0, anchor_weight=1, iterations=0, temperature=1, scored_photos=0, trials=[])

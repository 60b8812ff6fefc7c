"""`audit.csv` and the list of guesses, which a run writes, a user edits and the next build reads."""

from collections.abc import Iterable

PATH, FINDING, SUGGESTED = "path", "finding", "suggested"
COLUMNS = PATH, FINDING, "label", SUGGESTED, "suspicion", "copy_of"
NO_LABEL = "(no label)"  # an empty cell means that the image is left out
BETWEEN_LABELS = ";"
BY_MODEL = "model"  # in the column `labelled_by`


def labels_cell(names: Iterable[str]) -> str:
    return BETWEEN_LABELS.join(names) or NO_LABEL

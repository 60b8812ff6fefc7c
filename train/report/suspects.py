"""The audit's findings as cards, each with the rows that a user can choose for it."""

from dataclasses import dataclass

from msgspec.structs import replace

from train.contract.audit import COLUMNS, labels_cell
from train.contract.limits import Finding, FindingKind
from train.evaluation.tables import csv_text
from train.limits.audit import audit_rows
from train.report.data import ReportData
from train.report.exhibits import Pixels, shown

HEADER = csv_text([COLUMNS])


@dataclass(frozen=True, eq=False)
class Card:
    cells: dict[str, object]  # its row of audit.csv
    pictures: list[Pixels]  # its own, and any that it is a copy of
    other: str  # the split and the label of that one
    rows: dict[str, str]  # as CSV, by what each does


def cards(data: ReportData) -> dict[FindingKind, list[Card]]:
    dataset = data.dataset
    examples, splits = dataset.examples, dataset.split_of_each

    def card(finding: Finding) -> Card:
        own, left_out = audit_rows(dataset, [finding, replace(finding, suggested=None)])
        cells = dict(zip(COLUMNS, own, strict=True))
        rows = {} if finding.suggested is None else {"Take the suggestion": csv_text([own])}
        places, other = [finding.place], ""
        if finding.copy_of is not None:
            places.append(finding.copy_of)
            other = f"{splits[finding.copy_of]}: {labels_cell(dataset.names_of(examples[finding.copy_of]))}"
        pictures = [data.exhibits.suspects[place] for place in places]
        return Card(cells, pictures, other, rows | {"Leave it out": csv_text([left_out])})

    return {kind: list(map(card, found)) for kind, found in shown(data.findings).items() if found}

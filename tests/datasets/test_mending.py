"""An audit file that a user has edited, perhaps in a spreadsheet."""

import pytest

from build.datasets import Auto, find_examples
from tests.datasets.pictures import write
from train.host.commands import UserError

PHOTOS = [f"{name}/{number}.jpg" for name in ("007", "=cat", "möwe") for number in range(3)]
ROWS = [
    ["path", "finding", "label", "suggested"],
    ["möwe/0.jpg", "label", "möwe", "007"],
    ["007/1.jpg", "label", "007", "'=cat"],
    ["'=cat/2.jpg", "outlier", "'=cat", ""],
]
EXPECTED = {path: path.partition("/")[0] for path in PHOTOS if path != "=cat/2.jpg"} | {
    "möwe/0.jpg": "007",
    "007/1.jpg": "=cat",
}


def saved(rows, delimiter=",", encoding="utf-8"):
    return "".join(delimiter.join(row) + "\r\n" for row in rows).encode(encoding)


def mended(folder, *contents, name="audit.csv"):
    write(folder / "data", PHOTOS)
    files = [folder / f"{number}{name}" for number in range(len(contents))]
    for file, each in zip(files, contents, strict=True):
        file.write_bytes(each)
    listing = find_examples(folder / "data", Auto(mend=list(map(str, files))))
    return {entry.path: entry.label for entry in listing.entries}


@pytest.mark.parametrize(
    "contents",
    [
        saved(ROWS),
        saved([["Checked on Monday"], *ROWS, ["", "3 rows"]]),
        saved(ROWS, ";", "cp1252"),
        saved(ROWS, "\t", "utf-16"),
        saved([row[::-1] for row in ROWS], encoding="utf-8-sig"),
        saved([[cell.removeprefix("'").replace("/", "\\") for cell in row] for row in ROWS]),
        saved([["7" if cell == "007" else cell for cell in row] + ["", ""] for row in [*ROWS, []]]),
    ],
)
def test_rows_relabel_or_leave_out_however_they_were_saved(tmp_path, contents):
    assert mended(tmp_path, contents) == EXPECTED
    assert sorted(str(path.relative_to(tmp_path / "data")) for path in tmp_path.rglob("*.jpg")) == PHOTOS


def test_files_add_up_and_leaving_out_wins(tmp_path):
    later = [ROWS[0], ROWS[3], ["007/1.jpg", "outlier", "", ""], ROWS[2]]
    assert mended(tmp_path, saved(ROWS), saved(later)).keys() == EXPECTED.keys() - {"007/1.jpg"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*ROWS, ["007/9.jpg", "", "", ""]], "line 5: '007/9.jpg' is not in the data"),
        ([*ROWS, ["007/0.jpg", "", "", "mowe"]], "line 5: 'mowe' is not a class; did you mean möwe"),
        ([*ROWS, ["007/1.jpg", "", "", "möwe"]], "line 5: an earlier row gives 007/1.jpg another label"),
        (ROWS[1:], "must name the columns path and suggested"),
        ([], "must name the columns path and suggested"),
    ],
)
def test_a_row_that_cannot_be_followed_is_named(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        mended(tmp_path, saved(rows))


def test_an_audit_file_among_the_data_is_not_taken_for_its_labels(tmp_path):
    rows = [ROWS[0], *([path, "label", "a" + path[-5], ""] for path in PHOTOS)]
    write(tmp_path / "data", {"labels.csv": saved(rows)})
    assert mended(tmp_path) == {path: path.partition("/")[0] for path in PHOTOS}

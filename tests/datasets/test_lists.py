import csv
import io
import random
import unicodedata

import pytest

from build.datasets import Auto, find_examples
from tests.datasets.pictures import found, write
from train.host.commands import UserError

NAMES = ["a b.jpg", "café, 2.JPG", "猫.png", "d 7.jpeg", "e.webp", "f.jpg"]
PATHS = [f"images/train/{name}" for name in NAMES]
LABELS = ["1", "2", "3", "1", "2", "3"]
CLEAN = [("train", path, label) for path, label in zip(PATHS, LABELS, strict=True)]
BOX = ["11", "21", "30", "40"]
ROWS = [[path, label] for path, label in zip(PATHS, LABELS, strict=True)]
FORMATS = {
    "list": ("train.txt", " ", ROWS),
    "csv": ("data.csv", ",", ROWS),
    "csv with header": ("data.csv", ",", [["Image path", "Label"], *ROWS]),
    "csv with label first": ("data.csv", ",", [row[::-1] for row in ROWS]),
    "csv from pandas": ("data.csv", ",", [["", "file", "kind"], *([str(i), *r] for i, r in enumerate(ROWS))]),
    "csv with boxes": ("train.csv", ",", [[path, *BOX, label] for path, label in ROWS]),
    "annotations": (
        "annotations/x_train_annotation.txt",
        " ",
        [[*BOX, label, name] for name, label in zip(NAMES, LABELS, strict=True)],
    ),
}
SPELLINGS = {
    "clean": lambda text: text,
    "title": lambda text: "Photos of 2024, sorted\n\n" + text,
    "comment": lambda text: "# exported from photos.xlsx\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n;;\n  \n"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "backslashes": lambda text: text.replace("/", "\\"),
    "dot slash": lambda text: text.replace("images/", "./images/"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "other case": lambda text: text.replace(".JPG", ".jpg"),
    "no last newline": lambda text: text.rstrip("\n"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
}


def table(rows, delimiter, **options):
    if delimiter == " ":
        return "".join(" ".join(row) + "\n" for row in rows)
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def root(tmp_path):
    write(tmp_path, dict.fromkeys(PATHS, b""))
    return tmp_path


@pytest.mark.parametrize("kind", FORMATS)
def test_ordinary_spellings_alone_and_combined_give_the_clean_examples(root, kind):
    name, usual, rows = FORMATS[kind]
    chance = random.Random(0)
    combinations = [[one] for one in SPELLINGS] + [
        [s for s in SPELLINGS if chance.random() < 0.4] for _ in range(15)
    ]
    texts = [table(rows, delimiter) for delimiter in {usual, ",", ";", "\t"}]
    texts += [table(rows, ";", quoting=csv.QUOTE_ALL), table([[*row, "", ""] for row in rows], ";")]
    for clean in texts:
        for spellings in combinations:
            text = clean
            for spelling in spellings:
                text = SPELLINGS[spelling](text)
            write(root, {name: text})
            assert found(root) == CLEAN, text


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "gb18030"])
def test_other_encodings_give_the_clean_examples(root, kind, encoding):
    name, delimiter, rows = FORMATS[kind]
    write(root, {name: table(rows, delimiter).encode(encoding)})
    assert found(root, Auto(encoding="gb18030")) == CLEAN


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["blåbær", "rødkål"]),
        ("cp1252", ["crème brûlée", "pâté"]),
        ("cp1251", ["кошка", "собака"]),
        ("cp932", ["りんご", "みかん"]),
    ],
)
def test_a_guessed_encoding_is_shown_with_the_names_that_rest_on_it(tmp_path, encoding, names):
    write(tmp_path, [f"{n}.jpg" for n in range(6)])
    write(tmp_path, {"labels.csv": "".join(f"{n}.jpg;{names[n % 2]}\r\n" for n in range(6)).encode(encoding)})
    listing = find_examples(tmp_path, Auto())
    assert listing.classes == sorted(names)
    assert f"labels.csv is not Unicode, and is read as {encoding}: {', '.join(names)}." in listing.notes[0]


def test_a_stated_encoding_overrules_the_guess_but_not_unicode(tmp_path):
    write(tmp_path, ["a.jpg", "b.jpg", "c.jpg"])
    write(tmp_path, {"train.txt": "a.jpg piña\nb.jpg mango".encode("cp1252"), "val.txt": "c.jpg piña"})
    listing = find_examples(tmp_path, Auto(encoding="cp1252"))
    assert (listing.classes, listing.notes) == (["mango", "piña"], [])


@pytest.mark.parametrize("kind", ["annotations", "csv with boxes"])
def test_boxes_become_edges_from_zero(root, kind):
    name, delimiter, rows = FORMATS[kind]
    write(root, {name: table(rows, delimiter)})
    assert {entry.box for entry in find_examples(root, Auto()).entries} == {(10, 20, 30, 40)}


@pytest.mark.parametrize("corner", ["1,569", "1.569", "n/a", "nan", ""])
def test_a_doubtful_box_is_no_box(root, corner):
    write(root, {"train.csv": table([[p, "1", "1", corner, "9", label] for p, label in ROWS], ";")})
    write(root, {"train.csv": "path;x1;y1;x2;y2;label\n" + (root / "train.csv").read_text()})
    assert {entry.box for entry in find_examples(root, Auto()).entries} == {None}


def test_splits_that_reuse_file_names_keep_their_own_files(tmp_path):
    write(tmp_path, ["train/1.jpg", "train/2.jpg", "train/3.jpg", "test/1.jpg"])
    write(
        tmp_path, {"train.txt": "1.jpg 0\n2.jpg 1", "val_list.txt": "3.jpg 1", "test.txt": "1.jpg 1\n2.jpg 0"}
    )
    assert {path: split for split, path, _ in found(tmp_path)} == {
        "train/1.jpg": "train",
        "train/2.jpg": "train",
        "train/3.jpg": "valid",
        "test/1.jpg": "test",
        "test/2.jpg": "test",
    }


def test_split_column_and_names_beside_numbers(tmp_path):
    write(tmp_path, ["x/a.jpg", "x/b.jpg", "x/c.jpg"])
    text = 'class id,filename,class name,set\n0,a.jpg,cat,Train\n1,b.jpg,"dog, big",train\n0,c.jpg,cat,val'
    write(tmp_path, {"all.csv": text})
    assert found(tmp_path) == [
        ("train", "x/a.jpg", "cat"),
        ("train", "x/b.jpg", "dog, big"),
        ("valid", "x/c.jpg", "cat"),
    ]


def test_ids_without_suffixes_and_an_unlabelled_test_list(tmp_path):
    write(tmp_path, ["train/a.jpg", "train/b.png", "test/c.jpg"])
    write(tmp_path, {"labels.csv": "id,breed\na,pug\nb,collie\n", "test.csv": "id\nc\n"})
    assert found(tmp_path) == [("train", "train/a.jpg", "pug"), ("train", "train/b.png", "collie")]


def test_absolute_paths_under_the_root_become_relative(root):
    write(root, {"train.txt": table([[f"{root}/{path}", label] for path, label in ROWS], " ")})
    assert found(root) == CLEAN


def test_a_row_of_totals_is_not_an_image(root):
    write(root, {"train.csv": table([*ROWS, ["Total", "12"]], ",")})
    assert found(root) == CLEAN


def test_a_mistyped_first_row_is_not_taken_for_a_title(root):
    write(root, {"train.txt": "images/train/z.jgp 1\n" + table(ROWS, " ")})
    assert found(root) == [("train", "images/train/z.jgp", "1"), *CLEAN]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train.txt", "a.jpg 0\nb.jpg\nc.jpg 1\nd.jpg", r"(?s)line 2: expected a file name.*line 4"),
        ("train.txt", "a.jpg 0 1\nb.jpg 1\nc.jpg 0", "line 1: more cells than in other rows"),
        ("train.txt", "a.jpg 0\nb.jpg -1", "line 2: class -1"),
        ("train.txt", "a.jpg\nb.jpg", "lists images, but no labels"),
        ("train.txt", "\n", "train.txt is empty"),
        ("train.csv", "a.jpg,0\nb.jpg,#N/A\nc.jpg,1", "line 2: '#N/A' is not a class number"),
        ("train.csv", "path,label\n", "header with no rows"),
        ("train.csv", 'a.jpg,x\nb.jpg,"y\nc.jpg,x\nd.jpg,y', "line 2: a quotation mark"),
        ("train.csv", "a.jpg,x\nb.jpg,dog, big\nc.jpg,x", "line 2: more cells"),
        ("train.csv", "a.jpg,x,p\nb.jpg,y,p\nc.jpg,x,q", "(?s)label_column=2.*label_column=3"),
        (
            "train.csv",
            "path,label,class\na.jpg,x,p\nb.jpg,x,q\nc.jpg,y,q",
            "(?s)label_column=label.*label_column=class",
        ),
        ("train.csv", "path,label,split\na.jpg,x,train\nb.jpg,y,tset", "line 3: the split is 'tset'"),
        ("train.csv", "path,split\na.jpg,train\nb.jpg,test", "no labels"),
        (
            "train.csv",
            "id,x,y\na.jpg,1,0\nb.jpg,0,1\nc.jpg,n/a,0\nd.jpg,0,1",
            "line 4: x is 'n/a', not 0 or 1",
        ),
        ("val.txt", "a.jpg 0\nb.jpg 1", "has no training images"),
        ("annotations/x_train_annotation.txt", "1 1 9 9 1 a.jpg\n1 1 9 2 b.jpg", "line 2: expected `x1"),
        ("annotations/x_train_annotation.txt", "1 1 9 9 0 a.jpg", "line 1: class 0, but .* count from 1"),
    ],
)
def test_faulty_lists_are_refused_with_the_line_and_cause(tmp_path, name, text, message):
    write(tmp_path, {name: text})
    with pytest.raises(UserError, match=message):
        found(tmp_path)

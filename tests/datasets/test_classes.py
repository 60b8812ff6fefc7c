import pytest

from build.datasets import Auto, find_examples
from tests.datasets.pictures import write
from train.host.commands import UserError

NAMES = ["Ram C/V Van", "Škoda, red", "Audi 100"]


def read(root, labels, names=None, first_label=None, names_file="class_names.txt"):
    write(root, {"train.txt": "".join(f"{index}.jpg {label}\n" for index, label in enumerate(labels))})
    if names is not None:
        write(root, {names_file: names})
    listing = find_examples(root, Auto(first_label=first_label))
    return listing.classes, [entry.label for entry in listing.entries]


@pytest.mark.parametrize(
    ("names_file", "text"),
    [
        ("class_names.txt", "Ram C/V Van\nŠkoda, red\nAudi 100"),
        ("meta/classes.txt", "\ufeff# cars\r\nRam C/V Van\r\n\r\nŠkoda,\xa0red \r\nAudi 100\r\n"),
        ("classes.txt", "3 Audi 100\n1 Ram C/V Van\n2 Škoda, red\n"),
        ("classes.txt", "1 Ram C/V Van\n2 Škoda, red\n3 Audi 100\n"),
        ("names.csv", 'sep=;\nName;\nRam C/V Van;\n"Škoda, red";\nAudi 100;\n;\n'),
        ("names.csv", 'id,name\n1,Ram C/V Van\n2,"Škoda, red"\n3,Audi 100\n'),
    ],
)
def test_spellings_of_a_names_file(tmp_path, names_file, text):
    assert read(tmp_path, [3, 1, 2], text, names_file=names_file) == (NAMES, [NAMES[2], *NAMES[:2]])


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3], ["1.0", "02", 3], ["c", "a", "b"]])
def test_labels_from_zero_from_one_or_by_name(tmp_path, labels):
    assert read(tmp_path, labels, "c\na\nb") == (["c", "a", "b"], ["c", "a", "b"])


def test_bare_numbers_are_the_classes_in_numeric_order(tmp_path):
    assert read(tmp_path, [10, 2, "1.0", 1]) == (["1", "2", "10"], ["10", "2", "1", "1"])


@pytest.mark.parametrize(
    ("labels", "names", "message"),
    [
        ([0, 1, 2], "a\nb", "line 3: class 2, but class_names.txt names classes 0 to 1; do some .* from 1"),
        ([1, 2, 9], "a\nb", "line 3: class 9, but class_names.txt names classes 1 to 2"),
        ([1, 2], "a\nb\nc", "class 0 or class 1"),
        ([0, 1], "My pets\na\nb", "'My pets' is a title, or the class 'b' is empty"),
        (["cat", "dgo"], "cat\ndog", "line 2: 'dgo' is not in class_names.txt; did you mean dog"),
        ([0, 1], "a\na", "line 2: 'a' is on line 1 too"),
    ],
)
def test_labels_that_do_not_fit_the_names_are_refused(tmp_path, labels, names, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, labels, names)


@pytest.mark.parametrize(("first_label", "expected"), [(0, ["b", "c"]), (1, ["a", "b"])])
def test_first_label_settles_a_doubt(tmp_path, first_label, expected):
    assert read(tmp_path, [1, 2], "a\nb\nc", first_label)[1] == expected

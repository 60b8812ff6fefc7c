import os
import subprocess
import sys
from dataclasses import dataclass

import pytest

from build.datasets import Auto, ClassFolders, Entry, Layout, Listing, find_examples
from graphs.registry import DATASETS
from tests.datasets.pictures import found, write
from train.host.commands import UserError


def test_litter_is_ignored_and_images_are_found_by_name_or_content(tmp_path):
    images = ["cat/A.JPG", "cat/indoors/b.png", "собака 2/no suffix"]
    write(tmp_path, [*images, "cat/._A.JPG", "__MACOSX/cat/c.jpg", "cat/@eaDir/t.jpg", ".cache/x.jpg"])
    write(tmp_path, {"cat/Thumbs.db": "x", "cat/.DS_Store": "x", "cat/A.xml": "x", "README.txt": "See A.JPG"})
    assert found(tmp_path) == [("train", path, path.split("/")[0]) for path in images]


def test_split_folders_in_a_wrapper_share_one_list_of_classes(tmp_path):
    write(
        tmp_path / "pets",
        ["Training/b/1.jpg", "Training/c/1.jpg", "val/a/1.jpg", "val/b/1.jpg", "test/c/1.jpg"],
    )
    assert find_examples(tmp_path, Auto()).classes == ["a", "b", "c"]
    assert {(split, label) for split, _, label in found(tmp_path)} == {
        *(("train", "b"), ("train", "c"), ("valid", "a"), ("valid", "b"), ("test", "c"))
    }


def test_a_train_can_be_a_class(tmp_path):
    write(tmp_path, ["bus/1.jpg", "train/1.jpg"])
    assert [label for _, _, label in found(tmp_path)] == ["bus", "train"]


def test_whatever_is_left_out_is_named(tmp_path):
    write(tmp_path, ["train/a/1.jpg", "train/b/1.jpg", "train/loose.jpg", "test/unlabelled.jpg"])
    write(tmp_path, {"train/a/notes.doc": "x"})
    (tmp_path / "train/c").mkdir()
    listing = find_examples(tmp_path, Auto())
    assert listing.notes == ["train/c/ is empty, so it is no class"]
    assert listing.left_out == {
        "test/unlabelled.jpg": "it is in no class folder",
        "train/loose.jpg": "it is in no class folder",
        "train/a/notes.doc": "it is not an image",
    }


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, ["store/cats/1.jpg", "store/dog.jpg", "data/dog/1.jpg"])
    root = tmp_path / "data"
    (root / "cat").symlink_to(tmp_path / "store/cats")
    (root / "dog/2.jpg").symlink_to(tmp_path / "store/dog.jpg")
    (root / "dog/up").symlink_to(root)
    (root / "dog/self").symlink_to(root / "dog/self")
    assert [path for _, path, _ in found(root)] == ["cat/1.jpg", "dog/1.jpg", "dog/2.jpg"]


def test_numbered_folders_take_their_names_from_a_names_file(tmp_path):
    write(tmp_path, ["1/a.jpg", "2/a.jpg"])
    write(tmp_path, {"classes.txt": "rose\niris"})
    assert [label for _, _, label in found(tmp_path)] == ["rose", "iris"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["1.jpg", "2.jpg"], "holds no labelled images"),
        (["train/1.jpg", "test/1.jpg"], "holds no labelled images"),
        (["val/a/1.jpg", "test/a/1.jpg"], "has no train/"),
        (["train/steam/1.jpg", "bus/1.jpg"], "could be the training split, or a class"),
        (["a/1.jpg", os.fsdecode(b"caf\xe9/1.jpg")], r"caf\\xe9 is not UTF-8"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, files, message):
    write(tmp_path, dict.fromkeys(files, b""))
    with pytest.raises(UserError, match=message):
        found(tmp_path)


def test_a_layout_can_be_forced(tmp_path):
    write(tmp_path, ["a/1.jpg", "b/1.jpg"])
    write(tmp_path, {"train.txt": "a/1.jpg x\nb/1.jpg y"})
    assert [label for _, _, label in found(tmp_path)] == ["x", "y"]
    assert [label for _, _, label in found(tmp_path, ClassFolders())] == ["a", "b"]


def test_auto_asks_a_registered_layout_first(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Prefixes(Layout):
        def recognises(self, root):
            return True

        def read(self, root):
            return Listing(root, "prefixes", ["cat"], [Entry("a/cat.1.jpg", "cat")])

    monkeypatch.setitem(DATASETS.components, "Prefixes", Prefixes)
    write(tmp_path, ["a/cat.1.jpg"])
    assert found(tmp_path) == [("train", "a/cat.1.jpg", "cat")]


def test_a_wrong_path_fails_before_any_large_library_loads(tmp_path):
    script = (
        "import sys, pathlib, build.weights, build.datasets.sample, build.datasets as d\n"
        "try: d.find_examples(pathlib.Path(sys.argv[1]), d.Auto())\n"
        "except Exception as error: print(error, {'tensorflow', 'numpy', 'scipy', 'PIL'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "nowhere"], text=True)
    assert output.endswith("nowhere does not exist set()\n")

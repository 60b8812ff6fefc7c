"""The store of vectors, and the memory in front of it."""

import os
import random
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import numpy as np
import pytest

from train.contract.manifest import Example
from train.contract.photos import Photos
from train.host.commands import BrokenFileError, UserError
from train.vectors.memory import Form, Memory
from train.vectors.store import Store, store_folder


def vectors_of(numbers, width=8):
    return {str(number).encode(): np.full(width, number, np.float32) for number in numbers}


def size_of(folder):
    return sum(file.stat().st_size for file in folder.glob("*/*"))


def test_vectors_come_back_from_their_own_shelf_alone(store):
    kept = vectors_of(range(5))
    Store(1).add_vectors("a", kept)
    Store(1).add_vectors("b", vectors_of([9]))
    np.testing.assert_equal(Store(1).vectors("a", [*kept, b"9"]), kept)
    shutil.copy(Store(1).files("a")[0], Store(1).files("b")[0].with_name("copied.npz"))
    assert Store(1).vectors("b", kept) == {}
    assert store.stat().st_mode & 0o077 == 0


def test_no_damage_ever_gives_a_wrong_vector(store):
    kept, chance = vectors_of(range(20)), random.Random(0)
    Store(1).add_vectors("a", kept)
    (file,) = Store(1).files("a")
    whole, lost = file.read_bytes(), 0
    for _ in range(300):
        damaged, place = bytearray(whole), chance.randrange(len(whole))
        damaged[place] ^= 1 << chance.randrange(8)
        file.write_bytes(chance.choice([damaged, whole[:place], whole[:place] + bytes(len(whole) - place)]))
        found = Store(1).vectors("a", kept)
        np.testing.assert_equal(found, {key: kept[key] for key in found})
        lost += not found
    assert lost > 200


def test_what_was_used_longest_ago_goes_first_drafts_included(store):
    Store(1).add_vectors("dear", vectors_of([0], 25_000))
    draft = Store(1).files("dear")[0].with_name("killed.draft")
    draft.write_bytes(bytes(1000))
    for number in range(1, 30):
        for file in store.glob("*/*"):  # the clock of a file system may be coarse
            os.utime(file, ns=(0, file.stat().st_mtime_ns - 10**9))
        assert Store(1).vectors("dear", [b"0"])
        Store(1).add_vectors(f"shelf {number}", vectors_of([number], 25_000))
        assert size_of(store) <= 2**20
    assert Store(1).vectors("shelf 29", [b"29"]) and not Store(1).vectors("shelf 1", [b"1"])
    assert not draft.exists()


def write_and_read(first):
    store, wrong = Store(1), 0
    for number in range(first, first + 150):
        store.add_vectors(f"shelf {number % 3}", vectors_of([number], 10_000))
        found = store.vectors(f"shelf {number % 3}", vectors_of(range(200)))
        wrong += sum((vector != int(key)).any() for key, vector in found.items())
    return wrong, len(found)


def test_two_processes_fill_and_trim_it_at_once(store):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for wrong, found in pool.map(write_and_read, [0, 50]):
            assert (wrong, found > 0) == (0, True)
    assert size_of(store) <= 2**20


def test_a_store_that_is_off_or_cannot_be_written_stops_nothing(store):
    Store(0).add_vectors("a", vectors_of([1]))
    assert not store.exists()
    store.parent.parent.write_text("a file in the way")
    blocked = Store(1)
    blocked.add_vectors("a", vectors_of([1]))
    blocked.trim()
    assert blocked.vectors("a", [b"1"]) == {}


def test_a_relative_cache_folder_is_ignored_as_the_specification_says(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "here")
    assert store_folder() == tmp_path / ".cache/towerline/vectors"


class Numbers:
    """Files that hold a number, under a trunk that reads it."""

    def __init__(self, root):
        self.root, self.computed, self.after_reading = root, [], lambda path: None

    def vectors(self, *examples, trunk="trunk", arithmetic="float"):
        self.computed = []
        with closing(Memory(Store(1), trunk, Photos(None, self.root), lambda vectors, *_: vectors)) as memory:
            return memory.vectors(Form("form", arithmetic, self._compute), examples)[:, 0].tolist()

    def photo(self, name, number, label=0, box=None):
        (self.root / name).write_text(str(number))
        return Example(name, label, 1, len(str(number)), box)

    def _compute(self, examples):
        for example in examples:
            self.computed.append(example.path)
            number = float((self.root / example.path).read_text())
            self.after_reading(self.root / example.path)
            yield np.array([number], np.float32)


def test_a_vector_follows_the_contents_the_box_the_trunk_and_the_arithmetic_and_nothing_else(store, tmp_path):
    photos = Numbers(tmp_path)
    first, twin = photos.photo("a", 1), photos.photo("twin", 1)
    assert (photos.vectors(first, twin), len(photos.computed)) == ([1, 1], 1)
    assert (photos.vectors(photos.photo("renamed", 1, label=5)), photos.computed) == ([1], [])
    for example, changes in [
        (photos.photo("b", 1, box=(0, 0, 1, 1)), {}),
        (first, {"trunk": "another"}),
        (first, {"arithmetic": "int8"}),
    ]:
        assert (photos.vectors(example, **changes), photos.computed) == ([1], [example.path])
    status = (tmp_path / "a").stat()
    photos.photo("a", 2)
    os.utime(tmp_path / "a", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert photos.vectors(first) == [2]


def test_a_file_that_changes_under_the_trunk_or_a_vector_that_is_no_number_is_never_kept(store, tmp_path):
    photos = Numbers(tmp_path)
    with pytest.raises(UserError, match="not finite"):
        photos.vectors(photos.photo("good", 7), photos.photo("bad", "nan"))
    assert (photos.vectors(photos.photo("good", 7)), photos.computed) == ([7], [])
    photos.after_reading = lambda path: path.write_text("22")
    with pytest.raises(BrokenFileError, match="differs from the file"):
        photos.vectors(photos.photo("a", 1))
    assert len(list(store.glob("*/*"))) == 1

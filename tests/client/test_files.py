import os
from pathlib import Path

from client.files import MAX_FILE_BYTES, find_images, read_batches


def create(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(b"image")


def test_folders_globs_and_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    litter = ["a/notes.txt", "a/._b.jpg", "a/.cache/x.jpg", "a/__MACOSX/x.jpg"]
    create("a/b.JPG", "a/phone.heic", "a/車 1/c.webp", "d/[1].png", "d/1.png", "d/2.png", "unnamed", *litter)
    Path("a/loop").symlink_to(tmp_path / "a")
    assert find_images(["a"]) == ["a/b.JPG", "a/phone.heic", "a/車 1/c.webp"]
    assert find_images(["d/[1].png", "unnamed"]) == ["d/[1].png", "unnamed"]
    assert find_images(["d/2.png", "d/?.png"]) == ["d/2.png", "d/1.png"]


def test_places_without_images_are_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create("empty/notes.txt", "huge.jpg")
    os.truncate("huge.jpg", MAX_FILE_BYTES + 1)
    os.mkfifo("pipe.jpg")
    (batch,) = read_batches(find_images(["empty", "*.png", "huge.jpg", "pipe.jpg"]), 8)
    assert {file.path: file.error for file in batch} == {
        "empty": "no images in this folder",
        "*.png": "No such file or directory",
        "huge.jpg": "over the limit of 512 MiB",
        "pipe.jpg": "not a regular file",
    }


def test_batches_are_bounded_by_count_and_by_bytes(tmp_path):
    small, large = tmp_path / "small", tmp_path / "large"
    create(small, large)
    os.truncate(large, 10 * 2**20)
    assert [len(batch) for batch in read_batches([small] * 4 + [large] * 3, 3)] == [3, 2, 1, 1]

from collections import Counter

import pytest

from build.datasets.sample import draw_sample
from tests.datasets.pictures import found, picture, write
from train.host.commands import UserError


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_sample_is_distinct_pictures_and_is_the_same_when_completed(tmp_path):
    draw_sample(tmp_path / "sample")
    drawn = contents(tmp_path)
    assert Counter(split for split, _, _ in found(tmp_path)) == {"train": 384, "valid": 72, "test": 96}
    assert len(set(drawn.values())) == len(drawn)

    (tmp_path / "sample/train/star/00.png").unlink()
    draw_sample(tmp_path / "sample")
    assert contents(tmp_path) == drawn


@pytest.mark.parametrize("name", ["train/star/00.png", "holiday.png"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, name):
    write(tmp_path, [name])
    with pytest.raises(UserError, match="is not part of it"):
        draw_sample(tmp_path)
    assert list(contents(tmp_path).values()) == [picture(name)]

"""A student of the documented tiny network, from one labelled photo a class."""

import shutil

import numpy as np
import pytest
from PIL import Image

from build.config.options import BuildOptions
from serve.teaching.comparing import compare
from tests.commands import TINY_NET, run, settings
from tests.in_process import compiled, finished
from towerline.teaching import write_lessons
from train.host.commands import UserError


@pytest.fixture
def photos(tiny_graph, tmp_path):
    """Beside them, the rest of the sample unsorted, with a copy of a test photo, noise and a broken file."""
    sample, unsorted = tiny_graph.with_suffix(".sample"), tmp_path / "unsorted"
    shutil.copytree(sample / "test", tmp_path / "photos/test")
    unsorted.mkdir()
    for shape in (sample / "train").iterdir():
        first, *rest = sorted(shape.iterdir())
        (tmp_path / "photos/train" / shape.name).mkdir(parents=True)
        shutil.copy(first, tmp_path / "photos/train" / shape.name)
        for number, photo in enumerate(rest):
            shutil.copy(photo, unsorted / f"{shape.name}{number}.png")
    Image.open(sample / "test/star/00.png").save(unsorted / "copy.jpg", quality=95)
    Image.fromarray(np.random.default_rng(0).integers(2, size=(64, 64, 3), dtype=np.uint8) * 255).save(
        unsorted / "noise.png"
    )
    (unsorted / "broken.png").write_text("not a picture")
    return tmp_path / "photos"


def test_a_student_learns_from_unlabelled_photos_that_the_teacher_sees_once(
    exported, photos, tmp_path, store, capsys
):
    asked = exported.version, tmp_path / "unsorted", BuildOptions(data=str(photos), config=TINY_NET), tmp_path
    lessons = write_lessons(*asked)
    assert "has 387 photos to see" in capsys.readouterr().out
    assert write_lessons(*asked) == lessons
    assert "has 1 photos to see" in capsys.readouterr().out  # the broken one

    chosen = settings(DATASET__lessons=lessons, PIPELINE__size=64, epochs=6)
    artifact = compiled(tmp_path / "graph.meta", "-c", TINY_NET, "--data", photos, "--towers", 2, *chosen)
    splits, output = artifact.manifest.dataset.splits, capsys.readouterr().out
    guessed = {each.path.rpartition("/")[2] for each in splits["train"] if each.by_model}
    assert len(guessed) > 300 and not guessed & {"copy.jpg", "noise.png", "broken.png"}
    assert (
        "broken.png: the teacher cannot read it" in output
        and "1 model-labelled image, as near copies" in output
    )
    assert (len(splits["valid"]), len(splits["test"])) == (0, 96)
    assert all(
        sum(score for _, score in each) == pytest.approx(1, abs=0.01)
        for each in artifact.manifest.dataset.lessons
    )

    assert finished(artifact.path, tmp_path / "run").result.top1 > 0.85
    compare(exported.version, exported.version, tmp_path / "run")
    assert "Teacher: top-1 100.0%" in capsys.readouterr().out
    assert "Student and teacher" in (tmp_path / "run/report.html").read_text()


def test_a_teacher_must_know_every_class(exported, photos, tmp_path):
    for split in photos.iterdir():
        (split / "star").rename(split / "sun")
    with pytest.raises(UserError, match="it lacks the class 'sun'"):
        write_lessons(exported.version, None, BuildOptions(data=str(photos)), tmp_path)


@pytest.mark.slow
def test_the_command_also_teaches_a_frozen_trunk(exported, tiny_run, photos, tmp_path):
    frozen = settings(plugins=f"[{TINY_NET.with_suffix('.py')}]", MODEL__trunk="frozen", PIPELINE__size=64)
    student = "--model", "tinynet", "--pretrained", tiny_run, *frozen
    output = run(
        "towerline",
        "fit",
        photos,
        "--teacher",
        exported.version,
        "--unlabelled",
        "unsorted",
        *student,
        cwd=tmp_path,
    )
    assert "Student: top-1 100.0%" in output or "Student: top-1 9" in output

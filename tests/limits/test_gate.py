"""An export against the version that serves."""

import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from serve.exporting.gate import Comparison, check_against_serving
from serve.exporting.rivals import Rival
from serve.versions import (
    HASHES_FILE,
    TEST_LOGITS_FILE,
    read_provenance,
    write_photo_hashes,
    write_provenance,
)
from train.contract.runs import read_run
from train.host.commands import UserError


@pytest.fixture
def version(exported, tmp_path):
    """Writes a version's records, with other answers for the run's test photos."""

    def version(name, change=lambda logits: logits, **fields):
        folder = shutil.copytree(exported.version, tmp_path / name)
        write_provenance(replace(read_provenance(folder), **fields), folder)
        stored = dict(np.load(folder / TEST_LOGITS_FILE))
        np.savez(folder / TEST_LOGITS_FILE, **stored | {"logits": change(stored["logits"])})
        return Rival(folder, read_provenance(folder))

    return version


@pytest.fixture
def gate(tiny_run, tmp_path, capsys):
    def gate(new, force=False):
        check_against_serving(read_run(tiny_run), new, tmp_path / "models", 2000, force)
        return capsys.readouterr().out

    return gate


def spoilt(count):
    return lambda logits: np.r_[-logits[:count], logits[count:]]


@pytest.mark.parametrize("runs_the_old_one", [False, True])
def test_a_worse_model_is_refused_with_both_scores_unless_it_is_forced(version, gate, runs_the_old_one):
    old = version("models/1")
    if runs_the_old_one:
        (old.folder / TEST_LOGITS_FILE).unlink()
    with pytest.raises(
        UserError, match=r"(?s)worse: [67]\d\.\d% against (100|9\d)\.\d% for .*models/1.*--force"
    ):
        gate(new := version("new", spoilt(30)))
    assert "forced" in gate(new, force=True)


def test_an_equal_or_better_model_passes_and_so_does_a_loss_within_chance(version, gate):
    version("models/1", spoilt(10))
    assert all("no worse" in gate(version(f"new{count}", spoilt(count))) for count in (0, 10, 14))


def test_equally_good_models_are_seldom_refused():
    errors = np.random.default_rng(0).random((1000, 2, 300)) < 0.1
    assert 0 < np.mean([Comparison(*pair.astype(int)).chance < 0.025 for pair in errors]) < 0.025


def test_classes_are_matched_by_name_and_an_added_one_takes_no_part(version, gate, exported):
    names = read_provenance(exported.version).classes
    version("models/1", lambda logits: logits[:, :0:-1], classes=[name.upper() for name in names[:0:-1]])
    assert "of the 5 shared classes: no worse" in gate(
        version("eager", lambda logits: logits + 99 * np.eye(6)[0])
    )
    with pytest.raises(UserError, match="5 shared classes"):
        gate(version("bad", spoilt(50)))


def test_where_nothing_can_be_compared_it_says_why(version, gate, tiny_run, tmp_path):
    bad, old = version("bad", spoilt(90)), version("models/1")
    write_photo_hashes(
        (each.digest for each in read_run(tiny_run).artifact.manifest.dataset.examples), old.folder
    )
    assert "no test image of their classes that neither was trained on" in gate(bad)
    version("models/2", classes=list("abcdef"))
    assert "do not share two classes" in gate(bad)


def test_an_old_model_that_may_remember_the_photos_is_held_to_its_own_test(version, gate):
    old = version("models/1", data_fingerprint="other", result={"top1": 0.8})
    (old.folder / HASHES_FILE).unlink()
    assert "no record of the images that it was trained on: no worse" in gate(version("as good", spoilt(18)))
    with pytest.raises(UserError, match="worse"):
        gate(version("bad", spoilt(60)))

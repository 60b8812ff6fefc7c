import shutil

import pytest


@pytest.fixture(scope="session")
def sample(tiny_graph):
    return tiny_graph.with_suffix(".sample")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A working folder whose own modules are named as our packages are."""
    for name in ("train", "build", "serve", "client", "graphs"):
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('the own {name}.py ran')")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def few(sample, home):
    """Six photos of each of two classes."""
    for shape in ("heart", "star"):
        (home / "photos" / shape).mkdir(parents=True)
        for photo in sorted((sample / "train" / shape).iterdir())[:6]:
            shutil.copy(photo, home / "photos" / shape)
    return home / "photos"

import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from graphs import registry
from tests.browser import Browser
from tests.commands import TINY_NET, run
from train.session.hardware import avoid_xla_faults

# A shell has its background jobs ignore Ctrl-C, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
avoid_xla_faults()  # as the runner does, for the tests that step a graph in this process


@pytest.fixture(scope="session", autouse=True)
def cache_of_the_session(tmp_path_factory):
    """No test sees the user's vectors. Downloaded weights stay where they are."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The folder of an empty store, for this test alone."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/towerline/vectors"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real images, weights and reference values that docs/development.md describes."""
    folder = os.environ.get("TOWERLINE_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set TOWERLINE_TEST_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Runs a command in a folder of that name, once for all workers. Gives the folder and the output."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def once(name, *command, **options):
        (folder := shared / name).mkdir(exist_ok=True)
        log = shared / f"{command[0]}.log"
        with FileLock(f"{log}.lock"):
            if not log.exists():
                log.write_text(run(*command, cwd=folder, **options))
        return folder, log.read_text()

    return once


@pytest.fixture(scope="session")
def tiny_graph(once):
    """The documented plug-in network, compiled for the built-in sample, which lies in graph.sample."""
    return once("tiny", "build.graph", "-c", TINY_NET)[0] / "graph.meta"


@pytest.fixture(scope="session")
def tiny_run(once, tiny_graph):
    """The finished run of `tiny_graph`. Tests must not change it."""
    return once("tiny", "train.run", "graph.meta")[0] / "runs/tinynet"


@pytest.fixture
def registries(monkeypatch):
    """Forgets whatever the test registers."""
    for table in vars(registry).values():
        if isinstance(table, registry.Registry):
            monkeypatch.setattr(table, "components", dict(table.components))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        pytest.skip("needs Chromium on PATH")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(scope="session")
def exported(once, tiny_run):
    """What `serve.export` wrote and printed with its defaults. Tests must not change it."""
    (home := tiny_run.parents[2] / "home").mkdir(exist_ok=True)
    folder, output = once(
        "export", "serve.export", tiny_run, env={"HOME": str(home), "XDG_CACHE_HOME": "", "CI": ""}
    )
    return SimpleNamespace(version=folder / "models/tinynet/1", output=output, home=home)

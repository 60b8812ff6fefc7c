import os
from types import SimpleNamespace

import pytest

from tests.commands import run
from tests.serve.harness import Endpoint, running_server
from tests.serve.models import write_conformance_models, write_model


@pytest.fixture(scope="session")
def affine(tmp_path_factory):
    """Version folders to copy from, by their offset."""
    root = tmp_path_factory.mktemp("affine")
    return {offset: write_model(root / str(offset), offset) for offset in (1, 2, 3)}


@pytest.fixture(scope="module")
def any_server(tmp_path_factory):
    """The server that the environment names, or else `serve.run`."""
    if address := os.environ.get("TOWERLINE_TEST_GRPC"):
        yield Endpoint(address, os.environ["TOWERLINE_TEST_REST"])
        return
    config = write_conformance_models(tmp_path_factory.mktemp("conformance"))
    with running_server(f"--model_config_file={config}") as server:
        yield server


@pytest.fixture(scope="session")
def exported(tiny_run, tmp_path_factory):
    """What `serve.export` wrote and printed with its defaults. Tests must not change it."""
    folder = tmp_path_factory.mktemp("export")
    home = tmp_path_factory.mktemp("home")
    output = run(
        "serve.export", tiny_run, cwd=folder, env={"HOME": str(home), "XDG_CACHE_HOME": "", "CI": ""}
    )
    return SimpleNamespace(version=folder / "models/tinynet/1", output=output, home=home)

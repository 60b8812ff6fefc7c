import os

import pytest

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

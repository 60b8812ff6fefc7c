import pytest

from tests.images.drawing import Decoder


@pytest.fixture(scope="package")
def decode():
    decoder = Decoder()
    yield decoder
    decoder.session.close()

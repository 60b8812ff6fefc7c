import sys

import pytest

from tests.benchmarks.soak import BROKEN, LAST, soak
from tests.serve.burdens import BURDENS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def assert_sound(report, requests):
    assert set(report.outcomes) == {("good", "OK"), ("bad", "INVALID_ARGUMENT")}
    assert report.outcomes.total() >= requests
    assert report.versions == set(range(1, LAST + 1)) - {BROKEN}


@pytest.mark.slow
def test_no_good_request_fails_and_memory_stays_flat(exported):
    report = soak(exported.version, 700, pause=0.1, burdens=())
    assert_sound(report, 700)
    # The first swap sets the level, as two versions are in memory during it.
    assert report.resident_mib[-1] <= 1.1 * report.resident_mib[1], report.resident_mib


@pytest.mark.slow
def test_nor_beside_every_burden(exported):
    report = soak(exported.version, 20_000)
    assert_sound(report, 20_000)
    assert all(report.burdens[name].keys() <= allowed for name, (_, allowed) in BURDENS.items())
    assert report.growth_mib <= 1024

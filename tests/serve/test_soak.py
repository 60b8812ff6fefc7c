import pytest

from tests.benchmarks.soak import BROKEN, LAST, soak


@pytest.mark.parametrize(("requests", "pause"), [(700, 0.1), pytest.param(20_000, 0, marks=pytest.mark.slow)])
def test_no_good_request_fails_and_memory_stays_flat(exported, requests, pause):
    report = soak(exported.version, requests, pause)
    assert set(report.outcomes) == {("good", "OK"), ("bad", "INVALID_ARGUMENT")}
    assert report.outcomes.total() >= requests
    assert report.versions == set(range(1, LAST + 1)) - {BROKEN}
    # The first swap sets the level, as two versions are in memory during it.
    assert report.resident_mib[-1] <= 1.1 * report.resident_mib[1], report.resident_mib

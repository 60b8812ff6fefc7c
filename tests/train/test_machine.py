"""What the contract knows of the machine: its cores, and the leavings of killed processes."""

import os
import subprocess
import sys

import pytest

from tests.commands import ROOT
from train.host.cpu import quotas
from train.host.scratch import scratch_folder


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/pod/job", {"pod/job/cpu.max": "max 100000", "pod/cpu.max": "150000 100000"}, [1.5]),
        ("0::/unseen", {"cpu.max": "200000 100000"}, [2]),
        (
            "3:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            [0.5],
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, []),
    ],
)
def test_a_containers_limit_is_read(tmp_path, membership, files, expected):
    for name, text in {"memberships": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(quotas(tmp_path / "memberships", tmp_path)) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_affinity_counts():
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    code += "from train.host.cpu import core_count; print(core_count())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b"1"


HOLDER = """
import pathlib, sys
from train.host.scratch import scratch_folder
with scratch_folder(pathlib.Path(sys.argv[1]), ".draft-") as folder:
    (folder / "version").mkdir()
    print(folder, flush=True)
    input()
"""


def test_a_killed_process_folder_is_swept_but_not_a_live_ones_nor_the_users(tmp_path):
    (tmp_path / ".draft-notes").mkdir()
    (tmp_path / ".draft-notes/letter.txt").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], cwd=ROOT, **pipes) as holder:
        held = tmp_path / holder.stdout.readline().strip()
        with scratch_folder(tmp_path, ".draft-"):
            assert (held / "version").exists()
        holder.kill()
    with scratch_folder(tmp_path, ".draft-"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [".draft-notes"]

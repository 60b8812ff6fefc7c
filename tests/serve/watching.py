"""Watches a server's memory, and polls its liveness page from a process that nothing holds up."""

import http.client
import re
import resource
import select
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

CAP_MIB = 2048  # over idle; past it, the server's allocations fail


def mebibytes(process, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) // 1024


@contextmanager
def watched(server):
    """Afterwards, it has the peak's `growth_mib` over the start, and the `slowest_health` in seconds."""
    process, seen = server.process, SimpleNamespace()
    cap = (mebibytes(process, "VmData") + CAP_MIB) * 2**20
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, resource.RLIM_INFINITY))
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # the peak starts anew
    idle, command = (
        mebibytes(process, "VmRSS"),
        [sys.executable, __file__, server.url.removeprefix("http://")],
    )
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as poller:
        yield seen
        seen.slowest_health = float(poller.communicate()[0])
    seen.growth_mib = mebibytes(process, "VmHWM") - idle


if __name__ == "__main__":
    slowest = 0
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        start, connection = time.monotonic(), http.client.HTTPConnection(sys.argv[1])
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200
        connection.close()
        slowest = max(slowest, time.monotonic() - start)
    print(slowest)

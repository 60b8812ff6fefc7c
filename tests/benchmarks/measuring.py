"""What the training benchmarks share. They time the product through its commands."""

import os
import re
import statistics
import time
from itertools import pairwise

from tests.commands import run, settings, start

# The graph as one would first write it: float32, one op for each layer.
PLAIN = settings(
    precision="float32", SPEED__merge_convolutions=False, SPEED__banded_lrn=False, reuse_memory=False
)


def built(folder, name, *arguments):
    run("build.graph", *arguments, "--out", folder / f"{name}.meta")
    return folder / f"{name}.meta"


def training(graph, name="run", **options):
    run_dir = graph.with_name(f"{graph.stem}-{name}")
    return start("train.run", graph, "--run-dir", run_dir, *settings(log_interval=1), **options)


def step_times(process, steps):
    """The moments at which the first `steps` steps of a running `train.run` end."""
    moments, lines = [], []
    for line in process.stdout:
        lines.append(line)
        if re.match(r"step \d+/", line):
            moments.append(time.monotonic())
            if len(moments) == steps:
                return moments
    raise RuntimeError("".join(lines))


def step_seconds(processes, steps):
    """The median step of the first of `processes`, which run side by side. All are then ended."""
    try:
        moments = step_times(processes[0], steps)
    finally:
        for process in processes:
            process.kill()
            process.communicate()
    return statistics.median(later - earlier for earlier, later in pairwise(moments))


def peak_mebibytes(process):
    """Wait for `process`, and return the most memory that it held."""
    process.stdout.read()
    return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def print_table(header, rows):
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)

"""Time and memory against the number of images: Cars' photos, repeated with a few bytes added."""

import itertools
import time

from tests.benchmarks.measuring import peak_mebibytes, print_table, step_times, training
from tests.commands import TINY_NET, settings, start

STEPS = 300  # enough to fill the picture cache


def measure(options, folder):
    photos = [photo.read_bytes() for photo in sorted((options.data / "cars/images/train").iterdir())[:2000]]
    rows, written = [], 0
    for count in (8_000, 80_000):
        for number, contents in zip(range(written, count), itertools.cycle(photos)):
            file = folder / f"many/{number % 200}/{number}.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents + number.to_bytes(4))
        written, graph = count, folder / f"{count}.meta"
        # A tiny network, so that what grows with the data stands out.
        network = ["-c", TINY_NET, *settings(MODEL__backbone__width=4, DATASET__test_fraction=0.01)]
        began = time.monotonic()
        build_memory = peak_mebibytes(
            start("build.graph", *network, "--data", folder / "many", "--out", graph)
        )
        seconds = time.monotonic() - began
        process = training(graph)
        step_times(process, STEPS)
        process.kill()
        rows.append(
            (f"{count:,}", f"{seconds:.1f}", f"{build_memory:,.0f}", f"{peak_mebibytes(process):,.0f}")
        )
    print_table(["Images", "Build, s", "Build, MiB", "Training, MiB"], rows)

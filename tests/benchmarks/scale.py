"""Time and memory against the number of images: random crops of Cars' photos."""

import itertools
import random
import time

from PIL import Image

from tests.benchmarks.measuring import peak_mebibytes, print_table, step_times, training
from tests.commands import TINY_NET, settings, start

STEPS = 300  # enough to fill the picture cache


def write_crops(data, folder, count, classes):
    """No two are near copies. Those that are there already stay."""
    for number, source in zip(range(count), itertools.cycle(sorted((data / "cars/images/train").iterdir()))):
        file, chance = folder / f"{number % classes}/{number}.jpg", random.Random(number)
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            box = [*(chance.randrange(48) for _ in "xy"), *(224 - chance.randrange(48) for _ in "xy")]
            Image.open(source).resize((224, 224), Image.NEAREST, box).save(file)


def measure(options, folder):
    rows = []
    for count in (8_000, 80_000):
        write_crops(options.data, folder / "many", count, 200)
        graph = folder / f"{count}.meta"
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

"""`towerline predict` and `Model.predict`: from a cold start, on a folder, and their memory over many photos.

python -m tests.benchmarks.predicting MODEL_DIR PHOTOS [--memory] [--rival PYTHON]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import towerline
from client import Classifier, Connection, find_images
from tests.benchmarks.measuring import peak_mebibytes, print_table
from tests.commands import ROOT, start
from train.host.cpu import has_bfloat16

WARM_UP = 4


def seconds(*words):
    """The median of three runs of Python."""

    def once():
        began = time.monotonic()
        subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True, cwd=ROOT)
        return time.monotonic() - began

    return f"{statistics.median(once() for _ in range(3)):.2f} s"


def rate(answers):
    """A second, once the first few have come."""
    moments = [time.monotonic() for _ in answers][WARM_UP:]
    return (len(moments) - 1) / (moments[-1] - moments[0])


def rate_of_call(classify, photos):
    classify(photos[:WARM_UP])
    began = time.monotonic()
    classify(photos)
    return len(photos) / (time.monotonic() - began)


def rates(model, photos, rival):
    from tests.serve.harness import running_server

    with start("towerline", "predict", model, *photos, "--top-k", 1) as process:
        yield "towerline predict", rate(process.stdout)
    with towerline.load(model) as loaded:
        yield "Model.predict", rate_of_call(loaded.predict, photos)
    with running_server(f"--model_base_path={model}") as server, Connection(server.address) as connection:
        classifier = Classifier(connection)
        yield (
            "serve.run and the client",
            rate_of_call(lambda some: list(classifier.classify_files(some)), photos),
        )
    for dtype in ["float32", *["bfloat16"] * has_bfloat16()] if rival else ():
        for batch_size in (1, 16):
            command = [rival, "-m", "tests.benchmarks.pipeline_rival", dtype, str(batch_size), *photos]
            yield (
                f"transformers, {dtype}, batch {batch_size}",
                float(subprocess.check_output(command, cwd=ROOT)),
            )


def memory(model, photos, count):
    with tempfile.TemporaryDirectory() as folder:
        for number, photo in enumerate(islice(cycle(photos), count)):
            Path(folder, f"{number}.jpg").symlink_to(Path(photo).resolve())
        return f"{peak_mebibytes(start('towerline', 'predict', model, folder, '--json')):,.0f} MiB"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path, help="a base path")
    parser.add_argument("photos", type=Path)
    parser.add_argument("--memory", action="store_true", help="only the peak over 1,000 and 20,000 photos")
    parser.add_argument("--rival", metavar="PYTHON", help="one with PyTorch and transformers, for siglip2")
    arguments = parser.parse_args()
    model, photos = arguments.model.resolve(), find_images([arguments.photos.resolve()])
    if arguments.memory:
        return print_table(
            ["Photos", "Peak"], ((count, memory(model, photos, count)) for count in (1000, 20_000))
        )
    starts = {
        "import towerline": ("-c", "import towerline"),
        "towerline --help": ("-m", "towerline", "--help"),
        "towerline predict, one photo": ("-m", "towerline", "predict", model, photos[0]),
    }
    print_table(["From a cold start", "Time"], ((name, seconds(*words)) for name, words in starts.items()))
    measured = rates(model, photos, arguments.rival)
    return print_table(["On the folder", "Photos/s"], ((name, f"{value:.2f}") for name, value in measured))


if __name__ == "__main__":
    main()

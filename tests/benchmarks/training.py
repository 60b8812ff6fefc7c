"""Training speed beside its rivals, in one run: python -m tests.benchmarks.training DATA [PART...]

DATA holds cars/, imagenet/ and googlenet.npz, as docs/development.md describes.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.benchmarks import input_rate, scale
from tests.benchmarks.measuring import PLAIN, built, print_table, step_seconds, step_times, training
from tests.commands import run, settings
from tests.serve.harness import free_ports
from tests.train.runs import result
from train.contract.artifact import Artifact

CLASSIC_EPOCHS = 85  # to reach 82%
GOAL = 0.85
RIVAL = "tests.benchmarks.pytorch_rival"


def cars(options):
    return ["googlenet", "--data", options.data / "cars", "--pretrained", options.data / "googlenet.npz"]


def rival(*arguments):
    return json.loads(run(RIVAL, *arguments, timeout=None).splitlines()[-1])


def fast_row(options, folder, towers):
    """The name, the accuracy, and the time from the start of build.graph to the last step."""
    name, began = f"fast-{towers}", time.monotonic()
    graph = built(folder, name, *cars(options), "--recipe", "fast", "--towers", towers)
    build_seconds = time.monotonic() - began
    run("train.run", graph, "--run-dir", folder / name, timeout=None)
    outcome = result(folder / name)
    label = "towerline, `fast`" + (f", {towers} towers" if towers > 1 else "")
    return label, outcome["top1"], build_seconds + outcome["train_seconds"]


def classic_row(options, folder):
    # It gets our allocator setting, in its favour: at batch 256, page faults would otherwise dominate.
    one_reader = settings(reader_threads=1, reuse_memory=True)
    classic = built(folder, "classic", *cars(options), "--recipe", "classic", *PLAIN, *one_reader)
    images = len(Artifact(classic).manifest.dataset.splits["train"])
    seconds = CLASSIC_EPOCHS * images / 256 * step_seconds([training(classic)], 6)
    return f"Classic, {CLASSIC_EPOCHS} epochs (extrapolated)", 0.82, seconds


def pytorch_rows(options, graph):
    """Ever longer runs on the examples and crops of `graph`, until one reaches the goal."""
    compiler = ["--compile"] if options.compile else []
    for epochs in range(options.pytorch_epochs, 2 * options.pytorch_epochs):
        began = time.time()
        pytorch = rival(*compiler, "train", graph, options.data / "googlenet.npz", epochs)
        yield f"PyTorch, {epochs} epochs", pytorch["top1"], pytorch["last_step_at"] - began
        if pytorch["top1"] >= GOAL:
            return


def print_times(rows):
    first = rows[0][2]
    cells = [(name, f"{top1:.1%}", f"{taken:,.0f}", f"{taken / first:.2f}x") for name, top1, taken in rows]
    print_table(["Trainer", "Top-1", "Seconds", "Against the first"], cells)


def headline(options, folder):
    """Time to accuracy on Stanford Cars."""
    # Classic is timed between our two runs, since the machine's speed drifts.
    rows = [fast_row(options, folder, 1), classic_row(options, folder)]
    rows.insert(1, fast_row(options, folder, os.cpu_count()))
    print_times([*rows, *pytorch_rows(options, folder / "fast-1.meta")])


def steps(options, folder):
    """Every layer learning by momentum, at 224 pixels, without augmentation."""
    common = ["--recipe", "classic", *settings(PIPELINE="{size: 224, train: {transform: []}}")]
    common += settings(OPTIMIZER__new_learning_rate=1e-5)
    old_cpu = {"env": {"ONEDNN_MAX_CPU_ISA": "AVX2"}}
    rows = []
    for network, batch, count, rounds in [("googlenet", 32, 6, 3), ("vgg16", 16, 4, 1)]:
        arguments = [network, *common, *settings(DATASET__batch_size=batch)]
        plain, ours = (
            built(folder, f"{network}-plain", *arguments, *PLAIN),
            built(folder, network, *arguments),
        )
        variants = {"plain": (plain, {}), "towerline": (ours, {})}
        if network == "googlenet":
            variants["towerline, 4 towers"] = built(folder, "towers", *arguments, "--towers", 4), {}
            variants |= {"plain, AVX2 only": (plain, old_cpu), "towerline, AVX2 only": (ours, old_cpu)}
        # In turns, since the machine's speed drifts.
        seconds = {name: [] for name in variants}
        for name, (graph, how) in [*variants.items()] * rounds:
            seconds[name].append(step_seconds([training(graph, name, **how)], count))
        rates = {name: batch / statistics.median(taken) for name, taken in seconds.items()}
        rows += [
            (network, name, f"{rate:.1f}", f"{rate / rates['plain']:.2f}x") for name, rate in rates.items()
        ]
    print_table(["Network", "Graph", "Images/s", "Against plain"], rows)


def startup(options, folder):
    """From the command to its answer."""
    graph = folder / "graph.meta"
    commands = {
        "`build.graph googlenet --towers 4`": (0, "build.graph", "googlenet", "--towers", 4, "--out", graph),
        "`build.graph --help`": (0, "build.graph", "--help"),
        "`build.graph` with a wrong setting": (1, "build.graph", "-o", "epoch=1"),
        "`train.run` with a wrong setting": (1, "train.run", graph, "-o", "epoch=1"),
    }
    rows = []
    for name, (status, *command) in commands.items():
        began = time.monotonic()
        run(*command, status=status)
        rows.append((name, f"{time.monotonic() - began:.2f}"))
    began = time.monotonic()
    with training(graph) as process:
        rows.append(
            ("`train.run` on that graph, to its first step", f"{step_times(process, 1)[0] - began:.2f}")
        )
        process.kill()
    print_table(["Command", "Seconds"], rows)


def workers(options, folder):
    """The cost of the all-reduce: two workers, one core each, against the same two without communication."""
    apart = built(folder, "apart", *cars(options), *settings(DATASET__batch_size=16))
    together = built(folder, "together", *cars(options), "--workers", 2)
    cluster = {"worker": [f"127.0.0.1:{port}" for port in free_ports(2)]}

    def pinned(graph, core):
        task = {"cluster": cluster, "task": {"type": "worker", "index": core}}
        env = {"TF_CONFIG": json.dumps(task)} if graph == together else {}
        return training(graph, f"core{core}", env=env, preexec_fn=lambda: os.sched_setaffinity(0, {core}))

    alone, joined = (step_seconds([pinned(graph, 0), pinned(graph, 1)], 25) for graph in (apart, together))
    learning = [layer for layer in Artifact(together).manifest.layers if layer.role in ("pretrained", "new")]
    megabytes = 4 * sum(layer.parameters for layer in learning) / 1e6
    row = f"{alone * 1e3:.0f}", f"{joined * 1e3:.0f}", f"{joined / alone - 1:.0%}", f"{megabytes:.1f}"
    print_table(["Step apart, ms", "Step together, ms", "Cost", "Gradients, MB"], [row])


PARTS = {part.__name__: part for part in (headline, steps, startup, workers)}
PARTS |= {"input": input_rate.measure, "scale": scale.measure}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--pytorch-epochs", type=int, default=4, help="the fewest to try")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the graphs and runs here")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](arguments, (arguments.keep or Path(scratch)).resolve())

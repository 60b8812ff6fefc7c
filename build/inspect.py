"""Show what a compiled graph holds: its layers, their cost, their devices and their learning rates."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from train.contract.artifact import Artifact
from train.contract.manifest import LayerSummary, Manifest
from train.host.commands import run_command


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m build.inspect", description=__doc__)
    parser.add_argument(
        "graph", nargs="?", type=Path, default=Path("graph.meta"), help="default: %(default)s"
    )
    artifact = Artifact(parser.parse_args().graph)
    print(_layer_table(artifact.manifest), "", *_overview(artifact.manifest), sep="\n")
    print(f"Built by:  {artifact.build_command()}")


def _layer_table(manifest: Manifest) -> str:
    learning = {"frozen": "frozen", "new": "new, fitted", "unused": "not reached by the loss"}
    if optimizer := manifest.config.get("OPTIMIZER"):
        learning["pretrained"] = f"pretrained, rate {optimizer['learning_rate']:g}"
        learning["new"] = f"new, rate {optimizer['new_learning_rate']:g}"

    def cost(layers: Sequence[LayerSummary]) -> list[str]:
        parameters, flops = sum(each.parameters for each in layers), sum(each.flops for each in layers)
        return [f"{parameters:,}", f"{flops / 1e6:,.1f}"] if parameters else ["", ""]

    rows = [["layer", "kind", "output", "parameters", "MFLOPs", "variables"]]
    for layer in manifest.layers:
        shape = "x".join(map(str, layer.shape))
        rows.append([layer.name, layer.kind, shape, *cost([layer]), learning.get(layer.role or "", "")])
    rows.append(["total", "", "", *cost(manifest.layers), ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<>>><", widths, strict=True)
        ).rstrip()
        for row in rows
    )


def _overview(manifest: Manifest) -> list[str]:
    dataset = manifest.dataset
    towers = ", ".join(f"tower_{index} on /gpu:{index}" for index in range(manifest.towers))
    splits = ", ".join(f"{len(examples):,} {split}" for split, examples in dataset.splits.items())
    return [
        "Shapes are for one training image. FLOPs are its kernels'; a multiply-add counts as two.",
        f"Devices:   input on /cpu:0; variables on /gpu:0; {towers}; {manifest.workers} worker(s)",
        f"Data:      {len(dataset.classes)} classes; {splits} images in {dataset.root}",
        f"Training:  {_method(manifest)}",
    ]


def _method(manifest: Manifest) -> str:
    config = manifest.config
    batch = f"batch {manifest.batch_size}"
    if manifest.fit:
        return f"each image once, {batch}; then the head, by L-BFGS in up to {manifest.fit.folds} folds"
    optimizer = config["OPTIMIZER"]
    return f"{config['epochs']} epochs, {batch}, {optimizer['name']} with {optimizer['schedule']['name']}"


if __name__ == "__main__":
    run_command(main)

"""Compile a network, a data set and a recipe into a training graph."""

import argparse
from pathlib import Path

from build.artifact.compiler import compile_graph
from build.artifact.layers import describe_layers
from build.artifact.stablehlo import tower_as_stablehlo
from build.artifact.writer import write_artifact
from build.config.catalogue import catalogue
from build.config.options import NETWORK_HELP, add_build_options, build_options, config_from
from build.config.resolving import Config
from build.datasets import prepare_dataset
from build.datasets.opening import open_data
from build.datasets.preparing.copies import drop_other_copies
from build.datasets.summary import summary
from build.weights import load_pretrained
from graphs.training.spread import Layout
from train.contract.artifact import COPIES_SUFFIX
from train.contract.runs import GRAPH_FILE, STATE_FILE
from train.host.commands import UserError, command_line, load_tensorflow, run_command


def main() -> None:
    arguments = _parser().parse_args()
    config = config_from(arguments)
    if arguments.list:
        print(catalogue())
        return
    out: Path = arguments.out
    if out.suffix != ".meta":
        raise UserError(f"--out {out}: the name must end in .meta")
    if out.name == GRAPH_FILE and out.with_name(STATE_FILE).exists():
        raise UserError(f"--out {out}: that is a run's own copy of its graph; build somewhere else")
    listing = open_data(_data_root(config, out), config.layout, out.parent)
    print(summary(listing), flush=True)
    source, copies = config.weights_source, out.with_suffix(COPIES_SUFFIX)

    load_tensorflow()
    dataset = prepare_dataset(listing, config.data, copies)
    pretrained = load_pretrained(source, config.settings.MODEL.backbone) if source else None
    compiled = compile_graph(config, dataset, pretrained, Layout(arguments.towers, arguments.workers))
    print(*describe_layers(compiled.layers, pretrained), sep="\n")
    write_artifact(compiled, out, build_options(arguments))
    drop_other_copies(copies, {example.copy for split in dataset.splits.values() for example in split})
    if arguments.stablehlo:
        arguments.stablehlo.write_text(tower_as_stablehlo(compiled))
    print(f"Wrote {out} and its initial checkpoint.\nNext: {command_line('train.run', out)}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m build.graph", description=__doc__)
    parser.add_argument("network", nargs="?", help=NETWORK_HELP)
    add_build_options(parser)
    parser.add_argument("--out", type=Path, default=Path("graph.meta"), help="default: %(default)s")
    parser.add_argument("--stablehlo", type=Path, metavar="FILE", help="also write one tower's step for XLA")
    parser.add_argument("--list", action="store_true", help="show the recipes and components, and stop")
    return parser


def _data_root(config: Config, out: Path) -> Path:
    if config.data.root is not None:
        return Path(config.data.root).expanduser()
    from build.datasets.sample import draw_sample

    folder = out.with_suffix(".sample")
    draw_sample(folder)
    print(f"No --data given: compiling for the built-in sample, drawn into {folder}")
    return folder


if __name__ == "__main__":
    run_command(main)

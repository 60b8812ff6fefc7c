"""The build: from options to a graph on disk."""

from pathlib import Path

from build.artifact.compiler import compile_graph
from build.artifact.layers import describe_layers
from build.artifact.stablehlo import tower_as_stablehlo
from build.artifact.writer import write_artifact
from build.config.options import BuildOptions
from build.config.resolving import Config
from build.datasets import prepare_dataset
from build.datasets.opening import open_data
from build.datasets.preparing.copies import drop_other_copies
from build.datasets.summary import summary
from build.weights import load_pretrained
from graphs.training.spread import Topology
from train.contract.artifact import COPIES_SUFFIX
from train.contract.manifest import Manifest
from train.contract.runs import GRAPH_FILE, STATE_FILE
from train.host.commands import UserError, load_tensorflow


def build_graph(options: BuildOptions, out: Path) -> Manifest:
    """Writes the graph `out`, with its initial checkpoint beside it."""
    config = options.resolve()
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
    compiled = compile_graph(config, dataset, pretrained, Topology(options.towers, options.workers))
    print(*describe_layers(compiled.layers, pretrained), sep="\n")
    manifest = write_artifact(compiled, out, options.words())
    drop_other_copies(copies, {example.copy for example in dataset.examples})
    if options.stablehlo:
        options.stablehlo.write_text(tower_as_stablehlo(compiled))
    print(f"Wrote {out} and its initial checkpoint.")
    return manifest


def _data_root(config: Config, out: Path) -> Path:
    if config.data.root is not None:
        return Path(config.data.root).expanduser()
    from build.datasets.sample import draw_sample

    folder = out.with_suffix(".sample")
    draw_sample(folder)
    print(f"No --data given: compiling for the built-in sample, drawn into {folder}")
    return folder

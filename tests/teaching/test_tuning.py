"""When `fit` goes on from a frozen trunk to a network that learns."""

import argparse
from dataclasses import replace

import pytest

from build.config.options import BuildOptions
from serve.exporting.options import ExportOptions
from serve.versions import read_provenance, version_folders
from tests.commands import TINY_NET
from tests.tasks import task_for
from towerline import fitting, tuning
from towerline.options import FitOptions, add_fit_flags
from towerline.processes.parent import Process
from train.contract.manifest import Example
from train.runner.options import RunOptions

DEFAULT = BuildOptions(data="photos")


def photos(count, classes=4, **fields):
    return task_for(
        classes, [Example("", number % classes, 0, 0, **fields) for number in range(count)]
    ).dataset


@pytest.mark.parametrize(
    ("options", "dataset", "score", "goes_on"),
    [
        (DEFAULT, photos(400), 0.85, True),
        (DEFAULT, photos(400), 0.95, False),
        (DEFAULT, photos(400), None, False),
        (DEFAULT, photos(400, classes=40), 0.85, False),
        (DEFAULT, photos(400, by_model=True), 0.85, False),
        (replace(DEFAULT, network="siglip2"), photos(400), 0.85, False),
        (replace(DEFAULT, recipe="fast"), photos(400), 0.85, False),
    ],
)
def test_only_a_default_that_falls_short_with_photos_to_learn_from_goes_on(options, dataset, score, goes_on):
    assert tuning.is_called_for(options.resolve(), dataset, score) == goes_on


def test_the_plan_keeps_the_datas_settings_and_shrinks_to_the_cap(tmp_path):
    (tmp_path / "own.yaml").write_text("DATASET: {test_fraction: 0.3}\nFIT: {folds: 3}")
    options = replace(
        DEFAULT, config=tmp_path / "own.yaml", mend=["a.csv"], overrides=["FIT.folds=5", "seed=7"]
    )
    roomy, tight = (tuning.plan(options, options.resolve(), photos(50_000), minutes) for minutes in (9000, 1))
    config = roomy.build.resolve()
    assert (config.data.test_fraction, config.settings.seed, config.layout.mend) == (0.3, 7, ["a.csv"])
    assert (config.settings.MODEL.trunk, config.settings.model_name) == ("learning", "siglip2-resnet18")
    assert config.data.valid_fraction > 0
    assert config.settings.epochs > tight.build.resolve().settings.epochs == 1
    assert roomy.minutes > tight.minutes > 1


@pytest.mark.parametrize(
    "line",
    [
        "photos",
        "photos --model resnet18 --validate --name cars --keep-known 0.9 --no-int8 --mend a.csv -o seed=1",
        "photos --teacher m --unlabelled . --tune-minutes 2 --no-accelerate --out elsewhere --weights run",
    ],
)
def test_the_command_that_a_report_gives_has_the_options_of_the_fit(line):
    add_fit_flags(parser := argparse.ArgumentParser())
    options = FitOptions.of(parser.parse_args(line.split()))
    assert FitOptions.of(parser.parse_args(options.words())) == options


@pytest.mark.parametrize("seconds", [0.2, -1])
def test_a_child_is_stopped_when_its_time_is_up(seconds):
    with Process() as process, pytest.raises(TimeoutError):
        assert process.call_within(60, "math:sqrt", 4) == 2
        process.call_within(seconds, "time:sleep", 60)


@pytest.mark.slow
def test_the_frozen_model_is_published_first_and_the_better_one_follows(
    tiny_graph, tiny_run, tmp_path, monkeypatch, store
):
    """The frozen trunk sees nothing of the pictures."""
    sample = str(tiny_graph.with_suffix(".sample"))
    blind = "{channel_order: RGB, mean: [0, 0, 0], deviation: [1.0e+30, 1.0e+30, 1.0e+30]}"
    plugin = [f"plugins=[{TINY_NET.with_suffix('.py')}]", "MODEL.trunk=frozen", f"MODEL.scaling={blind}"]
    frozen = BuildOptions("tinynet", data=sample, pretrained=str(tiny_run), overrides=plugin)
    learning = BuildOptions(data=sample, config=TINY_NET, recipe="sample")
    monkeypatch.setattr(tuning, "is_called_for", lambda *_: True)
    monkeypatch.setattr(tuning, "plan", lambda *_: tuning.Tuning(learning, 0.01))
    options = FitOptions(tmp_path, frozen, RunOptions(), ExportOptions(accelerate=False))
    assert fitting.fit(replace(options, out=tmp_path / "stopped", tune_minutes=0.02)).run.result.fit
    fitted = fitting.fit(options)
    newest, first = map(read_provenance, version_folders(fitted.version.parent).values())
    assert newest.result["top1"] == fitted.run.result.top1 > first.result["top1"]
    assert (newest.config["MODEL"]["trunk"], first.config["MODEL"]["trunk"]) == ("learning", "frozen")

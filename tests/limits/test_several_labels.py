"""Photos with any number of labels, from the fit to the client."""

import csv
import json
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw

from serve.evaluating.stage import evaluate_version
from serve.exporting.options import ExportOptions
from serve.exporting.publishing import export
from tests.commands import TINY_NET, run, settings
from tests.frozen.test_runs import FROZEN
from tests.in_process import compiled, finished
from tests.serve.harness import running_server
from tests.tasks import task_for
from train.contract.manifest import Example
from train.evaluation.predictions import Predictions
from train.evaluation.tasks.several_labels import average_precision

COLOURS = ["blue", "lime", "red"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Each colour has a disc in four photos of ten."""
    folder, chance, truth = tmp_path_factory.mktemp("discs"), random.Random(0), {}
    for number in range(300):
        picture = Image.effect_noise((48, 48), 20).convert("RGB")
        truth[f"{number}.png"] = [colour for colour in COLOURS if chance.random() < 0.4]
        for colour, top in zip(truth[f"{number}.png"], chance.sample([0, 16, 32], 3), strict=False):
            ImageDraw.Draw(picture).circle((chance.uniform(8, 40), top + 8), 7, colour)
        picture.save(folder / f"{number}.png")
    (folder / "labels.json").write_text(json.dumps(truth))
    return folder, truth


@pytest.fixture(scope="module")
def learnt(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("learnt")
    chosen = settings(PIPELINE__size=32, epochs=12, PIPELINE__train__transform="[RandomFlip]")
    graph = compiled(folder / "graph.meta", "-c", TINY_NET, "--data", photos[0], "--towers", 2, *chosen)
    return finished(graph.path, folder / "run", "--validate")


def test_a_trunk_learns_them_and_its_report_has_precision_and_recall_by_label(learnt, browser):
    assert learnt.result.metrics["mean_average_precision"] > 0.98
    assert learnt.result.top1 > 0.85 and learnt.result.top5 is None
    browser.open((learnt.folder / "report.html").as_uri(), width=360)
    assert sorted(browser.each("#class-table td:first-child")) == COLOURS
    assert browser.each("#class-table th")[1:3] == ["Precision", "Recall"]
    assert browser.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_frozen_trunks_export_gives_the_labels_that_its_run_gave(learnt, photos, tmp_path, store):
    folder, truth = photos
    source = "--data", folder, "--pretrained", learnt.folder
    stored = finished(compiled(tmp_path / "graph.meta", "tinynet", *source, *FROZEN).path, tmp_path / "run")
    assert stored.result.metrics["mean_average_precision"] > 0.98
    rows = list(csv.DictReader((tmp_path / "run/predictions.csv").read_text().splitlines()))
    version = export(stored, tmp_path / "discs", ExportOptions(accelerate=False))
    with running_server(version, command=("towerline", "serve")) as server:
        paths = [folder / row["path"] for row in rows]
        served = json.loads(run("client.predict", *paths, "--server", server.address, "--json", "--top-k", 1))
    given = [";".join(sorted(each["labels"])) or "(no label)" for each in served]
    assert given == [row["predicted"] for row in rows] and {"(no label)", "blue;red"} <= set(given)
    record = evaluate_version(version, folder, list(truth.items()), tmp_path / "report.html")
    assert record["unseen"]["top1"] == stored.result.top1
    assert record["mean_average_precision"] > 0.98


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_the_area_under_the_steps_and_ties_share_a_step(seed):
    chance = np.random.default_rng(seed)
    scores, truth = chance.integers(8, size=60), chance.random(60) < 0.3
    steps = [truth[scores >= cut].mean() * truth[scores == cut].sum() / truth.sum() for cut in set(scores)]
    assert average_precision(scores, truth) == pytest.approx(sum(steps))


def test_a_rare_label_gets_a_lower_threshold_and_an_easy_one_keeps_one_half():
    chance = np.random.default_rng(0)
    logits = np.c_[chance.normal(-3, 1.2, 3000), 9 * chance.choice([-1, 1], 3000)].astype(np.float32)
    truth = chance.logistic(size=logits.shape) < logits
    examples = [Example("", int(row @ [1, 2]), 0, 0) for row in truth]
    task = task_for(2, label_sets=[(), (0,), (1,), (0, 1)])
    calibration = task.calibrate(Predictions(examples, 2 * logits))
    assert calibration.temperature == pytest.approx(2, rel=0.15)
    assert calibration.thresholds == [pytest.approx(0.17, abs=0.08), 0.5]

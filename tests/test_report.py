"""The report: its figures, and the page itself in headless Chromium."""

import dataclasses
import re

import numpy as np
import pytest
from scipy.stats import binomtest

from train.contract.manifest import Dataset, Example, LayerSummary, Manifest, PixelScaling
from train.contract.results import Calibration, RunResult
from train.evaluation.predictions import Predictions
from train.evaluation.shares import Share
from train.evaluation.tasks import task_of
from train.folder.history import HistoryRow
from train.report import Exhibits, Mistake, ReportData, render_report
from train.report.advice import next_steps
from train.report.charts import history_charts
from train.report.confusion import GRID_CLASSES, grid_classes
from train.report.scores import ConfusedPair, Scores

HOSTILE = [
    "</script><script>window.broken = 1</script>",
    '"><img src=x onerror="window.broken = 1">',
    "<!--<script>",
    "{{ 7 * 7 }} &amp; 'it'",
    "柴犬",
    "سيارة حمراء",
    "W" * 200,
]


def make_history(rows, accuracy=0.9, validation=()):
    """Four epochs, whose last rows carry the `validation` accuracies."""
    valid = [None] * (rows - len(validation)) + list(validation)
    return [
        HistoryRow(10 * row, 4 * row / rows, row, 1 + 1 / row, accuracy, 0.01, 0.001, 50.0, valid[row - 1])
        for row in range(1, rows + 1)
    ]


def make_data(names, cells, history=(), valid=400, margin=3.0, title="pets"):
    """A run whose test split holds `cells[label, answer]` images of each kind."""
    answers = [cell for cell, count in cells.items() for _ in range(count)]
    examples = [Example(f"{names[label]}/{row}.jpg", label, 0, 1) for row, (label, _) in enumerate(answers)]
    logits = np.zeros((len(answers), len(names)), np.float32)
    logits[np.arange(len(answers)), [answer for _, answer in answers]] = margin
    test = Predictions(examples, logits)
    splits = {"train": examples, "valid": examples[:1] * valid, "test": examples}
    manifest = Manifest(
        format_version=1,
        config={"model_name": title},
        build_arguments=[],
        dataset=Dataset("/data/photos", names, splits, "0123456789abcdef"),
        scaling=PixelScaling("RGB", (0, 0, 0), (1, 1, 1)),
        layers=[LayerSummary("logits", "fc", [len(names)], 1000, 2000, "new")],
        towers=1,
        workers=1,
        rows_per_worker=32,
        initial_checkpoint="",
        identity={},
    )
    result = RunResult(test.top_k(1), test.top_k(5), len(examples), 100, 75.0, "model-100", 0.8, {title: 0.5})
    pictures = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
    heat = np.eye(3, dtype=np.float32)
    wrong = task_of(manifest.dataset).confident_mistakes(test, Calibration())
    mistakes = [Mistake(index, pictures[0], heat) for index in wrong[:24]]
    result.calibration_images = valid
    dataset, exhibits = manifest.dataset, Exhibits(mistakes, pictures, [title])
    return ReportData(
        title,
        dataset,
        result,
        test,
        exhibits,
        dataset.training_images,
        manifest,
        history,
        f"model_name: {title}",
    )


def numbered(count):
    return [f"class {label}" for label in range(count)]


@pytest.mark.parametrize(("count", "total"), [(0, 1), (5, 5), (3, 10), (1804, 2011)])
def test_the_interval_is_wilsons(count, total):
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert Share(count, total).interval == pytest.approx(tuple(expected))


def test_classes_and_pairs_are_counted_in_the_right_direction():
    scores = Scores(make_data(list("abcd"), {(0, 0): 6, (0, 1): 1, (1, 0): 3, (0, 2): 2, (1, 1): 1}))
    a, b, c, d = scores.classes
    assert (a.accuracy, a.precision, a.mistaken_for) == (Share(6, 9), Share(6, 9), ("c", 2))
    assert (b.accuracy, b.precision, b.mistaken_for) == (Share(1, 4), Share(1, 2), ("a", 3))
    assert (c.accuracy, c.precision, c.mistaken_for) == (Share(0, 0), Share(0, 2), None)
    assert scores.weakest_first == [b, a, c, d]
    assert scores.mean_class_accuracy == pytest.approx((6 / 9 + 1 / 4) / 2)
    assert scores.pairs == [ConfusedPair(1, 0, 3, 1), ConfusedPair(0, 2, 2, 0)]


def test_the_close_up_keeps_confused_classes_together():
    cells = {(50, 7): 9, (20, 21): 8, (90, 7): 7} | {(label, label + 1): 1 for label in range(60, 88, 2)}
    chosen = grid_classes(Scores(make_data(numbered(100), cells)))
    assert chosen[:5] == [50, 7, 90, 20, 21]
    assert len(set(chosen)) == len(chosen) <= GRID_CLASSES


GOOD = {(0, 0): 270, (1, 1): 270, (0, 1): 30, (1, 0): 30}


@pytest.mark.parametrize(
    ("action", "run"),
    [
        ("Do not rely on this model yet", {"cells": {(0, 0): 540, (1, 0): 60}}),
        ("Test on more images", {"cells": {(0, 0): 5, (1, 1): 5}}),
        ("Hold out validation images", {"valid": 0}),
        ("Train for longer", {"history": make_history(40, accuracy=0.8, validation=[0.9, 0.89])}),
        ("Train for fewer epochs, or at lower rates", {"history": make_history(40, validation=[0.9, 0.7])}),
        ("Add images, or augment more", {"history": make_history(40, accuracy=1.0)}),
        ("Check the labels of the confident mistakes", {"margin": 9.0}),
        ("Add images of the weakest classes", {"cells": {(0, 0): 300, (1, 1): 280, (1, 0): 30}}),
    ],
)
def test_advice_follows_from_the_run(action, run):
    def actions(**changes):
        data = make_data(["cat", "dog"], **{"cells": GOOD, "margin": 1.0} | changes)
        return [step.action for step in next_steps(data, Scores(data))]

    assert action in actions(**run)
    assert action not in actions()


def test_a_long_history_is_averaged_and_keeps_its_validation_points():
    history = make_history(100_000, validation=[0.5, 0.75])
    history[7].loss = float("inf")
    loss, accuracy, *rates = history_charts(history)
    assert len(loss.curves[0].points) == 300
    assert all(1 <= value <= loss.y.end <= 2 for _, value in loss.curves[0].points)
    assert [value for _, value in accuracy.curves[1].points] == [0.5, 0.75]
    assert [chart.y.end for chart in rates] == pytest.approx([0.01, 0.001])
    assert [label for _, label in loss.x.ticks] == ["0", "1", "2", "3", "4"]


@pytest.mark.parametrize("classes", [2, 40])
@pytest.mark.parametrize("history", [[], [HistoryRow(0, 0.0, 0.0, float("nan"), 0.0, 0.0, 0.0, 0.0)]])
def test_the_smallest_runs_get_a_report(classes, history):
    data = make_data(numbered(classes), {(0, 0): 1}, history, valid=0, margin=0.0)
    page = render_report(dataclasses.replace(data, exhibits=Exhibits(data.exhibits.mistakes)))
    assert "20.7% to 100.0%" in page
    assert "every test image right" in page
    assert not re.search(r"\b(nan|inf|None)\b", page)


def test_the_page_grows_no_faster_than_the_classes():
    def size(classes):
        cells = {(label, (label * 7) % classes): 1 for label in range(classes)}
        return len(render_report(make_data(numbered(classes), cells)))

    assert size(2000) < 4 * size(500)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and afterwards checks that it raised no error and fetched nothing."""
    path = tmp_path / "report.html"

    def show(data, **options):
        path.write_text(render_report(data), encoding="utf-8")
        browser.open(path.as_uri(), **options)

    yield show
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []
    addresses = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    assert {address for address in addresses if not address.startswith("data:")} == {path.as_uri()}


def hostile_data(classes):
    names = HOSTILE + numbered(classes - len(HOSTILE))
    cells = {(label, label): 20 for label in range(classes)}
    cells |= {(label, label + 1): 3 for label in range(len(HOSTILE) - 1)}
    return make_data(names, cells, make_history(50, validation=[0.8]), title=HOSTILE[1])


def test_the_class_table_sorts_and_filters(browser, show):
    names = ["b10", "untested", "b9", "Apple"]
    show(make_data(names, {(0, 0): 100, (2, 2): 1, (2, 0): 8, (3, 3): 10, (3, 0): 10}))

    def order(column=None):
        if column:
            browser.click(f"#class-table th:nth-child({column})")
        return browser.each("#class-table tr:not([hidden]) td:first-child")

    assert order() == ["b9", "Apple", "b10", "untested"]
    assert order(2) == ["b10", "Apple", "b9", "untested"]
    assert order(1) == ["Apple", "b9", "b10", "untested"]
    assert order(5) == ["untested", "b9", "Apple", "b10"]
    assert order(5) == ["b10", "Apple", "b9", "untested"]
    browser.click("#class-filter")
    browser.call("Input.insertText", text="B")
    assert order() == ["b10", "b9"]


@pytest.mark.parametrize("classes", [8, 196])
def test_names_stay_text_and_fit_a_phone(browser, show, classes):
    data = hostile_data(classes)
    show(data, width=375)
    assert sorted(browser.each("#class-table td:first-child")) == sorted(data.manifest.dataset.classes)
    for selector in (".grid bdi", "#pairs bdi", ".mistake dd"):
        assert set(browser.each(selector)) >= set(HOSTILE)
    assert set(browser.each(".path")) == {
        data.test.examples[each.index].path for each in data.exhibits.mistakes
    }
    assert browser.each("#commands, #config") == [*data.exhibits.commands, data.config_yaml]
    assert browser.each("img", "node.naturalWidth > 0") == [True] * (2 * len(data.exhibits.mistakes) + 4)
    assert len(browser.each("script:not([type])")) == 1
    assert browser.evaluate("window.broken") is None
    assert browser.each("html", "node.scrollWidth - node.clientWidth") == [0]


def test_the_map_names_the_cell_under_the_pointer(browser, show):
    show(hostile_data(40))
    browser.click("#map", across=1.5 / 40, down=0.5 / 40)
    assert browser.each("#readout:not([hidden]) dd") == [HOSTILE[0], HOSTILE[1], "3 of 23"]


def test_activation_maps_can_be_hidden(browser, show):
    show(hostile_data(8))
    opacity = "(node.getAnimations().forEach(each => each.finish()), getComputedStyle(node).opacity)"
    assert set(browser.each(".heat", opacity)) == {"1"}
    browser.click("#show-maps")
    assert set(browser.each(".heat", opacity)) == {"0"}

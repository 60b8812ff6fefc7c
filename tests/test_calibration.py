"""Predictions, their CSV file, and the temperature."""

import csv
import io

import numpy as np
import pytest

from graphs.metrics import MeanClassAccuracy, TopK
from tests.tasks import task_for
from train.contract.manifest import Example
from train.contract.results import Calibration
from train.evaluation.calibration import (
    MAX_FACTOR,
    expected_calibration_error,
    reliability_bins,
)
from train.evaluation.outcome import predictions_csv
from train.evaluation.predictions import Predictions


def fit_temperature(predictions):
    return task_for(predictions.logits.shape[1]).calibrate(predictions).temperature


def make_predictions(labels, logits):
    examples = [Example(f"{row}.jpg", int(label), 0, 1) for row, label in enumerate(labels)]
    return Predictions(examples, np.asarray(logits, np.float32))


def needing_temperature(temperature, images, seed):
    """A model of 196 classes whose labels are drawn from its own scores at `temperature`."""
    random = np.random.default_rng(seed)
    honest = random.normal(size=(images, 196))
    honest[:, 0] += random.normal(10, 2.5, images)
    labels = (honest + random.gumbel(size=honest.shape)).argmax(axis=1)
    return make_predictions(labels, honest * temperature)


def test_top_k_agrees_with_a_stable_sort_even_on_ties():
    random = np.random.default_rng(0)
    predictions = make_predictions(random.integers(7, size=200), random.integers(3, size=(200, 7)))
    ranking = np.argsort(-predictions.logits, axis=1, kind="stable")
    for k in (1, 2, 5, 7, 9):
        assert predictions.top_k(k) == (ranking[:, :k] == predictions.labels[:, None]).any(axis=1).mean()
    assert predictions.top_k(1) == predictions.correct.mean()


def test_probabilities_follow_the_temperature_and_never_overflow():
    predictions = make_predictions([0, 0], [[np.log(3), 0], [-1e4, 1e4]])
    assert predictions.probabilities(0.5) == pytest.approx(np.array([[0.9, 0.1], [0, 1]]))
    assert predictions.confidence(0.5) == pytest.approx([0.9, 1])
    assert predictions.logits[1].tolist() == [-1e4, 1e4]


def test_mistakes_come_most_confident_first():
    predictions = make_predictions([0, 0, 0, 0], [[0, 1], [9, 0], [0, 5], [0, 3]])
    assert task_for(2).confident_mistakes(predictions, Calibration()) == [2, 3, 0]


def test_the_csv_has_a_row_for_each_image_and_no_formulas():
    classes = ['柴犬, "small"\r\n', "=1+1"]
    examples = [Example("a b.jpg", 0, 0, 1), Example("@home/b.jpg", 1, 0, 1)]
    predictions = Predictions(examples, np.log([[3, 1], [2, 1]], dtype=np.float32))
    table = predictions_csv(task_for(classes), predictions, Calibration(0.5))
    assert list(csv.reader(io.StringIO(table, newline=""))) == [
        ["path", "label", "predicted", "confidence", "correct"],
        ["a b.jpg", classes[0], classes[0], "0.900000", "1"],
        ["'@home/b.jpg", "'=1+1", classes[0], "0.800000", "0"],
    ]


def test_calibration_error_weighs_each_bin_by_its_images():
    # Three answers at 0.75, of which two are right, and a wrong one at 1.
    predictions = make_predictions([0, 0, 1, 1], [[np.log(3), 0]] * 3 + [[100, 0]])
    bins = reliability_bins(predictions, 1.0)
    assert [(each.low, each.images, each.accuracy) for each in bins] == [(11 / 15, 3, 2 / 3), (14 / 15, 1, 0)]
    assert expected_calibration_error(predictions, 1.0) == pytest.approx((3 * (0.75 - 2 / 3) + 1) / 4)


@pytest.mark.parametrize("temperature", [0.2, 0.5, 1.0, 3.0])
def test_the_fit_recovers_a_known_temperature(temperature):
    assert fit_temperature(needing_temperature(temperature, 3000, 1)) == pytest.approx(temperature, rel=0.05)


def test_400_images_calibrate_a_modest_model():
    test = needing_temperature(0.5, 2000, seed=0)
    fitted = [fit_temperature(needing_temperature(0.5, 400, seed)) for seed in range(1, 10)]
    assert expected_calibration_error(test, 1.0) > 0.3
    assert np.median([expected_calibration_error(test, each) for each in fitted]) < 0.03


@pytest.mark.parametrize("images", [1, 5, 200])
@pytest.mark.parametrize("margin", [1, 20])
def test_a_few_right_answers_do_not_make_a_model_certain(images, margin):
    predictions = make_predictions([0] * images, [[margin, 0, 0]] * images)
    confidence = predictions.confidence(fit_temperature(predictions))
    assert confidence == pytest.approx((images + 1) / (images + 2), abs=0.02)


def test_a_model_at_chance_scores_like_one():
    random = np.random.default_rng(0)
    predictions = make_predictions(random.integers(10, size=500), random.normal(0, 3, (500, 10)))
    temperature = fit_temperature(predictions)
    assert temperature <= MAX_FACTOR * 1.001
    assert predictions.confidence(temperature).mean() < 0.15


@pytest.mark.parametrize("images", [0, 20])
def test_without_evidence_the_temperature_is_one(images):
    assert fit_temperature(make_predictions([1] * images, np.zeros((images, 4)))) == pytest.approx(1.0)


def test_metrics_weigh_images_or_classes_and_a_tie_is_no_hit():
    logits = np.array([[1, 0, 0], [1, 0, 0], [1, 0, 0], [1, 1, 0]], np.float32)
    predictions = Predictions([Example("", label, 0, 0) for label in (0, 0, 0, 1)], logits)
    found = [predictions.metric(str(each)) for each in (TopK(1), TopK(2), MeanClassAccuracy())]
    assert found == [0.75, 1, 0.5]

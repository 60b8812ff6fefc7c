"""The head's fit, on drawn vectors and the graph's own loss."""

from contextlib import contextmanager

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from scipy.special import softmax

from build.artifact.architecture import class_offsets, task_of
from graphs.training.frozen import head_fit
from tests.tasks import task_for
from train.contract.manifest import Example, FitPlan
from train.contract.results import Calibration
from train.evaluation import folds as folding
from train.evaluation.close_calls import settle_close_calls
from train.frozen.selection import fit_head
from train.frozen.solver import ANCHOR_SHARPNESS, Solver, assigned_logits, with_ones
from train.vectors.forms import noise

CLASSES, WIDTH = 12, 48


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


class World:
    """Classes around a common direction, as a trunk's vectors lie."""

    def __init__(self, seed, spread=0.3):
        self.chance, self.spread = np.random.default_rng(seed), spread
        self.common = unit(self.chance.normal(size=WIDTH))
        self.centres = unit(self.chance.normal(size=(CLASSES, WIDTH)))
        self.good_names = 0.3 * self.centres
        self.meaningless_names = 0.3 * unit(self.chance.normal(size=(CLASSES, WIDTH)))

    def photos(self, each):
        labels = np.repeat(np.arange(CLASSES), each)
        scatter = self.spread * self.chance.normal(size=(len(labels), WIDTH))
        sketches = self.chance.integers(256, size=(len(labels), 49), dtype=np.uint8)
        examples = [
            Example(str(row), int(labels[row]), 1, 1, None, bytes(sketches[row]))
            for row in range(len(labels))
        ]
        return examples, unit(3 * self.common + self.centres[labels] + scatter)


def make_folds(examples, *arguments, **options):
    return folding.make_folds(examples, np.array([each.label for each in examples]), *arguments, **options)


class Head:
    """The `fit` signature, in a session of its own."""

    def __init__(self, session, anchor, task):
        weights, biases = (tf.Variable(tf.zeros(shape)) for shape in ([WIDTH, CLASSES], [CLASSES]))
        self._session, self._fit = session, vars(head_fit(weights, biases, anchor, task))

    def run(self, _, *outputs, **inputs):
        return self._session.run(
            [self._fit[key] for key in outputs], {self._fit[key]: inputs[key] for key in inputs}
        )


@contextmanager
def fitted(examples, vectors, anchor, plan=FitPlan(), valid=0, frequencies="equal"):  # noqa: B008
    learnt = len(examples) - valid
    offsets = class_offsets(dataset := task_for(CLASSES, examples[:learnt]).dataset, frequencies)
    with tf.Graph().as_default(), tf.Session() as session:
        head = Head(session, anchor, task_of(dataset, offsets))
        solver = Solver(head, vectors, np.array([each.label for each in examples]), lambda: None)
        folds = make_folds(examples[:learnt], vectors[:learnt], plan.folds, seed=0)
        yield head, fit_head(solver, task_for(CLASSES, offsets=offsets), examples, learnt, folds, plan).fit


def scores(world, examples, vectors, anchor, **options):
    """The fit, its accuracy on new photos, and its mean top score there."""
    fresh, fresh_vectors = World.photos(world, 100)
    with fitted(examples, vectors, anchor, **options) as (head, fit):
        probabilities = softmax(assigned_logits(head, fresh_vectors) / fit.temperature, axis=1)
    return (
        fit,
        np.mean(probabilities.argmax(1) == [each.label for each in fresh]),
        probabilities.max(1).mean(),
    )


@pytest.mark.parametrize("penalty", [0.0002, 0.02])
def test_the_head_is_the_minimum_of_the_documented_objective(penalty):
    world = World(0)
    examples, vectors = world.photos(30)
    with fitted(examples, vectors, world.good_names, FitPlan([penalty], [0.5])) as (head, _):
        (found,) = head.run("fit", "assigned")
    inputs, targets = with_ones(vectors).astype(float), np.eye(CLASSES)[[each.label for each in examples]]
    pull = penalty * (found - 0.5 * ANCHOR_SHARPNESS * np.pad(world.good_names.T, [(0, 1), (0, 0)]))
    slope = inputs.T @ (softmax(inputs @ found, axis=1) - targets) + pull
    assert np.linalg.norm(slope) < 0.15 * np.linalg.norm(pull)


@pytest.mark.parametrize("each", [1, 3, 12])
def test_good_names_help_and_meaningless_ones_do_no_harm(each):
    def accuracy(names):
        worlds = [World(seed) for seed in range(3)]
        return np.mean([scores(world, *world.photos(each), names(world))[1] for world in worlds])

    without = accuracy(lambda world: None)
    assert accuracy(lambda world: world.good_names) > without + 0.02
    assert accuracy(lambda world: world.meaningless_names) > without - 0.01


def test_one_photo_a_class_gets_fixed_settings_unless_there_is_a_validation_split():
    world = World(0)
    (examples, vectors), (valid, valid_vectors) = world.photos(1), world.photos(5)
    fit, *_ = scores(world, examples, vectors, world.good_names)
    assert (fit.penalty, fit.anchor_weight, fit.scored_photos, fit.temperature) == (0.02, 0.5, 0, 1)
    fit, *_ = scores(world, examples + valid, np.r_[vectors, valid_vectors], world.good_names, valid=60)
    assert (fit.scored_photos, fit.temperature != 1) == (60, True)


def test_the_rare_classes_of_a_long_tail_are_not_given_up_unless_frequencies_are_to_count():
    def shares(seed, frequencies):
        world = World(seed)
        (examples, vectors), (fresh, fresh_vectors) = world.photos(40), world.photos(100)
        kept = [row for row, each in enumerate(examples) if row % 40 < 40 * 0.75**each.label]
        with fitted([examples[row] for row in kept], vectors[kept], None, frequencies=frequencies) as (
            head,
            _,
        ):
            answers = assigned_logits(head, fresh_vectors).argmax(1)
        return np.mean(answers == [each.label for each in fresh]), np.mean(answers >= CLASSES / 2)

    equal, plain = (np.mean([shares(seed, kind) for seed in range(3)], 0) for kind in ("equal", "training"))
    assert equal[0] > plain[0] + 0.03
    assert equal[1] > 1.5 * plain[1]


def test_copies_do_not_make_the_scores_too_sure():
    world = World(1)
    examples, vectors = world.photos(8)
    vectors = unit(vectors.repeat(4, axis=0) + 0.02 * world.chance.normal(size=(4 * len(vectors), WIDTH)))
    fit, accuracy, confidence = scores(world, np.array(examples, object).repeat(4).tolist(), vectors, None)
    assert fit.scored_photos == len(vectors)
    assert accuracy < 0.8
    assert confidence == pytest.approx(accuracy, abs=0.12)


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_copies_together_and_leave_every_class_a_photo(seed, monkeypatch):
    monkeypatch.setattr(folding, "_BLOCK", 16)
    world = World(seed)
    originals, vectors = world.photos(world.chance.integers(1, 9, CLASSES))
    source = world.chance.permutation(
        np.arange(len(originals)).repeat(world.chance.integers(1, 4, len(originals)))
    )
    examples = []
    for original in (originals[row] for row in source):
        greys = np.frombuffer(original.sketch, np.uint8).reshape(7, 7)
        dimmed = (greys[:, :: world.chance.choice([1, -1])] * world.chance.uniform(0.8, 1)).astype(np.uint8)
        examples.append(Example("", original.label, 1, 1, None, dimmed.tobytes()))
    folds = make_folds(examples, vectors[source], 4, seed)
    assert len(folds) == 4
    for held in folds:
        rest = np.setdiff1d(np.arange(len(examples)), held)
        assert not set(source[held]) & set(source[rest])
        assert len({examples[row].label for row in rest}) == CLASSES


def test_many_pictures_that_all_look_alike_still_give_folds():
    examples, vectors = World(0, spread=0.01).photos(100)
    plain = [Example("", each.label, 1, 1, None, bytes(range(49))) for each in examples]
    assert len(make_folds(plain, vectors, 4, 0)) == 4


@pytest.mark.parametrize("error", [0.05, 0.3, 30])
@pytest.mark.parametrize("seed", range(5))
def test_settling_close_calls_gives_the_exact_classes_for_a_part_of_the_work(error, seed):
    chance, asked = np.random.default_rng(seed), []
    exact = 5 * chance.normal(size=(500, 10))
    rough = exact + error * chance.normal(size=exact.shape)
    settled = settle_close_calls(
        rough, lambda rows: asked.extend(rows) or exact[rows], task_for(10), Calibration()
    )
    assert (rough.argmax(1) != exact.argmax(1)).any()
    assert (settled.argmax(1) != exact.argmax(1)).sum() <= 1
    assert len(asked) <= max(56, 700 * error)


def test_noise_is_judged_against_the_differences_among_photos():
    chance = np.random.default_rng(0)
    differences, error = chance.normal(size=(2, 200, 16))
    assert noise(100 + differences + 0.5 * error, 100 + differences) == pytest.approx(0.25, rel=0.1)

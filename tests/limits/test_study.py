"""The audit and the detector, on drawn vectors."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from msgspec.structs import replace

from graphs.detector import unknown
from graphs.tasks import OneClass
from tests.frozen.test_fit import CLASSES, World, unit
from tests.tasks import task_for
from train.contract.limits import Detector, Limits
from train.evaluation.folds import make_folds
from train.limits.detector import strangeness
from train.limits.study import study


def studied(world, examples, vectors, **fields):
    task = task_for(CLASSES, examples, **fields)
    folds = make_folds(examples, task.groups(examples), vectors, 4, 0)
    rows = np.concatenate([np.arange(0), *folds])
    return study(task, vectors, folds, rows, logits(world, vectors[rows])), task


def logits(world, vectors):
    return 10 * vectors[:, : world.centres.shape[1]] @ world.centres.T


def of_kind(limits, kind):
    return {each.place: each for each in limits.findings if each.kind == kind}


@pytest.mark.parametrize("seed", range(4))
def test_wrong_labels_and_outliers_are_found_most_suspect_first(seed):
    world = World(seed, spread=0.15)
    examples, vectors = world.photos(40)
    truth, places = [each.label for each in examples], world.chance.permutation(len(examples)).tolist()
    wrong, odd = places[:24], places[24:27]
    for place in wrong:
        examples[place] = replace(examples[place], label=(truth[place] + 1 + place % 11) % CLASSES)
    vectors[odd] = unit(world.chance.normal(size=(3, vectors.shape[1])))
    limits, _ = studied(world, examples, vectors)
    labels = of_kind(limits, "label")
    assert sum(place in labels and labels[place].suggested == [truth[place]] for place in wrong) >= 23
    assert len(labels) <= 30
    assert sorted(labels.values(), key=lambda each: -each.suspicion) == limits.findings[: len(labels)]
    outliers = list(of_kind(limits, "outlier"))
    assert set(outliers[:3]) == set(odd) and len(outliers) < 7


def test_a_wrong_one_of_several_labels_is_found():
    world = World(0)
    sets = [
        (),
        *((label,) for label in range(CLASSES)),
        *((label, label + 1) for label in range(CLASSES - 1)),
    ]
    truth = world.chance.integers(len(sets), size=600)
    examples = [
        replace(each, label=int(label)) for each, label in zip(world.photos(50)[0], truth, strict=True)
    ]
    content = np.array([world.centres[list(sets[label])].sum(0) for label in truth])
    vectors = unit(3 * world.common + content + 0.1 * world.chance.normal(size=content.shape))
    wrong = np.flatnonzero(truth > CLASSES)[:10].tolist()
    for place in wrong:
        examples[place] = replace(examples[place], label=sets.index(sets[truth[place]][:1]))
    labels = of_kind(studied(world, examples, vectors, label_sets=sets)[0], "label")
    assert (
        sum(place in labels and tuple(labels[place].suggested) == sets[truth[place]] for place in wrong) >= 9
    )
    assert len(labels) <= 20


def test_of_near_copies_the_test_image_or_the_best_labelled_is_kept_and_conflicts_come_first():
    world = World(0, spread=0.15)
    examples, vectors = world.photos(20)
    vectors[20] = vectors[5]  # of the next class
    limits, _ = studied(world, examples, vectors, test=examples[2:3], copies=[[0, 1], [20, 5], [2, 240]])
    found = [(each.place, each.copy_of) for each in limits.findings if each.kind == "duplicate"]
    assert found == [(2, 240), (20, 5), (1, 0)]


@pytest.mark.parametrize("width", [48, 1000])
def test_the_graph_keeps_the_share_of_known_photos_that_is_asked_for_and_flags_others(width, tmp_path):
    world = World(1, spread=0.15)

    def widened(vectors):
        return np.pad(vectors, [(0, 0), (0, width - vectors.shape[1])]) * 7

    examples, vectors = world.photos(50)
    limits, task = studied(world, examples, widened(vectors))
    limits.write(tmp_path)
    detector, other = Limits.read(tmp_path).detector, World(2, spread=0.15)
    other.common = world.common
    fresh = widened(np.r_[world.photos(100)[1], other.photos(10)[1]])
    with tf.Graph().as_default(), tf.Session() as session:
        margins = OneClass(task.dataset.classes).margin(tf.constant(logits(world, fresh)))
        flags = unknown(tf.constant(fresh), margins, CLASSES)
        starts = {each.op.name: each.initializer for each in tf.global_variables()}
        session.run(list(starts.values()))
        assert not session.run(flags).any()
        for share in (0.8, 0.95):
            values = detector.keeping(share)
            session.run(list(starts.values()), {starts[name].inputs[1]: values[name] for name in starts})
            flagged = session.run(flags)
            assert 1 - flagged[:1200].mean() == pytest.approx(share, abs=0.05)
            assert flagged[1200:].mean() > 0.9
            ours = strangeness(detector, fresh, task.margins(logits(world, fresh))) > detector.threshold(
                share
            )
            assert (ours == flagged).mean() > 0.998


@pytest.mark.parametrize(("share", "fewest"), [(0.5, 1), (0.95, 19), (0.99, 99)])
def test_a_share_takes_enough_held_out_photos(share, fewest):
    assert Detector({}, np.arange(fewest)).threshold(share) == fewest - 1
    assert Detector({}, np.arange(fewest - 1)).threshold(share) is None


@pytest.mark.parametrize("each", [1, 2, 3])
def test_a_few_photos_a_class_raise_few_alarms(each):
    world = World(0, spread=0.15)
    limits, _ = studied(world, *world.photos(each))
    assert len(limits.findings) <= each - 1
    assert (limits.detector.threshold(0.95) is None) == (each == 1)

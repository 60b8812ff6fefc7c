import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from graphs.losses import CrossEntropy
from graphs.optimizers import Adam, Momentum, Muon, orthogonalize
from graphs.schedules import Constant, Staircase, WarmupDecay
from tests.in_process import evaluated

RANDOM = np.random.default_rng(0)


def change(optimizer, start, gradient, steps=1, kind="kernel"):
    with tf.Graph().as_default(), tf.Session() as session:
        variable, number = tf.Variable(start, dtype=tf.float32), tf.placeholder(tf.float32, [])
        update = optimizer.rule(kind)(variable, tf.constant(gradient, tf.float32), tf.constant(0.001), number)
        for each in tf.global_variables():
            session.run(each.initializer)
        for step in range(steps):
            session.run(update, {number: step + 1})
        return session.run(variable) - start


def test_momentum_accumulates():
    np.testing.assert_allclose(change(Momentum(), np.zeros(1), [1.0], steps=2), -0.001 * 2.9, rtol=1e-5)


def test_adam_moves_by_the_rate_whatever_the_gradients_size():
    np.testing.assert_allclose(change(Adam(), np.zeros(2), [100, -0.01], steps=3), [-0.003, 0.003], rtol=1e-3)


@pytest.mark.parametrize("scale", [0.01, 10])
def test_muon_changes_a_convolution_relative_to_its_weights(scale):
    start, gradient = scale * RANDOM.normal(size=(3, 3, 8, 16)), RANDOM.normal(size=(3, 3, 8, 16))
    moved = change(Muon(), start, gradient)
    assert moved.std() / start.std() == pytest.approx(0.01, rel=0.25)
    assert np.vdot(moved, gradient) < 0


def test_muon_moves_a_convolution_that_starts_at_zero_as_it_would_a_random_one():
    moved = change(Muon(), np.zeros((3, 3, 8, 16)), RANDOM.normal(size=(3, 3, 8, 16)))
    assert moved.std() == pytest.approx(0.01 * np.sqrt(2 / 72), rel=0.25)


@pytest.mark.parametrize("kind", ["bias", "scale", "embedding"])
def test_muon_leaves_all_but_kernels_to_adam_whatever_their_shape(kind):
    start, gradient = RANDOM.normal(size=(2, 1, 1, 8, 16))
    moved = change(Muon(), start, gradient, kind=kind)
    np.testing.assert_allclose(moved, -0.001 * np.sign(gradient), rtol=1e-2)


@pytest.mark.parametrize("shape", [(64, 16), (16, 64)])
@pytest.mark.parametrize("largest", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("steps", "spread"), [(Muon.newton_schulz_steps, 50), (5, 500), (12, 1)])
def test_orthogonalizing_evens_out_the_singular_values(shape, largest, steps, spread):
    left, _, right = np.linalg.svd(RANDOM.normal(size=shape), full_matrices=False)
    matrix = left * np.geomspace(largest, largest / spread, 16) @ right
    evened = evaluated(lambda: orthogonalize(tf.constant(matrix, tf.float32), steps))
    np.testing.assert_allclose(left.T @ evened @ right.T, 0.95 * np.eye(16), atol=0.35)


@pytest.mark.parametrize("rank", [0, 1])
def test_orthogonalizing_a_degenerate_matrix_stays_bounded(rank):
    matrix = RANDOM.normal(size=(200, rank)) @ RANDOM.normal(size=(rank, 48))
    evened = evaluated(lambda: orthogonalize(tf.constant(matrix, tf.float32), 12))
    assert np.linalg.norm(evened, 2) <= 1.25 * rank


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        (Constant(), {0: 1, 99: 1}),
        (Staircase(steps=40), {0: 1, 39: 1, 40: 0.1, 80: 0.01}),
        (WarmupDecay(), {0: 0.1, 9: 1, 10: 1, 55: 0.5, 100: 0}),
    ],
)
def test_schedules(schedule, factors):
    values = evaluated(lambda: [schedule(tf.constant(float(step)), tf.constant(100.0)) for step in factors])
    assert values == pytest.approx(list(factors.values()))


def test_label_smoothing_spreads_its_share_over_all_classes():
    logits = np.log([[0.75, 0.25]], dtype=np.float32)
    loss = evaluated(lambda: CrossEntropy(0.2)(tf.constant(logits), tf.constant([[1.0, 0.0]])))
    assert loss == pytest.approx(-logits @ [0.9, 0.1])

"""Random numbers that depend only on the seed, the step and an example's place in the global batch."""

from graphs.lazy import Tensor, tf

_DRAWS_PER_SEED = 2**16


class Randomness:
    """One tower's draws. Each is made for the whole batch, so the number of towers changes nothing."""

    def __init__(self, seed: int, step: Tensor, slots: Tensor, batch_size: int) -> None:
        self._next_stream = seed * _DRAWS_PER_SEED
        self._step = step
        self._batch_size = batch_size
        self._rows = tf.minimum(slots, batch_size - 1)
        # Draws stay out of the tower's XLA cluster, where the same seed gives other numbers.
        with tf.name_scope("random") as scope:
            self._scope = scope

    def uniform(self, low: float = 0.0, high: float = 1.0, shape: tuple[int, ...] = ()) -> Tensor:
        """A new float32 draw of `shape` for each of the tower's examples."""
        self._next_stream += 1
        with tf.name_scope(self._scope):
            seed = tf.stack([tf.constant(self._next_stream, tf.int64), self._step])
            draws = tf.random.stateless_uniform([self._batch_size, *shape], seed, low, high)
            return tf.gather(draws, self._rows)

    def chance(self, probability: float) -> Tensor:
        return self.uniform() < probability

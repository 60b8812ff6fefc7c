"""Package many ops as one function, so that each use adds a single node to the graph."""

from collections.abc import Callable

from graphs.lazy import Tensor, tf


def traced(body: Callable[..., Tensor], *inputs: object) -> Callable[..., Tensor]:
    """`body` as a graph function of tensors that match the `inputs` specs. Any graph can call it."""
    # Inlined, it would be copied and optimized once for each caller whenever a Session starts.
    function = tf.function(body, autograph=False, experimental_attributes={"_noinline": True})
    with tf.Graph().as_default():  # keeps the first caller's device out of the function
        return function.get_concrete_function(*inputs)

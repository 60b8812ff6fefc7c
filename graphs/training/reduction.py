"""Sums across workers, on TensorFlow's collective all-reduce."""

import math
from collections.abc import Iterator, Sequence

from graphs.lazy import Tensor, tf

_BUCKET_VALUES = 2**22  # 16 MiB of float32: few messages, yet the first need not wait for the last gradient
_GROUP = 1


class AllReduce:
    """With one worker, it emits nothing."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._reductions = 0

    def sum(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Each of `tensors`, all of one type and static in shape, summed over the workers."""
        if self._workers == 1:
            return list(tensors)
        sums: list[Tensor] = []
        for bucket in _buckets(tensors):
            packed = tf.concat([tf.reshape(tensor, [-1]) for tensor in bucket], 0)
            self._reductions += 1
            # NCCL deadlocks unless all workers start their reductions in one order.
            with tf.control_dependencies(sums[-1:]):
                total = tf.raw_ops.CollectiveReduceV2(
                    input=packed,
                    group_size=self._workers,
                    group_key=_GROUP,
                    instance_key=self._reductions,
                    ordering_token=[],
                    merge_op="Add",
                    final_op="Id",
                )
            parts = tf.split(total, [math.prod(tensor.shape) for tensor in bucket])
            sums += [tf.reshape(part, tensor.shape) for part, tensor in zip(parts, bucket, strict=True)]
        return sums


def _buckets(tensors: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    bucket, values = [], 0
    for tensor in tensors:
        bucket.append(tensor)
        values += math.prod(tensor.shape)
        if values >= _BUCKET_VALUES:
            yield bucket
            bucket, values = [], 0
    if bucket:
        yield bucket

"""A Saver whose checkpoints also hold what their weights expect. Restoring does not ask for it."""

from typing import Any

import msgspec

from graphs.lazy import Operation, Tensor, tf
from train.contract.expectations import EXPECTATIONS_TENSOR, Expectations


def saver_with(expectations: Expectations) -> Any:
    from tensorflow.python.training.saver import BulkSaverBuilder

    class Builder(BulkSaverBuilder):
        def save_op(self, filename_tensor: Tensor, saveables: list[Any]) -> Operation:
            specs = [spec for saveable in saveables for spec in saveable.specs]
            return tf.raw_ops.SaveV2(
                prefix=filename_tensor,
                tensor_names=[*(spec.name for spec in specs), EXPECTATIONS_TENSOR],
                shape_and_slices=[*(spec.slice_spec for spec in specs), ""],
                tensors=[*(spec.tensor for spec in specs), tf.constant(msgspec.json.encode(expectations))],
            )

    return tf.train.Saver(builder=Builder())

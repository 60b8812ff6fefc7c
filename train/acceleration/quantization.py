"""Makes an int8 form of an OpenVINO model, with NNCF."""

import io
import logging
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from train.acceleration import runtime
from train.acceleration.runtime import Array
from train.host import cpu

# A transformer's ranges are set by a few outlying channels, which every picture shows.
_TRANSFORMER_PICTURES, _CONVOLUTION_PICTURES = 16, 128
_SMOOTHING = 0.6  # how much of those outliers SmoothQuant moves into the weights


def pictures_needed(model: Any) -> int:
    return _TRANSFORMER_PICTURES if _attention_products(model) else _CONVOLUTION_PICTURES


def quantize(model: Any, pictures: Sequence[Array]) -> Any:
    """`model` in int8, with ranges from `pictures`."""
    model = runtime.for_batches_of(1, model)
    batches = [picture[None] for picture in pictures]
    with redirect_stdout(io.StringIO()):  # NNCF draws bars whether or not there is a terminal
        nncf = runtime.import_without_telemetry("nncf")
        nncf.set_log_level(logging.ERROR)
        attention, options = _attention_products(model), {}
        advanced = nncf.AdvancedQuantizationParameters()
        if not cpu.has_int8():
            advanced.overflow_fix = nncf.OverflowFix.ENABLE  # weights of seven bits
        if attention:
            advanced.disable_bias_correction, advanced.smooth_quant_alphas.matmul = True, _SMOOTHING
            options = {"model_type": nncf.ModelType.TRANSFORMER}
        # These are a sliver of the work, but in int8 they cause most of the error.
        floating = nncf.Scope(names=[*attention, *_after_pooling(model)], validate=False)
        return nncf.quantize(
            model,
            nncf.Dataset(batches),
            subset_size=len(batches),
            ignored_scope=floating,
            advanced_parameters=advanced,
            **options,
        )


def _attention_products(model: Any) -> list[str]:
    """The matrix products that involve no weights."""
    return [
        op.get_friendly_name()
        for op in model.get_ordered_ops()
        if op.get_type_name() == "MatMul"
        and all(each.get_partial_shape().rank.get_length() > 2 for each in op.inputs())
    ]


def _after_pooling(model: Any) -> list[str]:
    """All that follows the last product over many places of the picture."""
    ops = model.get_ordered_ops()
    spread = [
        index
        for index, op in enumerate(ops)
        if op.get_type_name().endswith("Convolution")
        or (op.get_type_name() == "MatMul" and op.get_output_shape(0)[0] > 1)
    ]
    return [op.get_friendly_name() for op in ops[max(spread, default=len(ops)) + 1 :]]

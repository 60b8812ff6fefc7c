"""`tf` is `tensorflow.compat.v1`, imported on first use.

Importing TensorFlow takes seconds, and checking a configuration needs only the components' signatures.
"""

import importlib
from typing import Any

type Tensor = Any
type Variable = Any
type Operation = Any


class _LazyTensorFlow:
    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("tensorflow.compat.v1"), name)


tf: Any = _LazyTensorFlow()

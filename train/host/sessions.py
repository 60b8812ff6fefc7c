"""What every TensorFlow session here has in common."""

from typing import Any


def quick_to_compile(config: Any) -> Any:
    """Changes the ConfigProto. That optimiser gains nothing, and rereads every decoder for each new fetch."""
    config.graph_options.rewrite_options.disable_tfg_optimizer = True
    return config

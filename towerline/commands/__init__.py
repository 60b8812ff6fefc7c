"""A module for each command, with its `add_flags` and its `run`."""

import shlex

MODEL_HELP = "a version folder, its base path, or a run folder"


def next_line(*words: object) -> str:
    return f"Next: {shlex.join(['towerline', *map(str, words)])}"

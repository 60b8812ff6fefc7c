"""What the tests of whole runs share."""

import json

import numpy as np

from tests.in_process import variables_in
from train.folder.history import read_history


def result(folder):
    return json.loads((folder / "result.json").read_text())


def read_until(process, text):
    """The output of the running `process`, up to the first line with `text`."""
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError(f"the process ended before {text!r}:\n{''.join(lines)}")


def assert_same_run(folder, expected):
    """The same variables bit for bit, the same result, and a history without a repeated step."""
    np.testing.assert_equal(variables_in(folder), variables_in(expected))
    assert result(folder) | {"train_seconds": 0} == result(expected) | {"train_seconds": 0}
    steps = [row.step for row in read_history(folder)]
    assert steps == sorted(set(steps))

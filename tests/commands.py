"""Runs the product's commands as a user does: each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
TINY_NET = ROOT / "docs" / "examples" / "tiny_net.yaml"


def start(module, *arguments, cwd=None, env=None, **options):
    """The running command, with its output and its errors in one pipe."""
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1", **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def finish(process, status=0, timeout=600):
    """The output of `process`, which must end with `status` and without a traceback."""
    try:
        output, _ = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == status, output[-3000:]
    assert "Traceback" not in output, output
    return output


def run(module, *arguments, status=0, timeout=600, **options):
    return finish(start(module, *arguments, **options), status, timeout)


def settings(**values):
    """`-o` options; a double underscore stands for a dot."""
    return [word for key, value in values.items() for word in ("-o", f"{key.replace('__', '.')}={value}")]

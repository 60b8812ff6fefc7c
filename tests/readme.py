"""Runs the README's first screen on four real products, as a new user would paste it."""

import os
import re
import shlex
import shutil
import subprocess

from tests.commands import ROOT
from tests.serve.harness import free_ports
from tests.train.runs import read_until

PRODUCTS = ["Banana", "Leek", "Pineapple", "Watermelon"]
SHELL, PYTHON = (
    re.search(rf"```{kind}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    for kind in ("sh", "python")
)


def lay_out_photos(real_data, folder):
    """Beside modules of the user's own, which are named as our packages are."""
    for split, count in [("train", 1), ("test", 2)]:
        for product in PRODUCTS:
            (folder / "photos" / split / product).mkdir(parents=True)
            for photo in sorted((real_data / "grocery" / split / product).iterdir())[:count]:
                shutil.copy(photo, folder / "photos" / split / product)
    shutil.copy(max((real_data / "grocery/test/Pineapple").iterdir()), folder / "new_photo.jpg")
    for name in ("train", "build", "serve", "client"):
        (folder / f"{name}.py").write_text("raise SystemExit('the wrong module')")


def run_shell_lines(programs, folder):
    """All after the install. `programs` is the folder of the `towerline` command."""
    options = {"cwd": folder, "env": os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}, "text": True}
    lines = [shlex.split(line, comments=True) for line in SHELL.splitlines() if line.startswith("towerline")]
    *finishing, serve = lines
    outputs = [subprocess.check_output(words, stderr=subprocess.STDOUT, **options) for words in finishing]
    assert not re.search("WARNING|oneDNN|absl", "".join(outputs))
    assert re.search(
        r"\nTest: top-1 100.00%.*\n(.*\n)?Report: .*\nModel: .*\nNext: towerline predict .*\n$", outputs[1]
    )
    assert re.search(r"new_photo.jpg +[\d.]+ +Pineapple", outputs[2])
    ports = (f"--{name}={port}" for name, port in zip(("port", "rest_api_port"), free_ports(2), strict=True))
    with subprocess.Popen([*serve, *ports], stdout=subprocess.PIPE, **options) as server:
        try:
            assert "serving siglip2" in read_until(server, "Try it in a browser")
        finally:
            server.terminate()
            server.stdout.read()
    assert server.returncode == 0


def run_python_lines(programs, folder):
    output = subprocess.check_output([programs / "python", "-c", PYTHON], cwd=folder, text=True)
    assert re.search(r"\nPineapple [\d.]+\n$", output)

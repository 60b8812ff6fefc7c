import subprocess
import sys

from tests.commands import ROOT

SCRIPT = [sys.executable, str(ROOT / "client" / "predict.py")]


def predict(*arguments, status=0, **options):
    """Run the script, keeping its output and its errors apart."""
    command = [*SCRIPT, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert process.returncode == status, process.stderr
    assert "Traceback" not in process.stderr
    return process


def write_files(folder, contents):
    """One file for each text, in order."""
    paths = [folder / f"{number:03}.jpg" for number in range(len(contents))]
    for path, text in zip(paths, contents, strict=True):
        path.write_text(text)
    return paths

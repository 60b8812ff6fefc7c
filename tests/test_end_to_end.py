"""From nothing to served predictions, as the docs describe it."""

import re
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from build.config.resolving import load_config
from tests.commands import ROOT, TINY_NET, run
from tests.readme import lay_out_photos, run_python_lines, run_shell_lines

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def assert_right_answers(output):
    answers = re.findall(r"/test/(\w+)/\S+ +[\d.]+ +(\w+)", output)
    assert len(answers) == 6, output
    assert all(truth == answer for truth, answer in answers)


def test_the_plugin_example_goes_all_the_way_to_serving(tmp_path):
    assert "python -m build.all -c docs/examples/tiny_net.yaml" in (ROOT / "docs/extending.md").read_text()
    output = run("build.all", "-c", TINY_NET, "--out", "my results", cwd=tmp_path)
    assert_right_answers(output)
    assert not re.search("WARNING|oneDNN|absl", output)
    assert [file.name for file in tmp_path.iterdir()] == ["my results"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            assert f"#-{anchor}\n" in linked.read_text().lower().replace(" ", "-")


def test_the_documented_configuration_loads_and_every_setting_is_documented(tmp_path):
    page = (ROOT / "docs/configuration.md").read_text()
    (tmp_path / "my.yaml").write_text(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[0])
    config = load_config("resnet18", "default", tmp_path / "my.yaml", [])
    frozen = load_config(None, None, None, [("DATASET.root", "photos")]).resolved
    assert all(f"`{key}" in page for key in [*frozen, *(f"FIT.{key}" for key in frozen["FIT"])])
    assert config.settings.OPTIMIZER.learning_rate == 3e-4
    for section in ("MODEL", "PIPELINE", "SPEED"):
        assert all(f"`{section}.{key}" in page for key in config.resolved[section])
    assert all(f"`{key}" in page for key in config.resolved)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_beside_pypas_build(real_data, tmp_path, source):
    def python(*arguments):
        command = [tmp_path / "env/bin/python", "-m", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    package = f"git+file://{ROOT}"
    if source == "wheel":
        python("pip", "wheel", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
        assert "build/__init__.py" not in zipfile.ZipFile(package).namelist()
        python("pip", "install", "build")
    python("pip", "install", "--no-deps", package)
    # The dependencies are borrowed, since installing TensorFlow again takes minutes.
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    assert_right_answers(python("build.all", "-c", TINY_NET))
    lay_out_photos(real_data, tmp_path / "work")
    run_shell_lines(tmp_path / "env/bin", tmp_path / "work")
    run_python_lines(tmp_path / "env/bin", tmp_path / "work")
    if source == "wheel":
        python("pip", "uninstall", "--yes", "towerline")
        assert python("build", "--version").startswith("build ")

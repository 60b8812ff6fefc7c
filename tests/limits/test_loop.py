"""Round the loop from the report: fit, look at the suspects, mend, fit again, publish, serve."""

import csv
import json
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

import towerline
from tests.commands import run
from tests.frozen.test_runs import FROZEN
from tests.in_process import compiled, finished
from tests.serve.harness import running_server, wait_until

WRONG = {"train/heart/=1+1 ä.png": "star", "train/circle/misplaced.png": "heart"}


@pytest.fixture(scope="module")
def first(tiny_graph, tiny_run, tmp_path_factory):
    """A frozen run on the sample, with two wrong labels, a copy of a test photo and a photo of noise."""
    home = tmp_path_factory.mktemp("loop")
    photos = shutil.copytree(tiny_graph.with_suffix(".sample"), home / "photos")
    for path, shape in WRONG.items():
        (photos / f"train/{shape}/07.png").rename(photos / path)
    Image.open(photos / "test/star/00.png").save(photos / "train/star/copy.jpg", quality=95)
    for path, seed in [(photos / "train/star/noise.png", 0), (home / "noise.png", 1)]:
        Image.fromarray(np.random.default_rng(seed).integers(2, size=(64, 64, 3), dtype=np.uint8) * 255).save(
            path
        )
    graph = compiled(home / "graph.meta", "tinynet", "--data", photos, "--pretrained", tiny_run, *FROZEN)
    finished(graph.path, home / "runs/tinynet")
    return home


def rows_of(file):
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))


def test_the_audit_names_each_fault_and_an_edited_one_is_never_overwritten(first, tmp_path, capsys):
    folder = shutil.copytree(first / "runs/tinynet", tmp_path / "run")
    rows = rows_of(folder / "audit.csv")
    assert {
        row["path"]: row["suggested"] for row in rows if row["finding"] == "label"
    }.items() >= WRONG.items()
    found = {(row["finding"], row["path"], row["copy_of"]) for row in rows}
    assert ("duplicate", "train/star/copy.jpg", "test/star/00.png") in found
    assert ("outlier", "train/star/noise.png", "") in found
    assert len(rows) < 20
    (folder / "audit.csv").write_text("path,suggested\n")
    finished(first / "graph.meta", folder)
    assert (folder / "audit.csv").read_text() == "path,suggested\n"
    assert "has been edited" in capsys.readouterr().out


def test_the_report_gives_the_file_and_the_command_and_the_model_knows_what_it_has_not_seen(first, browser):
    browser.open((first / "runs/tinynet/report.html").as_uri(), width=360)
    assert browser.evaluate("document.documentElement.scrollWidth") <= 360
    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(first))
    for path in [*WRONG, "train/star/copy.jpg"]:
        menu = f"select[aria-label={json.dumps(f'What to do with {path}', ensure_ascii=False)}]"
        assert browser.each(menu, "(node.selectedIndex = 1, node.dispatchEvent(new Event('change')))")
    browser.click("#save-choices", across=0.99, down=0.1)
    wait_until((first / "tinynet-mend.csv").exists)
    _, *words = shlex.split(*browser.each("#mend pre"))

    output = run("towerline", *words, "--no-accelerate", cwd=first)
    assert "relabels 2 images and leaves out 1" in output and "Training photos: 0 to embed" in output
    assert not {row["path"] for row in rows_of(first / "runs/tinynet-2/audit.csv")} & {
        *WRONG,
        "train/star/copy.jpg",
    }
    assert all((first / "photos" / path).exists() for path in WRONG)

    photos = [first / "noise.png", first / "photos/test"]
    with towerline.load(first / "models/tinynet") as model:
        flags = [answer.unknown for answer in model.predict(photos)]
    assert flags[0] and sum(flags[1:]) == pytest.approx(model.result["unknown"]["flagged"], abs=2)
    assert sum(flags) < 0.15 * len(flags)
    with running_server(model.path, command=("towerline", "serve")) as server:
        served = json.loads(run("client.predict", *photos, "--server", server.address, "--json"))
        assert [row["unknown"] for row in served] == flags
        assert "(unknown" in run("client.predict", photos[0], "--server", server.address, "--top-k", 6)
        assert server.metric("towerline_unknown_total", model_name="tinynet") == sum(flags) + 1
        assert (
            server.metric("towerline_images_total")
            == server.metric("towerline_answers_total")
            == len(flags) + 1
        )
        stars = sum(row["predictions"][0]["class"] == "star" for row in [served[0], *served])
        assert server.metric("towerline_answers_total", **{"class": "star"}) == stars
        browser.open(server.url + "/")
        wait_until(lambda: browser.each("option"))
        chooser = browser.call("Runtime.evaluate", expression="document.getElementById('photos')")["result"]
        files = [photos[0], served[flags.index(False)]["path"]]
        browser.call("DOM.setFileInputFiles", files=list(map(str, files)), objectId=chooser["objectId"])
        wait_until(lambda: browser.each("article", "node.ariaBusy") == ["false"] * 2)
        assert browser.each("article .unknown", "node.hidden") == [False, True]

"""`towerline serve`: its names, photos that are posted as they are, and its page in a real browser."""

import gzip
import json
import shutil
import subprocess

import pytest

from serve.exporting.saved_model import read_saved_model
from serve.versions import GRAPH_FILE
from tests.commands import run
from tests.serve.harness import running_server, wait_until

HOSTILE = "<img src=x onerror='window.broken = 1'>" + "W" * 80


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory):
    """Of one version, in which the class `circle` has a hostile name."""
    version = shutil.copytree(exported.version, tmp_path_factory.mktemp("models") / "shapes/3")
    saved = read_saved_model(version)
    names = next(node for node in saved.meta_graphs[0].graph_def.node if node.name == "class_names")
    names.attr["value"].tensor.string_val[0] = HOSTILE.encode()
    (version / GRAPH_FILE).write_bytes(saved.SerializeToString())
    with running_server(version, command=("towerline", "serve")) as server:
        yield server


def curl(server, path, *words):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    command = ["curl", "-sS", "--noproxy", "*", *map(str, words), server.url + path]
    return json.loads(subprocess.check_output(command))


def test_the_model_has_its_folders_name_and_answers_to_default_as_predict_does(server, exported, sample):
    assert [model["name"] for model in server.http("/v1/models")[1]["models"]] == ["shapes"]
    assert server.states("shapes") == server.states("default") == {3: "AVAILABLE"}
    served = json.loads(run("client.predict", sample / "test/star", "--server", server.address, "--json"))
    local = json.loads(run("towerline", "predict", exported.version, sample / "test/star", "--json"))
    for ours, theirs in zip(local, served, strict=True):
        assert ours["predictions"][0] == pytest.approx(theirs["predictions"][0], abs=1e-4)


def test_a_photo_or_a_form_gets_ranked_classes(server, sample, tmp_path):
    star, heart = (sample / "test" / name / "00.png" for name in ("star", "heart"))
    (tmp_path / "star.gz").write_bytes(gzip.compress(star.read_bytes()))
    for path, words, expected in [
        ("/", ["--data-binary", f"@{star}"], ["star"]),
        ("/v1/models/shapes:predict", ["--data-binary", f"@{star}"], ["star"]),
        ("/", ["--data-binary", f"@{tmp_path}/star.gz", "-H", "Content-Encoding: gzip"], ["star"]),
        ("/", ["-F", f"a=@{heart}", "-F", "note=hello", "-F", f"a=<{star}"], ["heart", "star"]),
    ]:
        rows = curl(server, path, *words)["predictions"]
        assert [row["classes"][0] for row in rows] == expected
        assert all(row.keys() == {"classes", "scores", "unknown"} for row in rows)
    assert curl(server, "/v1/models/default:classify", "-F", f"a=@{star}")["results"][0][0][0] == "star"


def test_a_bad_upload_is_refused_with_its_cause(server, tmp_path):
    (tmp_path / "text.jpg").write_text("some text")
    form = "Content-Type: multipart/form-data; boundary=x"
    for words, cause in [
        (["-F", "note=hello"], "holds no file"),
        (["-F", f"a=@{tmp_path}/text.jpg"], "not a JPEG"),
        (["-H", form, "-d", "--x"], "form cannot be read"),
        (["-H", "Content-Type: multipart/form-data", "-d", "x"], "form cannot be read"),
        (["-F", f"a=@{tmp_path}/text.jpg"] * 257, "from 1 to 256"),
    ]:
        assert cause in curl(server, "/", *words)["error"]


def test_the_page_on_a_phone_and_by_keyboard(server, browser, sample, tmp_path):
    browser.open(server.url + "/", width=320)
    wait_until(lambda: browser.each("option") == ["shapes"])
    order = []
    for _ in range(4):
        browser.call("Input.dispatchKeyEvent", type="keyDown", key="Tab", windowsVirtualKeyCode=9)
        order.append(browser.evaluate("document.activeElement.id"))
    assert order == ["model", "photos", "camera", "maps"]

    (tmp_path / "text.jpg").write_text("some text")
    chooser = browser.call("Runtime.evaluate", expression="document.getElementById('photos')")["result"]
    files = [str(sample / "test/circle/00.png"), str(tmp_path / "text.jpg")]
    browser.call("DOM.setFileInputFiles", files=files, objectId=chooser["objectId"])
    wait_until(lambda: browser.each("article", "node.ariaBusy") == ["false"] * 2)
    assert browser.each("li:first-child bdi") == [HOSTILE]
    assert "not a JPEG" in browser.each("article .note.error")[0]
    colours = "new Set(node.getContext('2d').getImageData(0, 0, node.width, node.height).data).size"
    assert min(browser.each("article:first-child canvas", colours)) > 5
    assert browser.evaluate("[window.broken, document.documentElement.scrollWidth <= 320]") == [None, True]
    assert not browser.seen("Runtime.exceptionThrown")
    addresses = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    assert all(address.startswith((server.url, "data:")) for address in addresses)

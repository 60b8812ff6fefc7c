import io
import shutil
import tarfile
import zipfile

import pytest

from build.datasets import Auto, archives
from build.datasets.opening import open_data, preview_data
from tests.datasets.pictures import picture, write
from train.host.commands import UserError

PHOTOS = ["pets/cat/1.jpg", "pets/cat/2.jpg", "pets/möwe/1.jpg"]


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return path


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_reads_as_its_folder_does_and_is_unpacked_once(tmp_path, kind):
    write(tmp_path / "source", [*PHOTOS, "__MACOSX/pets/cat/._1.jpg"])
    archive = tmp_path / shutil.make_archive(tmp_path / "pets", kind, tmp_path / "source")
    listing = open_data(archive, Auto(), tmp_path / "out")
    assert listing.entries == open_data(tmp_path / "source", Auto(), tmp_path / "out").entries
    assert [(listing.root / name).read_bytes() for name in PHOTOS] == list(map(picture, PHOTOS))
    assert open_data(archive, Auto(), tmp_path / "out").root == listing.root
    assert list((tmp_path / "out").iterdir()) == [listing.root]
    assert preview_data(archive, Auto())[0].entries == listing.entries


@pytest.mark.parametrize(
    "name", ["../up.jpg", "cat/../../up.jpg", "..\\up.jpg", "{root}/up.jpg", "C:\\up.jpg"]
)
def test_no_path_leads_out_of_the_folder(tmp_path, name):
    archive = zipped(tmp_path / "a.zip", {"cat/1.jpg": picture(0), name.format(root=tmp_path): picture(1)})
    with pytest.raises(UserError, match=r"up.jpg', which lies outside"):
        open_data(archive, Auto(), tmp_path / "out")
    assert set(tmp_path.rglob("*")) == {archive, tmp_path / "out"}


def test_links_and_lists_do_not_reach_outside_either(tmp_path):
    write(tmp_path, ["private.jpg"])
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("cat/1.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.jpg")
        archive.addfile(link, io.BytesIO())
    with pytest.raises(UserError, match="not a plain file"):
        open_data(tmp_path / "a.tar", Auto(), tmp_path / "out")
    files = {"1.jpg": picture(0), "train.txt": f"1.jpg a\n{tmp_path}/private.jpg b"}
    with pytest.raises(UserError, match=r"line 2: .* lies outside the archive"):
        open_data(zipped(tmp_path / "a.zip", files), Auto(), tmp_path / "out")


def test_what_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "LEAST_LIMIT", 2**20)
    with pytest.raises(UserError, match="unpacks to over"):
        open_data(zipped(tmp_path / "a.zip", {"cat/1.jpg": bytes(2**21)}), Auto(), tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_a_partial_download_is_named(tmp_path):
    archive = zipped(tmp_path / "a.zip", {name: picture(name) for name in PHOTOS})
    archive.write_bytes(archive.read_bytes()[:900])
    with pytest.raises(UserError, match=r"a.zip cannot be unpacked"):
        open_data(archive, Auto(), tmp_path / "out")

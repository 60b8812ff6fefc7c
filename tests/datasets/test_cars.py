import numpy as np
import pytest
from scipy.io import savemat

from build.datasets import Auto, find_examples
from tests.datasets.pictures import found, write
from train.host.commands import UserError

NAMES = ["Ram C/V", "Audi"]
BOX = {"bbox_x1": 11, "bbox_y1": 21, "bbox_x2": 30, "bbox_y2": 40}


def write_mat(path, records=(), **variables):
    if records:
        rows = [tuple((BOX | record).values()) for record in records]
        variables["annotations"] = np.array(rows, [(name, object) for name in BOX | records[0]])
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, variables | {"class_names": np.array(NAMES, object)})


def write_devkit(folder):
    write_mat(folder / "cars_meta.mat")
    write_mat(folder / "cars_train_annos.mat", [{"class": n, "fname": f"0000{n}.jpg"} for n in (1, 2)])


def write_single(root):
    records = [{"relative_im_path": f"car_ims/00000{n}.jpg", "class": n, "test": n - 1} for n in (1, 2)]
    write_mat(root / "cars_annos.mat", records)


def test_devkit_with_and_without_test_labels(tmp_path):
    write_devkit(tmp_path / "car_devkit/devkit")
    write(
        tmp_path,
        ["cars_train/cars_train/00001.jpg", "cars_train/cars_train/00002.jpg", "cars_test/00001.jpg"],
    )
    listing = find_examples(tmp_path, Auto())
    assert [(entry.label, entry.box) for entry in listing.entries] == [(n, (10, 20, 30, 40)) for n in NAMES]
    assert "cars_test_annos_withlabels.mat" in listing.notes[0]

    write_mat(tmp_path / "cars_test_annos_withlabels.mat", [{"class": 2, "fname": "00001.jpg"}])
    assert found(tmp_path)[2] == ("test", "cars_test/00001.jpg", "Audi")


def test_single_file(tmp_path):
    write_single(tmp_path)
    write(tmp_path, ["car_ims/000001.jpg", "car_ims/000002.jpg"])
    assert found(tmp_path) == [
        ("train", "car_ims/000001.jpg", "Ram C/V"),
        ("test", "car_ims/000002.jpg", "Audi"),
    ]


def test_kaggle_class_folders_with_csv(tmp_path):
    paths = [
        f"car_data/car_data/{name}" for name in ("train/Ram C-V/1.jpg", "train/Audi/2.jpg", "test/Audi/1.jpg")
    ]
    write(tmp_path, paths)
    write(
        tmp_path, {"anno_train.csv": "1.jpg,1,1,9,9,1\n2.jpg,1,1,9,9,2", "anno_test.csv": "1.jpg,1,1,9,9,2"}
    )
    write(tmp_path, {"names.csv": "\n".join(NAMES)})
    assert found(tmp_path) == list(zip(["train", "train", "test"], paths, [*NAMES, "Audi"], strict=True))


@pytest.mark.parametrize(
    ("annotate", "image"),
    [
        (write_single, "cars_train/00001.jpg"),
        (write_devkit, "car_ims/000001.jpg"),
        (write_devkit, "cars_train/000001.jpg"),
    ],
)
def test_a_mix_of_releases_is_refused(tmp_path, annotate, image):
    annotate(tmp_path)
    write(tmp_path, [image])
    with pytest.raises(UserError, match=r"cars_annos\.mat goes with car_ims/"):
        found(tmp_path)


def test_a_damaged_file_is_named(tmp_path):
    write(tmp_path, {"cars_annos.mat": "<html>Not found</html>", "car_ims/1.jpg": b""})
    with pytest.raises(UserError, match=r"cars_annos\.mat is damaged"):
        found(tmp_path)


def test_the_real_annotation_files_agree(tmp_path, real_data):
    def read(name, files, images):
        write(tmp_path / name, dict.fromkeys(images, b""))
        for file in files:
            (tmp_path / name / file).symlink_to(real_data / "cars_devkit" / file)
        listing = find_examples(tmp_path / name, Auto())
        assert len(listing.classes) == 196
        return [(entry.split, entry.label, entry.box) for entry in listing.entries]

    devkit_files = ["cars_meta.mat", "cars_train_annos.mat", "cars_test_annos_withlabels.mat"]
    devkit = read("devkit", devkit_files, ["cars_train/00001.jpg", "cars_test/00001.jpg"])
    assert len(devkit) == 16185
    assert read("kaggle", ["anno_train.csv", "names.csv"], ["train/00001.jpg"]) == devkit[:8144]
    assert sorted(read("single", ["cars_annos.mat"], ["car_ims/000001.jpg"])) == sorted(devkit)

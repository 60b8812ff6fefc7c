"""Data sets whose side files give the labels or the splits, each with one right reading."""

import io
import json

import numpy as np
from scipy.io import savemat

from tests.datasets.shaping import FLAT, IN_FOLDERS, THREE, TWO, VAL, Shape


def matlab(**values):
    file = io.BytesIO()
    savemat(file, values)
    return file.getvalue()


def cells(texts):
    return np.array(texts, object)


def coco(rows):
    return json.dumps(
        {
            "info": {"year": 2021},
            "images": [{"id": row["n"] + 70, "file_name": row["path"], "width": 16} for row in rows],
            "categories": [{"id": k, "name": name} for k, name in {r["k"]: r["name"] for r in rows}.items()],
            "annotations": [{"id": r["n"], "image_id": r["n"] + 70, "category_id": r["k"]} for r in rows],
        }
    )


def grouped(rows, split):
    names = sorted({row["name"] for row in rows})
    chosen = [row for row in rows if row["split"] == split]
    return json.dumps({name: [r["path"][7:-4] for r in chosen if r["name"] == name] for name in names})


def by_number(rows):
    return sorted(rows, key=lambda row: row["n"])


TABLES = {
    "lists with a names file": Shape(
        IN_FOLDERS,
        {"{split}_list.txt": "{name}\\{file} {k}"},
        VAL,
        documents={"labels.txt": lambda rows: "\n".join(r["name"] for r in by_number(rows)[:4])},
    ),
    "lists with a numbered names file": Shape(
        FLAT, {"{split}.txt": "{path} {k}", "label_list.txt": "{k} {name}"}, VAL
    ),
    "ids in two folders": Shape(
        "scans_part_{odd}/S_{n:04}.jpg",
        {"scans_metadata.csv": "case,image_id,dx,dx_type,age\nC_{n},{stem},{name},way{odd},{n}.0"},
    ),
    "a flag for validation": Shape(FLAT, {"birds.csv": "path,label,is_valid\n{path},{name},{held}"}, VAL),
    "a flag for training": Shape(FLAT, {"birds.csv": "path,label,is_train\n{path},{name},{kept}"}, TWO),
    "a column of splits": Shape(
        "{split}/{name}/{n}.jpg",
        {
            "birds.csv": "class id,filepaths,labels,data set,scientific "
            "name\n{k},{path},{name},{split},avis {k}"
        },
        ("train", "valid", "test"),
    ),
    "lists of paths alone": Shape(
        "images/{name}/{n}.jpg",
        {"meta/{split}.txt": "{name}/{stem}", "meta/classes.txt": "{name}", "meta/labels.txt": "{Name}"},
        TWO,
    ),
    "lists of paths by class": Shape(
        "images/{name}/{n}.jpg",
        {},
        TWO,
        documents={
            f"meta/{split}.json": lambda rows, split=split: grouped(rows, split)
            for split in ("train", "test")
        },
    ),
    "lists with capitals": Shape(
        "Images/{name}/i{n}.jpg", {"{split}Images.txt": "{name}/{file}"}, ("Train", None, "Test")
    ),
    "lists of stems": Shape(
        "JPEGImages/{n:06}.jpg",
        {"ImageSets/Main/{split}.txt": "{stem}", "labels.csv": "id,label\n{stem},{name}"},
        THREE,
    ),
    "tables joined by id": Shape(
        "images/{k1:03}.{name}/x{n}.jpg",
        {
            "images.txt": "{n1} {k1:03}.{name}/{file}",
            "image_class_labels.txt": "{n1} {k1}",
            "train_test_split.txt": "{n1} {kept}",
            "classes.txt": "{k1} {k1:03}.{name}",
            "bounding_boxes.txt": "{n1} 1.0 2.0 {n1}.0 9.0",
            "parts/parts.txt": "{k1} wing {k}",
        },
        TWO,
        "{k1:03}.{name}",
    ),
    "tables joined by a long id": Shape(
        "images/{k:04}/f{n}.jpg",
        {
            "images.txt": "ab-{n} {k:04}/{file}",
            "image_class_labels.txt": "ab-{n} {k}",
            "train_test_split.txt": "ab-{n} {kept}",
            "classes.txt": "{k} {name}",
            "photographers.txt": "ab-{n} studio {odd}",
            "sizes.txt": "ab-{n} {k1}6 {odd}4",
        },
        TWO,
    ),
    "CSV files joined by id": Shape(
        FLAT,
        {
            "images.csv": "id,file\n{n1},{file}",
            "annotations.csv": "image_id,class_id\n{n1},{k}",
            "categories.csv": "id,name\n{k},{name}",
        },
    ),
    "a column for each class": Shape(
        "images/Train_{n}.jpg",
        {"train.csv": "image_id,{all}\n{stem},{hot}", "test.csv": "image_id\nTest_{n}"},
        strays=("images/Test_{n}.jpg",),
    ),
    "a column for each class, in each split": Shape(
        "{split}/p{n}.jpg",
        {"{split}/_classes.csv": "filename, {all}\n{file}, {hot}"},
        ("train", "valid", "test"),
    ),
    "numbers as ids": Shape(
        "train/{n1}.png", {"trainLabels.csv": "id,label\n{n1},{name}"}, strays=("test/{n1}.png",)
    ),
    "numbers with a JSON map": Shape(
        "train_images/{n}7.jpg",
        {"train.csv": "image_id,label\n{file},{k}", "sample_submission.csv": "image_id,label\nt.jpg,4"},
        strays=("test_images/t.jpg",),
        documents={
            "label_num_to_disease_map.json": lambda rows: json.dumps({r["k"]: r["name"] for r in rows})
        },
    ),
    "a list of boxes in each class": Shape(
        "train/{name}/images/{name}_{n}.JPEG",
        {"wnids.txt": "{name}", "train/{name}/{name}_boxes.txt": "{file}\t0\t{k}\t9\t{n}"},
        strays=("test/images/test_{n}.JPEG",),
    ),
    "tables beside numbered folders": Shape(
        "{split}/{k}/{n}.png",
        {
            "{split}.csv": "Width,Height,Roi.X1,Roi.Y1,ClassId,Path\n{n},30,5,{odd},{k},{path}",
            "Meta.csv": "Path,ClassId,ShapeId\nMeta/{k}.png,{k},1",
        },
        ("Train", None, "Test"),
        "{k}",
        ("Meta/{k}.png",),
    ),
    "stems and words": Shape(
        "data/images/{n:07}.jpg",
        {"data/images_variant_{split}.txt": "{stem} {name} 200", "data/images_{split}.txt": "{stem}"},
        THREE,
        "{name} 200",
    ),
    "lists of several numbers": Shape(
        "images/{name}_{n}.jpg",
        {
            "annotations/list.txt": "#Image CLASS-ID SPECIES\n{stem} {k1} 1 {k}",
            "annotations/{split}.txt": "{stem} {k1} 1 {k}",
        },
        ("trainval", None, "test"),
        strays=("annotations/trimaps/{name}_{n}.png",),
    ),
    "JSON lines in each split": Shape(
        "{split}/{n}.jpg", {"{split}/metadata.jsonl": '{{"file_name": "{file}", "label": "{name}"}}'}, THREE
    ),
    "a table in each split": Shape(
        "{split}/{n}.jpg", {"{split}/metadata.csv": "file_name,label\n{file},{name}"}, TWO
    ),
    "a JSON object": Shape(
        FLAT, documents={"labels.json": lambda rows: json.dumps({r["file"]: r["name"] for r in rows})}
    ),
    "a JSON list": Shape(
        FLAT,
        documents={
            "export.json": lambda rows: json.dumps(
                [
                    {
                        "id": r["n"],
                        "image": f"/data/upload/{r['file']}",
                        "choice": r["name"],
                        "annotator": r["odd"],
                        "lead_time": 1.5,
                    }
                    for r in rows
                ]
            )
        },
    ),
    "images, annotations and categories in JSON": Shape(FLAT, documents={"train2021.json": coco}),
    "MATLAB vectors": Shape(
        "jpg/image_{n1:05}.jpg",
        {},
        ("trnid", "valid", "tstid"),
        "{k1}",
        documents={
            "imagelabels.mat": lambda rows: matlab(labels=[r["k1"] for r in by_number(rows)]),
            "setid.mat": lambda rows: matlab(
                **{s: [r["n1"] for r in rows if r["split"] == s] for s in ("trnid", "valid", "tstid")}
            ),
        },
    ),
    "MATLAB lists of files": Shape(
        "Images/{name}/d{n}.jpg",
        {},
        TWO,
        documents={
            f"lists/{split}_list.mat": lambda rows, split=split: matlab(
                file_list=cells([r["path"][7:] for r in rows if r["split"] == split]),
                labels=[r["k1"] for r in rows if r["split"] == split],
            )
            for split in ("train", "test")
        },
    ),
    "paths of another machine": Shape(
        FLAT, {"labels.csv": "path,label\nC:\\Users\\me\\images\\{file},{name}"}
    ),
    "labels over folders of cameras": Shape(
        "{name}/p{n}.jpg",
        {"labels.csv": "file,label\n{path},kind {odd}"},
        label="kind {odd}",
        names=("north", "south", "east", "west"),
    ),
    "labels over folders of dates": Shape(
        "2024-05-0{odd}/IMG_{n}.jpg", {"survey.csv": "filename,species,observer\n{file},{name},o{odd}"}
    ),
    "names in YAML": Shape(FLAT, {"train.txt": "{path} {k}", "data.yaml": "names:\n  {k}: {name}"}),
    "names beside their numbers": Shape(FLAT, {"labels.csv": "Filename,Label,Species\n{file},{k},{name}"}),
    "one other column": Shape(FLAT, {"data.csv": "file,author\n{path},{name}"}),
    "rows that are counted": Shape(FLAT, {"{split}.lst": "{n}\t{k}\t{path}"}, VAL, "{k}"),
    "a header with spaces": Shape(
        "{odd}/{n}.jpg", {"shop_{split}.txt": "image_id class_id path\n{n} {k} {path}"}, TWO, "{k}"
    ),
    "splits in a table of their own": Shape(IN_FOLDERS, {"split.csv": "file,split\n{path},{split}"}, THREE),
    "a header in another language": Shape(FLAT, {"vögel.csv": "Datei;Art\n{file};{name}"}),
}

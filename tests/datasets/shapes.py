"""Ways in which people keep labelled photos, each with one right reading."""

import io
import json

import numpy as np
from scipy.io import savemat

from tests.datasets.shaping import Shape

TWO, VAL, THREE = ("train", None, "test"), ("train", "val"), ("train", "val", "test")
IN_FOLDERS, FLAT = "{name}/{n}.jpg", "images/p{n}.jpg"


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


FOLDERS = {
    "class folders": Shape(IN_FOLDERS),
    "in a wrapper": Shape("archive/birds 2024/{name}/{n}.jpg"),
    "splits with prefixes": Shape("seg_{split}/seg_{split}/{name}/{n}.jpg", {}, TWO, strays=("seg_pred/seg_pred/{n}.jpg",)),
    "splits with suffixes": Shape("{split}_set/{name}/{n}.jpg", {}, ("training", None, "test"), strays=("single_prediction/{k}.jpg",)),
    "splits in capitals": Shape("Data/{split}/{name}/{n}.jpg", {}, ("Training", "Validation", "Testing")),
    "splits inside classes": Shape("{name}/{split}/{n}.jpg", {}, THREE),
    "a folder of images in each class": Shape("{name}/images/{n}.jpg", strays=("{name}/masks/{n}.png",)),
    "masks beside the images": Shape("images/{name}/{n}.jpg", strays=("masks/{name}/{n}.png",)),
    "a flat unlabelled test folder": Shape("train/{name}/{n}.jpg", strays=("test/{n}.jpg",)),
    "a dummy class in the test folder": Shape("{split}/{name}/{n}.jpg", {}, VAL, strays=("test/unknown/{n}.jpg",)),
    "a test folder in the test folder": Shape("train/{name}/{n}.jpg", strays=("test/test_images/{n}.jpg",)),
    "classes that hold a split's word": Shape("{name}/{odd}/{n}.jpg", names=("toy train", "test tube", "bus", "valid id")),
    "a class of trains within splits": Shape("{split}/{name}/{n}.jpg", {}, TWO, names=("bus", "train", "tram", "van")),
    "valid and invalid": Shape(IN_FOLDERS, names=("valid", "invalid")),
    "test and control": Shape(IN_FOLDERS, names=("test", "control")),
    "years as classes": Shape(IN_FOLDERS, names=("1990", "2000", "2010", "2020")),
    "classes of masks": Shape(IN_FOLDERS, names=("mask", "no_mask")),
    "file names that differ from their folders": Shape("{name}/cam{odd}_{n}.jpg"),
    "numbered folders and a JSON map": Shape("{split}/{k1}/{n}.jpg", {}, THREE, documents={"cat_to_name.json": lambda rows: json.dumps({r["k1"]: r["name"] for r in rows})}),
    "numbered folders and a table of names": Shape("data/{k}/{n}.jpg", {"labels.csv": "ClassId,Name\n{k},{name}"}),
    "the class before a number": Shape("train/{name}.{n}.jpg", {"sampleSubmission.csv": "id,label\n{n},0"}, strays=("test1/{n}.jpg",)),
    "the class in each split's file names": Shape("{split}/{name}_{n:03}.jpg", {}, TWO),
    "the class after a number": Shape("{n:03}_{name}.jpg"),
    "the class as Windows numbers files": Shape("photos/{name} ({n}).jpg"),
    "names of two words": Shape("images/{name}_{n}.jpg", names=("grey_heron", "red_kite", "Owl", "barn_owl")),
}  # fmt: skip

_STRAYS = {
    "predictions.csv": "path,label,predicted,confidence\n{path},{name},owl,0.5",
    "model_v2.csv": "file,prediction\n{path},{odd}",
    "submission.csv": "id,label\n{path},{odd}",
    "credits.csv": "file,photographer\n{path},studio {odd}",
    "LICENSE.txt": "The terms:\n{path} CC-BY by studio {n} - https://example.org/{n}",
    "sizes.csv": "file,width,height\n{path},{k1}6,{odd}4",
    "md5.txt": "{n:032x}  {path}",
    "captions.txt": "image,caption\n{path},a bird seen on day {n}",
    "files.txt": "{path}",
    "metadata.csv": "file,camera,iso\n{path},model {odd},{k1}00",
    "sources.tsv": "file\tsource\n{path}\tsite {odd}",
    "info.json": '{{"version": 3}}',
    "history.csv": "epoch,loss\n{n},0.{n}",
    "requirements.txt": "numpy",
}
STRAY_FILES = {f"a stray {file}": Shape(IN_FOLDERS, {file: line}) for file, line in _STRAYS.items()}

TABLES = {
    "lists with a names file": Shape(IN_FOLDERS, {"{split}_list.txt": "{name}\\{file} {k}"}, VAL, documents={"labels.txt": lambda rows: "\n".join(r["name"] for r in by_number(rows)[:4])}),
    "lists with a numbered names file": Shape(FLAT, {"{split}.txt": "{path} {k}", "label_list.txt": "{k} {name}"}, VAL),
    "ids in two folders": Shape("scans_part_{odd}/S_{n:04}.jpg", {"scans_metadata.csv": "case_id,image_id,dx,dx_type,age,site\nC_{n},{stem},{name},way{odd},{n}.0,arm{held}"}),
    "a flag for validation": Shape(FLAT, {"birds.csv": "path,label,is_valid\n{path},{name},{held}"}, VAL),
    "a flag for training": Shape(FLAT, {"birds.csv": "path,label,is_train\n{path},{name},{kept}"}, TWO),
    "a column of splits": Shape("{split}/{name}/{n}.jpg", {"birds.csv": "class id,filepaths,labels,data set,scientific name\n{k},{path},{name},{split},avis {k}"}, ("train", "valid", "test")),
    "lists of paths alone": Shape("images/{name}/{n}.jpg", {"meta/{split}.txt": "{name}/{stem}", "meta/classes.txt": "{name}", "meta/labels.txt": "{Name}"}, TWO),
    "lists of paths by class": Shape("images/{name}/{n}.jpg", {}, TWO, documents={f"meta/{split}.json": lambda rows, split=split: grouped(rows, split) for split in ("train", "test")}),
    "lists with capitals": Shape("Images/{name}/i{n}.jpg", {"{split}Images.txt": "{name}/{file}"}, ("Train", None, "Test")),
    "lists of stems": Shape("JPEGImages/{n:06}.jpg", {"ImageSets/Main/{split}.txt": "{stem}", "labels.csv": "id,label\n{stem},{name}"}, THREE),
    "tables joined by id": Shape("images/{k1:03}.{name}/x{n}.jpg", {"images.txt": "{n1} {k1:03}.{name}/{file}", "image_class_labels.txt": "{n1} {k1}", "train_test_split.txt": "{n1} {kept}", "classes.txt": "{k1} {k1:03}.{name}", "bounding_boxes.txt": "{n1} 1.0 2.0 {n1}.0 9.0", "parts/parts.txt": "{k1} wing {k}"}, TWO, "{k1:03}.{name}"),
    "tables joined by a long id": Shape("images/{k:04}/f{n}.jpg", {"images.txt": "ab-{n} {k:04}/{file}", "image_class_labels.txt": "ab-{n} {k}", "train_test_split.txt": "ab-{n} {kept}", "classes.txt": "{k} {name}", "photographers.txt": "ab-{n} studio {odd}", "sizes.txt": "ab-{n} {k1}6 {odd}4"}, TWO),
    "CSV files joined by id": Shape(FLAT, {"images.csv": "id,file\n{n1},{file}", "annotations.csv": "image_id,class_id\n{n1},{k}", "categories.csv": "id,name\n{k},{name}"}),
    "a column for each class": Shape("images/Train_{n}.jpg", {"train.csv": "image_id,{all}\n{stem},{hot}", "test.csv": "image_id\nTest_{n}"}, strays=("images/Test_{n}.jpg",)),
    "a column for each class, in each split": Shape("{split}/p{n}.jpg", {"{split}/_classes.csv": "filename, {all}\n{file}, {hot}"}, ("train", "valid", "test")),
    "numbers as ids": Shape("train/{n1}.png", {"trainLabels.csv": "id,label\n{n1},{name}"}, strays=("test/{n1}.png",)),
    "numbers with a JSON map": Shape("train_images/{n}7.jpg", {"train.csv": "image_id,label\n{file},{k}", "sample_submission.csv": "image_id,label\nt.jpg,4"}, strays=("test_images/t.jpg",), documents={"label_num_to_disease_map.json": lambda rows: json.dumps({r["k"]: r["name"] for r in rows})}),
    "a list for the validation folder alone": Shape("train/{name}/images/{name}_{n}.JPEG", {"wnids.txt": "{name}", "train/{name}/{name}_boxes.txt": "{file}\t0\t{k}\t9\t{n}"}, strays=("test/images/test_{n}.JPEG",)),
    "tables beside numbered folders": Shape("{split}/{k}/{n}.png", {"{split}.csv": "Width,Height,Roi.X1,Roi.Y1,ClassId,Path\n{n},30,5,{odd},{k},{path}", "Meta.csv": "Path,ClassId,ShapeId\nMeta/{k}.png,{k},1"}, ("Train", None, "Test"), "{k}", ("Meta/{k}.png",)),
    "stems and words": Shape("data/images/{n:07}.jpg", {"data/images_variant_{split}.txt": "{stem} {name} 200", "data/images_{split}.txt": "{stem}"}, THREE, "{name} 200"),
    "lists of several numbers": Shape("images/{name}_{n}.jpg", {"annotations/list.txt": "#Image CLASS-ID SPECIES\n{stem} {k1} 1 {k}", "annotations/{split}.txt": "{stem} {k1} 1 {k}"}, ("trainval", None, "test"), strays=("annotations/trimaps/{name}_{n}.png",)),
    "JSON lines in each split": Shape("{split}/{n}.jpg", {"{split}/metadata.jsonl": '{{"file_name": "{file}", "label": "{name}"}}'}, THREE),
    "a table in each split": Shape("{split}/{n}.jpg", {"{split}/metadata.csv": "file_name,label\n{file},{name}"}, TWO),
    "a JSON object": Shape(FLAT, documents={"labels.json": lambda rows: json.dumps({r["file"]: r["name"] for r in rows})}),
    "a JSON list": Shape(FLAT, documents={"export.json": lambda rows: json.dumps([{"id": r["n"], "image": f"/data/upload/{r['file']}", "choice": r["name"], "annotator": r["odd"], "lead_time": 1.5} for r in rows])}),
    "images, annotations and categories in JSON": Shape(FLAT, documents={"train2021.json": coco}),
    "MATLAB vectors": Shape("jpg/image_{n1:05}.jpg", {}, ("trnid", "valid", "tstid"), "{k1}", documents={"imagelabels.mat": lambda rows: matlab(labels=[r["k1"] for r in by_number(rows)]), "setid.mat": lambda rows: matlab(**{s: [r["n1"] for r in rows if r["split"] == s] for s in ("trnid", "valid", "tstid")})}),
    "MATLAB lists of files": Shape("Images/{name}/d{n}.jpg", {}, TWO, documents={f"lists/{split}_list.mat": lambda rows, split=split: matlab(file_list=cells([r["path"][7:] for r in rows if r["split"] == split]), labels=[r["k1"] for r in rows if r["split"] == split]) for split in ("train", "test")}),
    "paths of another machine": Shape(FLAT, {"labels.csv": "path,label\nC:\\Users\\me\\images\\{file},{name}"}),
    "labels over folders of cameras": Shape("{name}/p{n}.jpg", {"labels.csv": "file,label\n{path},kind {odd}"}, label="kind {odd}", names=("north", "south", "east", "west")),
    "labels over folders of dates": Shape("2024-05-0{odd}/IMG_{n}.jpg", {"survey.csv": "filename,species,observer\n{file},{name},o{odd}"}),
    "a header in another language": Shape(FLAT, {"vögel.csv": "Datei;Art\n{file};{name}"}),
}  # fmt: skip

SHAPES = FOLDERS | STRAY_FILES | TABLES

"""Sets a student beside its teacher, in its run folder and its report."""

import time
from contextlib import closing
from pathlib import Path

import numpy as np

from client.files import read_image
from serve.locating import name_of, version_of
from serve.runtime.predictor import Predictor, provenance_of_export
from serve.teaching.lessons import teachers_columns
from serve.teaching.teacher import stored_answers
from serve.versions import CHECKPOINT, HASH_BYTES, WEIGHTS_FILE, read_photo_hashes
from train.contract.lessons import BESIDE_TEACHER_FILE, BesideTeacher, Standing
from train.contract.photos import Photos
from train.contract.runs import StoredRun, read_run
from train.evaluation.tasks import task_of
from train.host.storage import write_json
from train.report import write_report

_WARM_UP, _TIMED = 4, 32


def compare(teacher: Path, student: Path, run_dir: Path) -> None:
    run = read_run(run_dir)
    dataset, photos = run.artifact.manifest.dataset, Photos(run.artifact, run.data_root)
    paths = list(map(photos.readable, dataset.examples[-_TIMED:]))
    with version_of(teacher) as version:
        trained = read_photo_hashes(version) or set()
        found = BesideTeacher(
            _standing(student, run.result.top1 if run.result else None, paths),
            _standing(version, _top1(version, run, photos), paths),
            sum(each.digest[:HASH_BYTES] in trained for each in dataset.splits["test"]),
        )
    for role, each in (("Student", found.student), ("Teacher", found.teacher)):
        speed = f"{each.images_a_second:,.0f} photos a second"
        top1 = "not measured" if each.top1 is None else f"{each.top1:.1%}"
        print(f"{role}: top-1 {top1}, {each.served_bytes / 1e6:,.1f} MB, {speed}")
    if found.seen_by_teacher:
        print(f"The teacher was trained on {found.seen_by_teacher:,} of the test photos, which flatters both")
    write_json(run_dir / BESIDE_TEACHER_FILE, found)
    write_report(run_dir)


def _top1(version: Path, run: StoredRun, photos: Photos) -> float | None:
    dataset, teacher = run.artifact.manifest.dataset, provenance_of_export(version)
    if not (test := dataset.splits["test"]):
        return None
    columns, task = (
        teachers_columns(teacher, dataset.classes, dataset.label_sets is not None),
        task_of(dataset),
    )
    paths = list(map(photos.readable, test))
    scores = {each.path: each.probabilities for each in stored_answers(version, paths)}
    logits = teacher.temperature * task.logits_of(np.array([scores[path] for path in paths]))
    chosen = task.chosen(logits[:, columns], teacher.calibration.of_classes(columns))
    return float((chosen == task.truth(test)).all(axis=1).mean())


def _standing(version: Path, top1: float | None, paths: list[str]) -> Standing:
    with closing(Predictor(version)) as predictor:
        list(predictor.scores(paths[:_WARM_UP], read_image))
        began = time.monotonic()
        rate = len(list(predictor.scores(paths, read_image))) / (time.monotonic() - began)
        files = (
            [version / WEIGHTS_FILE] if predictor.provenance.acceleration else version.glob(f"{CHECKPOINT}.*")
        )
    return Standing(name_of(version), top1, sum(file.stat().st_size for file in files), rate)

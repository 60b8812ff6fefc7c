"""Assembles a version out of a server's sight, and publishes it by one rename."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import tensorflow.compat.v1 as tf
from msgspec.structs import replace

from serve.exporting.acceleration import add_acceleration
from serve.exporting.deployment import write_deployment
from serve.exporting.gate import check_against_serving
from serve.exporting.options import ExportOptions
from serve.exporting.rivals import Rival, store_test_logits
from serve.exporting.saved_model import write_saved_model, write_warmup
from serve.exporting.trial import NotAccelerated
from serve.exporting.verification import verify
from serve.versions import (
    NUMBERS_FOLDER,
    Provenance,
    version_folders,
    write_photo_hashes,
    write_provenance,
)
from train.contract.inference import TEMPERATURE_VARIABLE, THRESHOLDS_VARIABLE, open_inference
from train.contract.limits import Limits, fewest_held_out
from train.contract.runs import StoredRun
from train.host.commands import UserError
from train.host.scratch import scratch_folder


def export(run: StoredRun, base_path: Path, options: ExportOptions) -> Path:
    """Returns the new version's folder."""
    settings, keep_known = fitted_settings(run, options.keep_known)
    try:
        session = open_inference(run.artifact, run.checkpoint, settings)
    except (tf.errors.OpError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"{run.checkpoint} cannot be loaded into {run.artifact.path}: {reason}") from None
    signatures, provenance = dict(run.artifact.inference_graph.signature_def), _provenance(run, keep_known)
    with session, scratch_folder(base_path, ".draft-") as scratch:
        draft = scratch / "version"
        try:
            write_saved_model(session, signatures, draft)
            write_warmup(signatures, base_path.name, draft)
            write_provenance(provenance, draft)
            verify(draft, session)
        except tf.errors.OpError as error:
            raise UserError(f"nothing was published in {base_path}: {error.message}") from None
        print("Verified: stock ops, batched signatures, warm-up, and the checkpoint's answers")
        store_test_logits(run, options.check_images, draft)
        check_against_serving(run, Rival(draft, provenance), base_path, options.check_images, options.force)
        try:
            if options.accelerate:
                int8 = run.state.int8 if options.int8 is None else options.int8
                form = add_acceleration(run, session, draft, try_int8=int8, limit=options.check_images)
                write_provenance(replace(provenance, acceleration=form), draft)
        except NotAccelerated as reason:
            print(f"TensorFlow will serve this version: {reason}")
        splits = run.artifact.manifest.dataset.splits
        write_photo_hashes((example.digest for example in splits["train"] + splits["valid"]), draft)
        write_deployment(base_path)
        return publish(draft, base_path)


def fitted_settings(run: StoredRun, keep_known: float) -> tuple[dict[str, Any], float | None]:
    """The variables that no checkpoint holds; and `keep_known`, if anything will be flagged."""
    calibration, limits = run.calibration, Limits.read(run.folder)
    settings: dict[str, Any] = {TEMPERATURE_VARIABLE: calibration.temperature}
    settings |= {THRESHOLDS_VARIABLE: calibration.thresholds} if calibration.thresholds else {}
    if keep_known == 1:
        return settings, None
    if limits and (detector := limits.detector.keeping(keep_known)):
        return settings | detector, keep_known
    reason = "the run has not measured what is known"
    if limits:
        needed, held_out = fewest_held_out(keep_known), len(limits.detector.held_out)
        reason = f"a share of {keep_known:g} takes {needed:,} held-out images, and the run had {held_out:,}"
    print(f"No answer will be flagged as unknown: {reason}")
    return settings, None


def publish(draft: Path, base_path: Path) -> Path:
    for path in draft.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
    return draft.rename(base_path / str(_new_number(base_path)))


def _new_number(base_path: Path) -> int:
    """Never that of a version which was rolled back, since logs and caches still mean that model by it."""
    (given := base_path / NUMBERS_FOLDER).mkdir(exist_ok=True)
    while True:
        number = max([0, *version_folders(base_path), *version_folders(given)]) + 1
        with suppress(FileExistsError):  # another export has just taken it
            (given / str(number)).touch(exist_ok=False)
            return number


def _provenance(run: StoredRun, keep_known: float | None) -> Provenance:
    manifest = run.artifact.manifest
    thresholds = run.calibration.thresholds or [0.5] * len(manifest.dataset.classes)
    return Provenance(
        exported=datetime.now(UTC).isoformat(timespec="seconds"),
        tensorflow=tf.__version__,
        checkpoint=run.checkpoint.name,
        temperature=run.calibration.temperature,
        result=msgspec.to_builtins(run.result),
        data_fingerprint=manifest.dataset.fingerprint,
        classes=manifest.dataset.classes,
        config=manifest.config,
        acceleration=None,
        training_images=manifest.dataset.training_images,
        thresholds=[] if manifest.dataset.label_sets is None else list(thresholds),
        keep_known=keep_known,
    ).without_paths()

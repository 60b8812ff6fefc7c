"""Assembles a version out of a server's sight, and publishes it by one rename."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import tensorflow.compat.v1 as tf

from serve.exporting.acceleration import add_acceleration
from serve.exporting.deployment import write_deployment
from serve.exporting.saved_model import write_saved_model, write_warmup
from serve.exporting.trial import NotAccelerated
from serve.exporting.verification import verify
from serve.versions import (
    NUMBERS_FOLDER,
    PROVENANCE_FILE,
    Acceleration,
    Provenance,
    version_folders,
    write_photo_hashes,
)
from train.contract.inference import open_inference
from train.contract.runs import StoredRun
from train.host.commands import UserError
from train.host.scratch import scratch_folder


def export(
    run: StoredRun, base_path: Path, *, accelerate: bool, int8: bool | None, check_images: int
) -> Path:
    """Returns the new version's folder. `int8` None leaves it to the CPU and the number of photos."""
    temperature = run.temperature
    try:
        session = open_inference(run.artifact, run.checkpoint, temperature)
    except (tf.errors.OpError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"{run.checkpoint} cannot be loaded into {run.artifact.path}: {reason}") from None
    signatures = dict(run.artifact.inference_graph.signature_def)
    with session, scratch_folder(base_path, ".draft-") as scratch:
        draft = scratch / "version"
        try:
            write_saved_model(session, signatures, draft)
            write_warmup(signatures, base_path.name, draft)
            verify(draft, session)
        except tf.errors.OpError as error:
            raise UserError(f"nothing was published in {base_path}: {error.message}") from None
        print("Verified: stock ops, batched signatures, warm-up, and the checkpoint's answers")
        acceleration = None
        try:
            if accelerate:
                acceleration = add_acceleration(run, session, draft, try_int8=int8, limit=check_images)
        except NotAccelerated as reason:
            print(f"TensorFlow will serve this version: {reason}")
        provenance = msgspec.json.encode(_provenance(run, temperature, acceleration))
        (draft / PROVENANCE_FILE).write_bytes(msgspec.json.format(provenance))
        splits = run.artifact.manifest.dataset.splits
        write_photo_hashes((example.digest for example in splits["train"] + splits["valid"]), draft)
        write_deployment(base_path)
        return publish(draft, base_path)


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


def _provenance(run: StoredRun, temperature: float, acceleration: Acceleration | None) -> Provenance:
    manifest = run.artifact.manifest
    return Provenance(
        exported=datetime.now(UTC).isoformat(timespec="seconds"),
        tensorflow=tf.__version__,
        checkpoint=run.checkpoint.name,
        temperature=temperature,
        result=msgspec.to_builtins(run.result),
        data_fingerprint=manifest.dataset.fingerprint,
        classes=manifest.dataset.classes,
        config=manifest.config,
        acceleration=acceleration,
        training_images=manifest.dataset.training_images,
    ).without_paths()

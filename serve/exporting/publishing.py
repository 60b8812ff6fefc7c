"""Assembles a version out of a server's sight, and publishes it by one rename."""

import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import tensorflow.compat.v1 as tf

from serve.exporting.acceleration import add_acceleration
from serve.exporting.deployment import write_deployment
from serve.exporting.saved_model import write_saved_model, write_warmup
from serve.exporting.trial import NotAccelerated
from serve.exporting.verification import verify
from serve.layout import PROVENANCE_FILE, Acceleration, Provenance, version_folders
from train.contract.commands import UserError
from train.contract.inference import open_inference
from train.contract.runs import StoredRun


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
    base_path.mkdir(parents=True, exist_ok=True)
    with session, tempfile.TemporaryDirectory(prefix=".draft-", dir=base_path) as scratch:
        draft = Path(scratch, "version")  # the temporary folder itself is private to its owner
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
        write_deployment(base_path)
        return publish(draft, base_path)


def publish(draft: Path, base_path: Path) -> Path:
    for path in draft.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
    while True:
        version = base_path / str(max(version_folders(base_path), default=0) + 1)
        try:
            return draft.rename(version)
        except OSError:
            if not version.exists():  # otherwise another export has just taken the number
                raise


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
    ).without_paths()

"""Opens weight files. Each reader gives the tensors under the names that the file uses."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from build.weights.pickles import read_npy
from build.weights.pretrained import Array, Readers
from train.host.commands import UserError


def _read_npz(path: Path) -> Readers:
    import zipfile

    import numpy as np

    def read(member: str) -> Array:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    with zipfile.ZipFile(path) as archive:
        return {member.removesuffix(".npy"): partial(read, member) for member in archive.namelist()}


def _read_safetensors(path: Path) -> Readers:
    import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
    from safetensors import safe_open

    file = safe_open(path, framework="np")
    return {name: partial(file.get_tensor, name) for name in file.keys()}  # noqa: SIM118


def _read_onnx(path: Path) -> Readers:
    import onnx

    tensors = onnx.load(path, format="protobuf").graph.initializer
    return {tensor.name: partial(onnx.numpy_helper.to_array, tensor) for tensor in tensors}


FORMATS: dict[str, Callable[[Path], Readers]] = {
    ".npz": _read_npz,
    ".npy": read_npy,
    ".safetensors": _read_safetensors,
    ".onnx": _read_onnx,
}


def check_suffix(name: str) -> None:
    if Path(name).suffix.lower() not in FORMATS:
        raise UserError(
            f"{name} is not a kind of weights that can be read: {', '.join(FORMATS)} or a run folder"
        )


def read_file(path: Path) -> Readers:
    check_suffix(str(path))
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise UserError(f"{path} is a Git LFS pointer, not the weights; fetch them with `git lfs pull`")
    try:
        return FORMATS[path.suffix.lower()](path)
    except UserError:
        raise
    except Exception as error:  # each format's library has its own kinds
        raise UserError(f"{path} is damaged, or is not a {path.suffix} file of weights: {error}") from None

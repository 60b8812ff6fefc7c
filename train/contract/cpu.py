"""What this process's CPU offers."""

import os
from pathlib import Path


def core_count() -> int:
    """Those that this process may use, which `os.cpu_count` does not tell."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def instruction_ceiling() -> str:
    """The newest instructions that the user lets oneDNN, under TensorFlow and OpenVINO, use."""
    return os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()


def has_bfloat16() -> bool:
    """Whether TensorFlow's bfloat16 is fast here."""
    return "avx512_bf16" in _description() and _allows() and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"


def has_int8() -> bool:
    """False on x86 without VNNI, where int8 products are slow and their sums can overflow."""
    return "avx2" not in _description() or ("vnni" in _description() and _allows("VNNI"))


def _allows(*older: str) -> bool:
    """Whether the ceiling has bfloat16, or else is one of the `older` ones."""
    return any(
        name in instruction_ceiling() for name in ("ALL", "DEFAULT", "BF16", "FP16", "AMX", "AVX10", *older)
    )


def _description() -> str:
    file = Path("/proc/cpuinfo")
    return file.read_text() if file.exists() else ""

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
    allowed = any(
        name in instruction_ceiling() for name in ("ALL", "DEFAULT", "BF16", "FP16", "AMX", "AVX10")
    )
    cpu = Path("/proc/cpuinfo")
    has_instructions = cpu.exists() and "avx512_bf16" in cpu.read_text()
    return has_instructions and allowed and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"

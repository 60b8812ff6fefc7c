"""Tells the C library what to do with freed memory: a trainer keeps it, and a server gives it back."""

import ctypes
import os
import platform

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8


def reuse_freed_memory() -> None:
    """Call before any thread starts.

    glibc returns every large block to the kernel, so each step would fault its activations in anew.
    Only the main arena can grow to hold them.
    """
    _set_options({_ARENA_MAX: 1, _MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1})


def return_freed_memory() -> None:
    """Call before TensorFlow loads. Otherwise each thread, and oneDNN's pool, keeps the most it ever held."""
    os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")
    _set_options({_ARENA_MAX: 4, _MMAP_THRESHOLD: 2**23, _TRIM_THRESHOLD: 2**24})


def _set_options(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)

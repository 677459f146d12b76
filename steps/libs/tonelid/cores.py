"""How commands use the cores: one process or thread for each, so the numerical libraries get none of their own."""

import os
from contextlib import suppress
from pathlib import Path


def use_single_threaded_libraries() -> None:
    """Call this before numpy is imported. It also keeps results the same on any number of cores."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container may see more cores than its quota pays for
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return cores

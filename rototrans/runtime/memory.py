"""How much memory a job may take."""

from contextlib import suppress
from pathlib import Path

import psutil


def available_memory() -> float:
    """The bytes that this process can get without swapping or being killed."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):  # containers and Slurm set control-group limits, which psutil misses
        root = Path("/sys/fs/cgroup")
        group = root / Path("/proc/self/cgroup").read_text().rsplit(":/", 1)[-1].strip()
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit, or "max"
                limits.append(int((folder / "memory.max").read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(cap - process.memory_info().vms)
    return float(min(limits))

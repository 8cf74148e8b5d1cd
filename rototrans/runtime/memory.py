"""How much memory a job may take."""

import psutil

from rototrans.runtime.cgroups import memory_left


def available_memory() -> float:
    """The bytes that this process can get without swapping or being killed."""
    limits = [psutil.virtual_memory().available, memory_left()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(cap - process.memory_info().vms)
    return float(min(limits))

"""How many threads a process may keep busy."""

import math
import os

from rototrans.runtime.cgroups import cpu_quota
from rototrans.runtime.parallel import launched_ranks

_MPIRUN = ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS")  # set by Open MPI's and by MPICH's


def available_cores() -> int:
    """The cores of this process: all that it may use if it is alone, and one if it is a rank.

    A rank that srun started has as many as its --cpus-per-task.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, cpu_quota()]
    if (granted := os.getenv("SLURM_CPUS_PER_TASK", "")).isdecimal():
        limits.append(int(granted))
    if launched_ranks() > 1 and (not granted or any(name in os.environ for name in _MPIRUN)):
        return 1
    return max(1, math.ceil(min(limits)))

"""Errors, MPI, the cache, memory, progress and compiling."""

import os
import sys


def _leave_threads_behind() -> None:
    """A forked worker has none of its parent's OpenMP threads, and BLAS would wait for them."""
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1, "openmp")


os.register_at_fork(after_in_child=_leave_threads_behind)

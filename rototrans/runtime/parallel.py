"""Communicators. A job that is not run under MPI never imports mpi4py."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from rototrans.runtime.errors import MissingDependencyError

Comm = Any
"""An mpi4py communicator, or `Serial`."""

T = TypeVar("T")

# The job's size, as set by MPICH's and Intel's mpirun, Open MPI's, and srun.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


class Serial:
    """The part of mpi4py's interface that rototrans uses, for one process."""

    rank = 0
    size = 1

    def bcast(self, value: T, root: int = 0) -> T:
        return value

    def allgather(self, value: T) -> list[T]:
        return [value]

    def allreduce(self, value: T) -> T:
        return value


def launched() -> bool:
    """Whether an MPI launcher started this process."""
    return any(name in os.environ for name in _SIZE_VARIABLES)


def communicator(comm: Comm = None) -> Comm:
    """`comm` if given; else all ranks of the job."""
    if comm is not None:
        return comm
    if "mpi4py.MPI" not in sys.modules and all(os.getenv(n, "1") == "1" for n in _SIZE_VARIABLES):
        return Serial()
    try:
        from mpi4py import MPI
    except ImportError:
        raise MissingDependencyError(
            "running on several ranks needs mpi4py: install it, or run without mpirun"
        ) from None
    if MPI.COMM_WORLD.size == 1 and os.getenv("OMPI_COMM_WORLD_SIZE", "1") != "1":
        raise MissingDependencyError(
            "Open MPI's mpirun started this job, but mpi4py was built for another MPI, so every "
            "rank would do all of the work; use the environment's own: ./run mpirun"
        )
    return MPI.COMM_WORLD


@contextmanager
def together(comm: Comm) -> Iterator[None]:
    """If the block raises on any rank, raise on all. Collective; the block must not be."""
    failure = None
    try:
        yield
    except Exception as error:
        failure = error
    failures = [error for error in comm.allgather(failure) if error is not None]
    if failures:
        raise failure or failures[0]


def on_root(comm: Comm, work: Callable[[], T]) -> T:
    """Run `work` on rank 0, and return its result or raise its error on every rank. Collective."""
    with together(comm):
        result = work() if comm.rank == 0 else None
    return comm.bcast(result)

"""Communicators. A job that is not run under MPI never imports mpi4py."""

import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rototrans.runtime.errors import MissingDependencyError

Comm = Any
"""An mpi4py communicator, or `Serial`."""


# The variables in which launchers state the job's size. Inner ones come first: mpirun uses srun.
_LAUNCHERS = {
    "OMPI_COMM_WORLD_SIZE": "Open MPI's mpirun",
    "PMI_SIZE": "MPICH's mpirun, or srun,",
    "SLURM_STEP_NUM_TASKS": "srun",
}


class Serial:
    """The part of mpi4py's interface that rototrans uses, for one process."""

    rank = 0
    size = 1

    def bcast[T](self, value: T, root: int = 0) -> T:
        return value

    def allgather[T](self, value: T) -> list[T]:
        return [value]

    def allreduce[T](self, value: T) -> T:
        return value


def _launcher() -> tuple[str, int]:
    """The variable in which the launcher states the number of ranks, and that number."""
    for name in _LAUNCHERS:
        shell = name.startswith("SLURM") and "SLURM_PTY_PORT" in os.environ  # srun --pty bash
        if os.getenv(name, "").isdecimal() and not shell:
            return name, int(os.environ[name])
    return "", 1


def launched_ranks() -> int:
    """The number of ranks that a launcher started, or 1. It does not start MPI."""
    return _launcher()[1]


def communicator(comm: Comm = None) -> Comm:
    """`comm` if given; else all ranks of the job."""
    if comm is not None:
        return comm
    variable, ranks = _launcher()
    if "mpi4py.MPI" not in sys.modules and ranks == 1:
        return Serial()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "suspicious MPI")  # it becomes the error below
            from mpi4py import MPI
    except ImportError, RuntimeError:  # the latter if it finds no MPI library
        raise MissingDependencyError(
            "running on several ranks needs mpi4py: install it, or run without mpirun"
        ) from None
    if MPI.COMM_WORLD.size == 1 and ranks > 1:
        raise MissingDependencyError(
            f"{_LAUNCHERS[variable]} started {ranks} ranks, but mpi4py's {MPI.get_vendor()[0]} "
            "cannot join them, so each would do all of the work; use the mpirun of that MPI "
            "(./run mpirun), or srun with --mpi=pmi2 or --mpi=pmix. If the processes are meant "
            f"to be separate jobs, unset {variable}"
        )
    return MPI.COMM_WORLD


def large(comm: Comm) -> Comm:
    """`comm` for `bcast` and `allgather` of objects over 2 GB, which Open MPI's cannot take."""
    if comm.size == 1:
        return Serial()
    from mpi4py.util import pkl5

    return pkl5.Intracomm(comm)


@contextmanager
def together(comm: Comm, catching: type[BaseException] = Exception) -> Iterator[None]:
    """If the block raises on any rank, raise on all. Collective; the block must not be."""
    if comm.size == 1:
        yield
        return
    failure = None
    try:
        yield
    except catching as error:
        failure = error
    failures = [error for error in comm.allgather(_portable(failure)) if error is not None]
    if failures:
        raise failures[0] if failure is None else failure


def _portable(error: BaseException | None) -> BaseException | None:
    """`error` in a form that reaches other ranks: a user's own need not survive pickling."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"another rank raised {error!r}")


def on_root[T](comm: Comm, work: Callable[[], T]) -> T:
    """Run `work` on rank 0, and return its result or raise its error on every rank. Collective."""
    with together(comm):
        result = work() if comm.rank == 0 else None
    return large(comm).bcast(result)

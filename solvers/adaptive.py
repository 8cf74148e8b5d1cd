"""The adaptive loop: mesh, solve, estimate, and mesh again until the tolerance is met."""

import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from rototrans.meshes.generation import generate
from rototrans.meshes.prediction import predict
from rototrans.meshes.refinement import refine
from rototrans.meshes.sizes import SizeField
from rototrans.meshes.tetrahedra import MAX_CELLS, Tetrahedra
from rototrans.runtime.errors import InputError, LimitError, SolverError, require_positive
from rototrans.runtime.memory import available_memory
from rototrans.runtime.parallel import Comm, on_root
from rototrans.runtime.progress import Progress
from rototrans.solvers.attempt import REFINED_SATURATION, SATURATION, Attempt
from rototrans.solvers.problem import Problem

DEGREE = 4
MAX_ROUNDS = 12
# On meshes coarser than this asks for, both degrees can miss the source alike.
_LOOSEST = 0.02
_AIM = 0.7  # of tol, for a further round, so that it is seldom a near miss
_USELESS = 0.9  # an estimated error that leaves nothing of the answer
_LOCK = threading.Lock()  # PETSc is not thread-safe


@dataclass(frozen=True)
class Budget:
    """The bytes that a solve may take on all of its ranks together."""

    bytes: float

    @classmethod
    def of(cls, gigabytes: float | None, comm: Comm) -> "Budget":
        """`gigabytes`; by default, three quarters of what the job's machines have free."""
        if gigabytes is not None:
            return cls(1e9 * require_positive("max_memory", gigabytes))
        from mpi4py import MPI

        machines = dict(comm.allgather((MPI.Get_processor_name(), available_memory())))
        return cls(0.75 * sum(machines.values()))

    def afford(self, cells: float, points: int, purpose: str) -> None:
        """Refuse a mesh whose factorisation would not fit beside `points` sampled values."""
        # The matrix grows as the cells, and the factors of a 3-D problem as their 4/3 power.
        need = 5e4 * cells + 6e3 * cells ** (4 / 3) + 200 * points
        if need > self.bytes or cells > MAX_CELLS:
            raise LimitError(
                f"{purpose} needs {cells:,.0f} cells or more and about {need / 1e9:.3g} GB, over "
                f"the limit of {MAX_CELLS:,} cells or {self.bytes / 1e9:.2g} GB; raise tol or "
                "max_memory, use a smaller grid or fewer sources, or use the spectral method"
            )


def _sampled(problem: Problem, comm: Comm) -> int:
    """Every rank holds the whole grid, for each source."""
    return math.prod(problem.grid.shape) * len(problem.sources) * comm.size


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def exclusive() -> Iterator[None]:
    """One solve at a time, on one thread: MUMPS's blocks are too small to gain from more."""
    with _LOCK, _thread_pools().limit(limits=1):
        yield


def adapt(
    problem: Problem,
    sigmas: np.ndarray,
    tol: float,
    budget: Budget,
    comm: Comm,
    progress: Progress,
) -> Attempt:
    """The first attempt that meets `tol` for all of `sigmas`. Collective."""
    afford = partial(budget.afford, points=_sampled(problem, comm), purpose=f"tol = {tol:g}")
    goal = min(tol, _LOOSEST)
    width, angle = problem.sources[0].width, problem.sources[0].angle
    shaped = replace(problem.model, source_width=width, source_angle=angle)
    models = [replace(shaped, sigma=sigma) for sigma in np.unique(sigmas[[0, -1]])]
    points = np.vstack([source.points for source in problem.sources])
    box, half = problem.box, problem.half
    sizes = on_root(comm, lambda: predict(models, points, box, half, DEGREE, goal, afford))

    def mesh_for(sizes: SizeField) -> Tetrahedra:
        afford(sizes.fewest_cells)
        mesh = generate(box, sizes, half)
        afford(len(mesh.cells))
        return mesh

    for done in range(MAX_ROUNDS):
        progress("finite elements", done, done + 1)
        mesh = on_root(comm, partial(mesh_for, sizes))
        with ExitStack() as cleanup:
            saturation = REFINED_SATURATION if done else SATURATION
            attempt = Attempt(problem, mesh, DEGREE, sigmas, tol, comm, cleanup, saturation)
            if (error := attempt.errors.max()) <= max(goal, tol / 2):
                progress("finite elements", done + 1, done + 1)
                return attempt
            shares = attempt.shares(goal)
        gain = _AIM * goal / (error * REFINED_SATURATION / saturation)
        sizes, cells = on_root(comm, partial(refine, sizes, mesh, shares, DEGREE, gain))
        afford(cells)
    raise SolverError(
        f"the estimated error is still {error:.2g} after {MAX_ROUNDS} meshes, above tol = {tol:g}; "
        "raise tol, or smooth the source"
    )


def on_mesh(problem: Problem, mesh: Tetrahedra, tol: float, budget: Budget, comm: Comm) -> Attempt:
    """The attempt on a given mesh, whatever its error. Collective."""
    budget.afford(len(mesh.cells), _sampled(problem, comm), "this mesh")
    sigmas = np.array([problem.model.sigma])
    with ExitStack() as cleanup, np.errstate(divide="ignore", invalid="ignore"):
        # Nothing says that the mesh suits the problem, so take the more cautious estimate.
        attempt = Attempt(problem, mesh, DEGREE, sigmas, tol, comm, cleanup, REFINED_SATURATION)
    # Both degrees could miss a narrow source alike, and so agree.
    mass, felt = problem.sources[0].mass, comm.allreduce(attempt.high.loads[0].sum())
    attempt.errors = np.maximum(attempt.errors, 0 if mass is None else abs(felt / mass - 1))
    if not attempt.errors[0] < _USELESS:
        raise InputError("the mesh is too coarse to resolve the source; refine it there")
    return attempt

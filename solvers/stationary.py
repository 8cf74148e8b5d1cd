"""`solve`: the stationary equation, by finite elements or exactly."""

import sys
import threading
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from rototrans.model.grid import Grid
from rototrans.model.parameters import (
    BOUNDARIES,
    DEFAULT_BOUNDARY,
    DEFAULT_METHOD,
    DEFAULT_TOL,
    METHODS,
    Model,
)
from rototrans.model.points import ORIGIN, oriented_points
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import (
    InputError,
    MissingDependencyError,
    require_choice,
    require_positive,
)
from rototrans.runtime.parallel import Comm, Serial, communicator, on_root
from rototrans.runtime.progress import Progress, silent
from rototrans.solvers.solution import Solution
from rototrans.spectral.green import spectral_field

_STARTING = threading.Lock()


def solve(
    model: Model | None = None,
    *,
    method: str = DEFAULT_METHOD,
    boundary: str = DEFAULT_BOUNDARY,
    tol: float = DEFAULT_TOL,
    grid: Grid | None = None,
    source: ArrayLike | Callable[..., ArrayLike] | None = None,
    mesh: PathLike | None = None,
    margin: float | None = None,
    max_memory: float | None = None,
    petsc_options: Mapping[str, object] | None = None,
    comm: Comm = None,
    progress: Progress = silent,
) -> Solution:
    """Solve the forward and backward stationary equations. Collective.

    Args:
        model: The equation's parameters; `Model()` by default.
        method: "fem", in a box, or "spectral", in the unbounded plane, which needs a decay.
        boundary: The box's walls: "neumann", as in the paper, or "open".
        tol: The relative l2 error allowed on the grid. Where one direction hardly reaches the
            grid, the finite elements count its error relative to the other.
        grid: Where the fields are returned; `Grid()` by default.
        source: Rows (x, y, theta) or (x, y, theta, weight), each with the model's Gaussian; or a
            function of arrays x, y, theta that replaces delta. By default, one point at the origin.
        mesh: A .msh, .xdmf or .vtu file to solve on. Nothing is refined then: see `error_estimate`.
        margin: From the grid to the walls, in px; 16 for the default grid and source.
        max_memory: In GB, for all ranks together; by default, three quarters of what is free.
        petsc_options: For the linear solver, such as {"pc_factor_mat_solver_type": "superlu_dist"}.
        comm: The ranks that share the work; by default, all.
        progress: Told of each round.
    """
    model, grid, comm = model or Model(), grid or Grid(), communicator(comm)
    boundary = check_request(model, grid, method, boundary, tol)
    if method == "fem":
        model.refuse(
            "the finite elements",
            "alpha",
            "curvature",
            "speed",
            "tangent_diffusion",
            "normal_diffusion",
        )
        module, comm = finite_elements("elements", comm)
        settings = (mesh, margin, max_memory, petsc_options or {})
        return module.solve(model, grid, boundary, tol, source, *settings, comm, progress)
    if callable(source) or mesh or margin or petsc_options:
        raise InputError(
            "a source function, a mesh, a margin and PETSc options are for the finite elements; "
            "the spectral method takes none of them"
        )
    points = None if source is None else oriented_points(source)
    fields, error = on_root(comm, lambda: spectral_fields(model, grid, points, tol))
    return Solution.on_grid(
        model, grid, fields, error_estimate=error, method=method, boundary=boundary, tol=tol
    )


def check_request(model: Model, grid: Grid, method: str, boundary: str, tol: float) -> str:
    """Refuse what no solver can take, and return the walls that `method` will have."""
    for name, value, kind in (("model", model, Model), ("grid", grid, Grid)):
        if not isinstance(value, kind):
            raise InputError(f"{name} must be an rt.{kind.__name__}; got {type(value).__name__}")
    require_choice("method", method, METHODS)
    require_choice("boundary", boundary, BOUNDARIES)
    if require_positive("tol", tol) >= 1:
        raise InputError(f"tol is a relative error and must be below 1; got {tol}")
    return "unbounded" if method == "spectral" else boundary


def spectral_fields(
    model: Model, grid: Grid, points: np.ndarray | None, tol: float
) -> tuple[np.ndarray, float]:
    """The rows that `Solution.on_grid` takes, and their error. No points: the centred source."""
    directions = (
        (False,)
        if points is None and grid.symmetric and model.operator.mirror_symmetric
        else (False, True)
    )
    points = oriented_points(ORIGIN) if points is None else points
    solved = [spectral_field(model, grid, points, tol, backward=back) for back in directions]
    return np.array([field for field, _ in solved]), max(error for _, error in solved)


def finite_elements(module: str, comm: Comm) -> tuple[ModuleType, Comm]:
    """Start MPI and PETSc. Return a module of this package that needs them, and a true `comm`."""
    if missing := [name for name in ("dolfinx", "petsc4py", "gmsh") if not find_spec(name)]:
        raise MissingDependencyError(
            f"finite elements need {', '.join(missing)}: conda install -c conda-forge "
            "fenics-dolfinx=0.11 mpich petsc4py python-gmsh meshio; or use the spectral method"
        )
    with _STARTING:
        import petsc4py
        from mpi4py import MPI

        comm = MPI.COMM_SELF if isinstance(comm, Serial) else comm
        if "petsc4py.PETSc" not in sys.modules:
            # On its default communicator, PETSc would wait for ranks that may never come here.
            its_own = None if comm.size == MPI.COMM_WORLD.size else MPI.COMM_SELF
            petsc4py.init(["rototrans", "-no_signal_handler"], comm=its_own)
        return import_module(f"rototrans.solvers.{module}"), comm

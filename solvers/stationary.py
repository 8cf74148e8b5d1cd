"""`solve`: the stationary equation, by finite elements or exactly."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rototrans.model.grid import Grid
from rototrans.model.parameters import (
    DEFAULT_BOUNDARY,
    DEFAULT_DEGREE,
    DEFAULT_METHOD,
    DEFAULT_TOL,
    Model,
)
from rototrans.model.points import ORIGIN, oriented_points
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.parallel import Comm, communicator, on_root
from rototrans.runtime.progress import Progress, silent
from rototrans.solvers.request import (
    Request,
    SourceLike,
    check_request,
    checked_sources,
    start_finite_elements,
)
from rototrans.solvers.solution import Solution
from rototrans.spectral.green import spectral_field


def solve(
    model: Model | None = None,
    *,
    method: str = DEFAULT_METHOD,
    boundary: str = DEFAULT_BOUNDARY,
    tol: float = DEFAULT_TOL,
    grid: Grid | None = None,
    source: SourceLike = None,
    term: Callable[[Any, Any], Any] | None = None,
    degree: int = DEFAULT_DEGREE,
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
        source: Rows (x, y, theta) or (x, y, theta, weight), each with the model's Gaussian, or a
            table's path; or a function of arrays x, y, theta that replaces delta. By default, one
            point at the origin.
        term: A function of p and of the coordinates x = (x, y, theta) that returns a UFL
            expression, linear in p. It is added to the forward operator, and its adjoint to the
            backward one.
        degree: Of the Lagrange elements, 1 to 4.
        mesh: A .msh, .xdmf or .vtu file to solve on. Nothing is refined then: see `error_estimate`.
        margin: From the grid to the walls, in px. By default they stand too far out to show; but
            open walls with decay 0 always show, and stand 16 px from the default grid.
        max_memory: In GB, for all ranks together; by default, three quarters of what is free.
        petsc_options: For the linear solver, such as {"pc_factor_mat_solver_type": "superlu_dist"}.
        comm: The ranks that share the work; by default, all.
        progress: Told of each round.
    """
    model, grid, comm = model or Model(), grid or Grid(), communicator(comm)
    boundary = check_request(model, grid, method, boundary, tol)
    request = Request(
        model, grid, boundary, tol, degree, term, margin, max_memory, petsc_options or {}
    )
    sources = checked_sources(source)
    if method == "fem":
        comm = start_finite_elements(comm)
        from rototrans.solvers.by_elements import solve_by_elements

        return solve_by_elements(request, sources, mesh, comm, progress)
    request.refuse_for_spectral(mesh=mesh, source_function=callable(source))
    fields, error = on_root(comm, lambda: spectral_fields(model, grid, sources, tol))
    return Solution.on_grid(
        model, grid, fields, False, error_estimate=error, method=method, boundary=boundary, tol=tol
    )


def spectral_fields(model: Model, grid: Grid, points: Any, tol: float) -> tuple[np.ndarray, float]:
    """The rows that `Solution.on_grid` takes, and their error. No points: the centred source."""
    directions = (False,) if points is None and grid.symmetric else (False, True)
    points = oriented_points(ORIGIN) if points is None else points
    solved = [spectral_field(model, grid, points, tol, backward=back) for back in directions]
    return np.array([field for field, _ in solved]), max(error for _, error in solved)

"""`solve`: the stationary equation, by finite elements or exactly."""

from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from rototrans.model.errors import (
    InputError,
    MissingDependencyError,
    require_choice,
    require_positive,
)
from rototrans.model.files import PathLike
from rototrans.model.grid import Grid
from rototrans.model.parallel import Comm, communicator, on_root
from rototrans.model.parameters import (
    BOUNDARIES,
    DEFAULT_BOUNDARY,
    DEFAULT_METHOD,
    DEFAULT_TOL,
    METHODS,
    Model,
)
from rototrans.model.progress import Progress, silent
from rototrans.model.source import ORIGIN, oriented_points
from rototrans.solvers.solution import Solution
from rototrans.solvers.spectral import spectral_field


def solve(
    model: Model | None = None,
    *,
    method: str = DEFAULT_METHOD,
    boundary: str = DEFAULT_BOUNDARY,
    tol: float = DEFAULT_TOL,
    grid: Grid | None = None,
    source: ArrayLike | Callable[..., ArrayLike] | None = None,
    comm: Comm = None,
    progress: Progress = silent,
) -> Solution:
    model, grid, comm = model or Model(), grid or Grid(), communicator(comm)
    boundary = check_request(model, grid, method, boundary, tol)
    if method == "fem":
        raise NotImplementedError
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
    directions = (False,) if points is None and grid.symmetric else (False, True)
    points = oriented_points(ORIGIN) if points is None else points
    solved = [spectral_field(model, grid, points, tol, backward=back) for back in directions]
    return np.array([field for field, _ in solved]), max(error for _, error in solved)


def finite_elements(module: str) -> ModuleType:
    """Import a module of this package that needs DOLFINx and Gmsh."""
    if missing := [name for name in ("dolfinx", "petsc4py", "gmsh") if not find_spec(name)]:
        raise MissingDependencyError(
            f"finite elements need {', '.join(missing)}: conda install -c conda-forge "
            "fenics-dolfinx=0.11 mpich petsc4py python-gmsh meshio; or use the spectral method"
        )
    return import_module(f"rototrans.solvers.{module}")

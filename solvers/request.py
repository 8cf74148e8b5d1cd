"""What a solve is asked for, checked once; and starting the libraries of the finite elements."""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from numpy.typing import ArrayLike

from rototrans.files.point_tables import read_sources
from rototrans.model.grid import Grid
from rototrans.model.parameters import BOUNDARIES, DEFAULT_DEGREE, METHODS, Model
from rototrans.model.points import oriented_points
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.environment import settings_kept
from rototrans.runtime.errors import (
    InputError,
    MissingDependencyError,
    require_choice,
    require_count,
    require_positive,
)
from rototrans.runtime.parallel import Comm, Serial
from rototrans.runtime.petsc import require_real_petsc

SourceLike = ArrayLike | PathLike | Callable[..., ArrayLike] | None
_STARTING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `solve` that the finite elements take."""

    model: Model
    grid: Grid
    boundary: str
    tol: float
    degree: int = DEFAULT_DEGREE
    term: Callable[[Any, Any], Any] | None = None
    margin: float | None = None
    max_memory: float | None = None
    petsc_options: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if require_count("degree", self.degree) > DEFAULT_DEGREE:
            raise InputError(f"degree must be 1 to {DEFAULT_DEGREE}; got {self.degree}")
        if self.term is not None and not callable(self.term):
            raise InputError("term must be a function of p and x, such as lambda p, x: 0.03 * p")
        for name in ("margin", "max_memory"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))

    def refuse_for_spectral(self, **others: object) -> None:
        """Name the first argument that only the finite elements could honour."""
        given = {"term": self.term, "margin": self.margin, "petsc_options": self.petsc_options}
        for name, value in (given | {"degree": self.degree != DEFAULT_DEGREE} | others).items():
            if value:
                raise InputError(
                    f'the spectral method takes no {name}; leave it out, or use method="fem"'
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


def checked_sources(source: SourceLike) -> Any:
    """Rows (x, y, theta, weight) for points or a table; a function, or None, as it is."""
    if source is None or callable(source):
        return source
    if isinstance(source, str | os.PathLike) or hasattr(source, "keys"):
        return read_sources(source)
    return oriented_points(source)


def start_finite_elements(comm: Comm) -> Comm:
    """Start MPI and PETSc, and return a true communicator. Call it before importing DOLFINx."""
    if missing := [name for name in ("dolfinx", "petsc4py", "gmsh") if not find_spec(name)]:
        raise MissingDependencyError(
            f"finite elements need {', '.join(missing)}: conda install -c conda-forge "
            "fenics-dolfinx=0.11 mpich petsc4py python-gmsh meshio; or use the spectral method"
        )
    with _STARTING, settings_kept():
        import petsc4py
        from mpi4py import MPI

        comm = MPI.COMM_SELF if isinstance(comm, Serial) else comm
        if "petsc4py.PETSc" not in sys.modules:
            # On its default communicator, PETSc would wait for ranks that may never come here.
            its_own = None if comm.size == MPI.COMM_WORLD.size else MPI.COMM_SELF
            petsc4py.init(["rototrans", "-no_signal_handler"], comm=its_own)
        require_real_petsc()
        return comm

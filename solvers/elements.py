"""`solve` by finite elements, and the finite-element side of its result."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import dolfinx
import numpy as np
from numpy.typing import ArrayLike

from rototrans.fem.sampling import Sampler
from rototrans.fem.spaces import distribute, lagrange
from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError, require_choice
from rototrans.runtime.parallel import Comm, on_root, together
from rototrans.runtime.progress import Progress
from rototrans.solvers.adaptive import Budget, adapt, exclusive, on_mesh
from rototrans.solvers.attempt import Attempt
from rototrans.solvers.problem import Problem, SourceLike
from rototrans.solvers.solution import Solution

FIELDS = ("forward", "backward", "total")


def solve(
    model: Model,
    grid: Grid,
    boundary: str,
    tol: float,
    source: SourceLike,
    mesh: PathLike | None,
    margin: float | None,
    max_memory: float | None,
    petsc_options: Mapping[str, object],
    comm: Comm,
    progress: Progress,
) -> Solution:
    budget = Budget.of(max_memory, comm)
    with together(comm):  # the user's source function may fail on one rank only
        problem = Problem.pose(model, grid, boundary, source, margin)
    problem = replace(problem, options=petsc_options)
    with exclusive():
        if mesh is None:
            attempts = [adapt(problem, np.array([model.sigma]), tol, budget, comm, progress)]
        else:
            from rototrans.meshes.exchange import read_mesh

            cells = on_root(comm, lambda: read_mesh(mesh))
            parts = problem.within(cells, str(mesh))
            attempts = [on_mesh(part, cells, tol, budget, comm) for part in parts]
    fields = np.array([view.table[0] @ view.fields for one in attempts for view in one.views])
    error = max(float(attempt.errors[0]) for attempt in attempts)
    accuracy = {"error_estimate": error, "boundary": boundary, "tol": tol, "method": "fem"}
    return Solution.on_grid(model, grid, fields, _fem=Elements(attempts), **accuracy)


class Elements:
    """A finite-element solution off the grid. Its coordinates are (x, y, theta), in px and rad.

    All but `tetrahedra` and the counts is collective.

    Attributes:
        cells: How many were solved on: half of the mesh, where symmetry gives the rest.
        unknowns: The size of the linear system.
        degree: Of the Lagrange elements.
    """

    def __init__(self, attempts: list[Attempt]) -> None:
        first, last = attempts[0], attempts[-1]
        self._problem, self._cells, self._comm = first.problem, first.mesh, first.distributed.comm
        self._forward, self._backward = _field(first, False), _field(last, first is last)
        self.cells, self.degree = len(first.mesh.cells), first.high.space.ufl_element().degree
        self.unknowns = first.high.space.dofmap.index_map.size_global

    def evaluate(self, points: ArrayLike, field: str = "forward") -> np.ndarray:
        """The forward, backward or total field at rows (x, y, theta), the same on every rank."""
        require_choice("field", field, FIELDS)
        points = np.asarray(points, dtype=float)
        if points.shape[-1:] != (3,) or not np.isfinite(points).all():
            raise InputError(f"points must be finite rows (x, y, theta); got shape {points.shape}")
        rows = points.reshape(-1, 3)
        if (outside := self._problem.box.outside(rows)).any():
            x, y, _ = rows[outside.argmax()]
            raise InputError(f"the point x = {x:g}, y = {y:g} lies outside the walls")
        parts = zip(("backward", "forward"), (self._forward, self._backward), strict=True)
        values = np.zeros(len(rows))
        if len(rows):
            values += sum(part(rows) for unwanted, part in parts if field != unwanted)
        return values.reshape(points.shape[:-1])

    def tetrahedra(self) -> tuple[np.ndarray, np.ndarray]:
        """The whole mesh as arrays: its nodes, and four node numbers for each cell."""
        whole = self._cells.whole()
        return whole.nodes, whole.cells

    @cached_property
    def mesh(self) -> dolfinx.mesh.Mesh:
        """The whole box x [-π, π], distributed over the solve's ranks."""
        return distribute(self._cells.whole(), self._comm)

    @cached_property
    def function(self) -> dolfinx.fem.Function:
        """The forward field, in an ordinary Lagrange space on `mesh`."""
        space, comm = dolfinx.fem.functionspace(self.mesh, lagrange(self.degree)), self.mesh.comm
        nodes = comm.allgather(space.tabulate_dof_coordinates())
        values = self._forward(np.vstack(nodes))
        function = dolfinx.fem.Function(space, name="forward")
        function.x.array[:] = np.split(values, np.cumsum([len(part) for part in nodes]))[comm.rank]
        return function

    def write_mesh(self, path: PathLike) -> None:
        """Write the whole mesh as .msh, .xdmf or .vtu."""
        from rototrans.meshes.exchange import write_mesh

        on_root(self._comm, lambda: write_mesh(self._cells, path))

    def export(self, path: PathLike, field: str = "forward") -> None:
        """Write the forward or the backward field as a .vtu file for ParaView, at full degree.

        Each comes on its own mesh, since the other's is too coarse for it.
        """
        from rototrans.fem.paraview import lagrange_nodes, write_vtu

        require_choice("field", field, FIELDS[:2])
        require_choice(f"{path}: the suffix for ParaView", Path(path).suffix.lower(), (".vtu",))
        mesh, part = self._cells.whole(), self._forward if field == "forward" else self._backward
        if field == "backward" and self._problem.direction is None:
            mesh = replace(mesh, nodes=self._problem.opposite(mesh.nodes))
        nodes = lagrange_nodes(mesh, self.degree)
        values = part(nodes.reshape(-1, 3))
        on_root(self._comm, lambda: write_vtu(path, nodes, {field: values}))


def _field(attempt: Attempt, backward: bool) -> Callable[[np.ndarray], np.ndarray]:
    """One direction's values at rows (x, y, theta). It keeps none of the attempt's large arrays."""
    problem, space = attempt.problem, attempt.high.space
    view = attempt.views[-1 if backward else 0]
    (table, basis), floor = attempt.solutions[view.source], view.floors[0]
    unknowns = table[0] @ basis

    def values(points: np.ndarray) -> np.ndarray:
        _, where = problem.seen_from(points, backward)
        return Sampler(space.mesh, where).values(space, unknowns) - floor

    return values

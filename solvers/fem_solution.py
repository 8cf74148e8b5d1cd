"""The finite-element side of a solution: its value at any point, its mesh, and its forms."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import dolfinx
import numpy as np
from numpy.typing import ArrayLike

from rototrans.fem.paraview import lagrange_nodes, write_vtu
from rototrans.fem.sampling import Sampler, polynomials
from rototrans.fem.spaces import lagrange, to_dolfinx
from rototrans.meshes.box import Box
from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.model.group import REVERSAL
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError, require_choice
from rototrans.runtime.parallel import Comm, Serial, on_root
from rototrans.solvers.adaptive import Adapted, exclusive, predicted_mesh
from rototrans.solvers.forcing import Sources
from rototrans.solvers.poles import Poles
from rototrans.solvers.problem import DIRECTIONS, Placement, as_it_stands, enclosure
from rototrans.solvers.request import Request, start_finite_elements
from rototrans.solvers.studies import Study
from rototrans.solvers.weak_form import WeakForm, weak_form


@dataclass(frozen=True, eq=False)
class Piecewise:
    """One direction's field, as plain arrays, with a function for each row of its study.

    Attributes:
        mesh, box: Those that were solved on.
        corners, coefficients: Each cell's, as `Sampler` takes them.
        floors: The constants to take off.
    """

    mesh: Tetrahedra
    box: Box
    poles: Poles | None
    placement: Placement
    corners: np.ndarray
    coefficients: np.ndarray
    floors: np.ndarray

    def at(self, points: np.ndarray, row: int = 0) -> np.ndarray:
        coefficients = np.ascontiguousarray(self.coefficients[:, row : row + 1])
        copies = self.placement.copies(points, self.mesh.half)
        total = sum(
            weight * Sampler(self.corners, at).values(coefficients)[0] for weight, at in copies
        )
        return total - self.floors[row]


class FemSolution:
    """A finite-element solution off the grid. Its coordinates are (x, y, theta), in px and rad.

    Under MPI, call its methods on every rank.

    Attributes:
        cells: How many were solved on: half of the mesh, where symmetry gives the rest.
        unknowns: The size of the linear system.
        degree: Of the Lagrange elements.
        history: For each pass of the adaptive loop: cells, unknowns, estimate and seconds.
        comm: The ranks that shared the solve.
    """

    def __init__(
        self,
        request: Request,
        sources: Sources,
        outcome: Adapted,
        study: Study,
        comm: Comm,
        factors: np.ndarray | float = 1.0,
    ) -> None:
        self.history, self.degree = outcome.history, request.degree
        first = outcome.rounds[0]
        self.cells, self.unknowns = len(first.mesh.cells), first.space.size
        self._request, self._sources, self._study, self.comm = request, sources, study, comm
        self._lost, self._fields = False, {}
        self._meshes: dict[str, Tetrahedra] = {}
        for one, poles in zip(outcome.rounds, outcome.poles, strict=True):
            rows = np.reshape(factors, (-1, 1)) * one.answer.table @ one.answer.basis
            arrays = one.space.corners, polynomials(one.space, rows)
            for name, placement in one.problem.placements.items():
                floors = one.fields.get(name, next(iter(one.fields.values()))).floors
                self._fields[name] = Piecewise(
                    one.mesh, one.problem.box, poles, placement, *arrays, floors
                )

    def __getstate__(self) -> dict[str, Any]:
        """A copy lives in one process, and has none of the user's functions."""
        state = {
            name: value for name, value in vars(self).items() if name not in ("mesh", "function")
        }
        if self._request.term or callable(self._sources):
            state |= {
                "_request": replace(self._request, term=None),
                "_sources": None,
                "_lost": True,
            }
        return state | {"comm": Serial()}

    def evaluate(self, points: ArrayLike, field: str = "forward") -> np.ndarray:
        """The forward, backward or total field at rows (x, y, theta), the same on every rank."""
        require_choice("field", field, (*DIRECTIONS, "total"))
        return self._at(points, DIRECTIONS if field == "total" else (field,), 0)

    def tetrahedra(self, field: str = "forward") -> tuple[np.ndarray, np.ndarray]:
        """A direction's whole mesh as arrays: its nodes, and four node numbers for each cell."""
        whole = self._whole(field)
        return whole.nodes, whole.cells

    @cached_property
    def mesh(self) -> dolfinx.mesh.Mesh:
        """The forward field's whole box x [-π, π], distributed over the solve's ranks."""
        return to_dolfinx(self._whole("forward"), start_finite_elements(self.comm))

    @cached_property
    def function(self) -> dolfinx.fem.Function:
        """The forward field, in an ordinary Lagrange space on `mesh`."""
        space = dolfinx.fem.functionspace(self.mesh, lagrange(self.degree))
        function = dolfinx.fem.Function(space, name="forward")
        function.x.array[:] = self._at(space.tabulate_dof_coordinates(), ("forward",), 0)
        return function

    def weak_form(self, field: str = "forward") -> WeakForm:
        """A direction's UFL forms on its whole mesh, and their matrix. Each rank gets its own."""
        mesh, part = self._whole(field), self._fields[field]
        if self._lost:
            raise InputError("a pickled solution has lost its term or source function; solve again")
        problem = as_it_stands(self._request, field, self._sources, self._box(field), False)
        with exclusive():
            return weak_form(problem, mesh, part.poles)

    def write_mesh(self, path: PathLike) -> None:
        """Write the forward field's whole mesh as .msh, .xdmf or .vtu."""
        from rototrans.meshes.exchange import write_mesh

        on_root(self.comm, lambda: write_mesh(self._whole("forward"), path))

    def export(self, path: PathLike, field: str = "forward") -> None:
        """Write the forward or the backward field as a .vtu file for ParaView, at full degree.

        Each comes on its own mesh, since the other's is too coarse for it.
        """
        require_choice(f"{path}: the suffix for ParaView", Path(path).suffix.lower(), (".vtu",))
        self.export_row(path, field, 0, field)

    def export_row(self, path: PathLike, field: str, row: int, label: str) -> None:
        """Write one row of the study as `export` does, under the name `label`."""

        def write() -> None:
            nodes = lagrange_nodes(self._whole(field), self.degree)
            write_vtu(path, nodes, {label: self._fields[field].at(nodes.reshape(-1, 3), row)})

        on_root(self.comm, write)

    def _at(self, points: ArrayLike, names: tuple[str, ...], row: int) -> np.ndarray:
        points = np.asarray(points, dtype=float)
        if points.shape[-1:] != (3,) or not np.isfinite(points).all():
            raise InputError(f"points must be finite rows (x, y, theta); got shape {points.shape}")
        rows, values = points.reshape(-1, 3), np.zeros(points.shape[:-1])
        for name in names if len(rows) else ():
            if (outside := self._box(name).outside(rows)).any():
                x, y, _ = rows[outside.argmax()]
                raise InputError(f"the point x = {x:g}, y = {y:g} lies outside the walls")
            values += self._fields[name].at(rows, row).reshape(values.shape)
        return values

    def _box(self, name: str) -> Box:
        part = self._fields[name]
        if not part.placement.unmoved:
            return enclosure(self._request, {name: part.placement.sources})
        return part.box

    def _whole(self, name: str) -> Tetrahedra:
        """Copies of one solution share no mesh, so their sum gets the mesh that it would need."""
        require_choice("field", name, tuple(self._fields))
        if name not in self._meshes:
            part = self._fields[name]
            mesh = part.mesh.whole()
            if not part.placement.unmoved:
                # Interpolation adds its error to the solve's, so it gets a smaller share.
                finer = replace(self._request, tol=self._request.tol / 3)
                problem = as_it_stands(finer, name, self._sources, self._box(name), False)
                mesh = predicted_mesh(problem, self._study, start_finite_elements(Serial()))
            elif part.placement.backward:
                mesh = replace(mesh, nodes=mesh.nodes * REVERSAL)
            self._meshes[name] = mesh
        return self._meshes[name]

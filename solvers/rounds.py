"""One round: a problem solved on one mesh at two degrees, whose difference gives the error."""

from contextlib import ExitStack

import numpy as np
import ufl

from rototrans.fem.indicators import raise_degree
from rototrans.fem.sampling import polynomials
from rototrans.fem.spaces import PeriodicSpace, to_dolfinx
from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.model.parameters import DEFAULT_DEGREE
from rototrans.runtime.parallel import Comm
from rototrans.solvers.observation import GridField, Observer
from rototrans.solvers.poles import Poles
from rototrans.solvers.problem import Problem
from rototrans.solvers.studies import Study
from rototrans.solvers.systems import CornerSystem, System

_KRYLOV_SHARE = 0.03  # of tol


class Round:
    """The rows of `study` on `mesh`. Collective; `cleanup` frees PETSc's memory.

    The degree that was asked for is compared with the next, and the highest with the one below.

    Attributes:
        space, answer: The space and the rows at the degree that was asked for.
        system: That of the higher degree.
        fields: Each direction on the grid. One that is a reflection of the other is left out.
    """

    def __init__(
        self,
        problem: Problem,
        mesh: Tetrahedra,
        study: Study,
        poles: Poles | None,
        comm: Comm,
        cleanup: ExitStack,
    ) -> None:
        self.problem, self.mesh, self._study, cells = problem, mesh, study, to_dolfinx(mesh)
        request, self._order = problem.request, cells.topology.original_cell_index
        degree, tol = min(request.degree, DEFAULT_DEGREE - 1), _KRYLOV_SHARE * request.tol

        def system(space: PeriodicSpace, cleanup: ExitStack) -> System:
            if poles is None:
                return System(problem, space, comm, cleanup)
            return CornerSystem(problem, space, comm, cleanup, poles)

        low, high = (PeriodicSpace(cells, k, mesh.half) for k in (degree, degree + 1))
        with ExitStack() as early:
            rough = study.rows(system(low, early), tol, None)
        self.system = system(high, cleanup)
        self._low, self._rough = low, rough
        self._rich = study.rows(self.system, tol, raise_degree(low, high, rough.unknowns(0)))
        solved = [(high, self._rich), (low, rough)][:: 1 if request.degree > degree else -1]
        (self.space, self.answer), (_, other) = solved

        pieces = [polynomials(space, rows.basis) for space, rows in solved]
        self.fields: dict[str, GridField] = {}
        unmoved = all(placement.unmoved for placement in problem.placements.values())
        for name, placement in problem.placements.items():
            if not (self.fields and unmoved and request.grid.symmetric and not study.product):
                observer = Observer(high.corners, placement, request.grid, mesh.half, comm)
                values = observer.values(pieces)
                tables = self.answer.table, other.table
                self.fields[name] = GridField(observer, values, *tables, self.system.floating)

    @property
    def term(self) -> str:
        """The user's term as text, for the record."""
        term, space = self.problem.equation.term, self.space.plain
        return (
            str(term(ufl.TrialFunction(space), ufl.SpatialCoordinate(space.mesh))) if term else ""
        )

    def shares(self, rows: list[int]) -> np.ndarray:
        """Each cell's share of the squared error: the largest over `rows` and the directions."""
        high, shares = self.system.space, np.zeros(len(self.mesh.cells))
        for row in rows:
            rough = raise_degree(self._low, high, self._rough.unknowns(row))
            for field in self.fields.values():
                weights = field.observer.transposed(high, field.error_weights(row))
                blame = self._study.blame(self.system, self._rich, row, rough, weights)
                blame *= field.differences[row] ** 2 / blame.sum()
                shares[self._order] = np.maximum(shares[self._order], blame)
        return shares

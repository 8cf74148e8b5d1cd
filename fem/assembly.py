"""The matrices and load vectors of the forms, on one periodic space.

A cell's integral ∫ s v + F·∇v is the product of two factors: (s, F) for each trial function, which
DOLFINx evaluates as an expression, and (v, ∇v) on the reference cell. BLAS multiplies them several
times faster than FFCx's code for the whole form, which takes each pair of derivatives in turn.
"""

from collections.abc import Callable
from functools import cache, cached_property

import basix
import dolfinx
import numpy as np
import ufl
from scipy.sparse import csr_array

from rototrans.fem import compiler
from rototrans.fem.forms import MASS, Equation, Forms, Part
from rototrans.fem.spaces import PeriodicSpace, lagrange, to_dolfinx, within
from rototrans.fem.terms import Expr
from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.runtime.jit import kernel
from rototrans.runtime.parallel import Comm, together

Density = Callable[[np.ndarray], np.ndarray]
"""A source: its value at each row (x, y, theta)."""

_BATCH = 16  # cells, few enough to stay in the processor's cache


def load_degree(degree: int) -> int:
    """The source is sharper than the solution, so it gets a finer rule than the operator."""
    return 2 * degree + 3


class _Factors:
    """The two factors of ∫ s v + F·∇v, by a rule of the given degree."""

    def __init__(self, forms: Forms, scalar: Expr, flux: Expr, degree: int) -> None:
        mesh = forms.space.mesh
        self.points, weights = basix.make_quadrature(basix.CellType.tetrahedron, degree)
        table = lagrange(forms.degree).basix_element.tabulate(1, self.points)[..., 0]
        self.tests = (table * weights[:, None]).transpose(2, 1, 0).reshape(table.shape[2], -1)
        pulled_back = ufl.as_vector([scalar, *ufl.JacobianInverse(mesh) * flux])
        volume = abs(ufl.JacobianDeterminant(mesh))
        self.trials = compiler.expression(volume * pulled_back, self.points)


class _Compiled:
    def __init__(self, forms: Forms) -> None:
        self.forms, p = forms, ufl.TestFunction(forms.space)  # an expression's argument is number 0
        self.matrix = _Factors(forms, *forms.factors(p), forms.rule)
        self.load = _Factors(forms, 1, forms.upwind, load_degree(forms.degree))


@cache
def _built_in(degree: int) -> _Compiled:
    """With no term of a user's, the expressions of one mesh can be evaluated on any other."""
    cell = to_dolfinx(Tetrahedra(np.eye(4, 3), np.arange(4)[None]))
    return _Compiled(Forms(dolfinx.fem.functionspace(cell, lagrange(degree)), None, False))


class Assembler:
    """Assembles parts of `equation`. Each rank takes a run of the cells. Collective."""

    def __init__(self, space: PeriodicSpace, equation: Equation, comm: Comm) -> None:
        self.space, self.equation, self.comm = space, equation, comm
        self._cells = np.array_split(np.arange(len(space.dofs), dtype=np.int32), comm.size)[
            comm.rank
        ]
        with together(comm):
            self._code = _Compiled(self._forms) if equation.term else _built_in(space.degree)

    def matrix(self, part: Part) -> csr_array:
        """This rank's share: the matrix is the sum over all ranks."""
        self._code.forms.set(self.equation, part)
        factors, size, (starts, columns, places) = self._code.matrix, self.space.size, self._pattern
        values = np.zeros(len(columns))
        for start in range(0, len(self._cells), _BATCH):
            batch = slice(start, start + _BATCH)
            trials = factors.trials.eval(self.space.mesh, self._cells[batch])
            _add(
                values,
                places[batch],
                factors.tests @ trials.reshape(len(trials), -1, len(factors.tests)),
            )
        matrix = csr_array((values, columns, starts), (size, size))
        if part.rest and self.equation.boundary == "open":
            with together(self.comm):
                if self.comm.rank == 0:
                    matrix += assembled(
                        self._forms.set(self.equation, part).open_walls(), self.space
                    )
        return matrix

    def load(self, density: Density) -> np.ndarray:
        """The load vector of a source."""
        self._code.forms.set(self.equation, MASS)
        factors, points = (
            self._code.load,
            within(self.space.corners[self._cells], self._code.load.points),
        )
        with together(self.comm):
            values = density(points.reshape(-1, 3)).reshape(points.shape[:2])
        felt = np.flatnonzero(values.any(axis=1))
        trials = factors.trials.eval(self.space.mesh, self._cells[felt]) * values[felt, :, None]
        parts = trials.reshape(-1, factors.tests.shape[1]) @ factors.tests.T
        return self.comm.allreduce(self.space.summed(parts, self._cells[felt]))

    @cached_property
    def _forms(self) -> Forms:
        return Forms(self.space.plain, self.equation.term, self.equation.backward)

    @cached_property
    def _pattern(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' starts and the columns of the entries, and each cell's places among them."""
        dofs, size = self.space.dofs[self._cells], self.space.size
        rows = np.arange(len(dofs) + 1, dtype=np.int32) * dofs.shape[1]
        incidence = csr_array(
            (np.ones(dofs.size, np.float32), dofs.ravel(), rows), (len(dofs), size)
        )
        pattern = (incidence.T @ incidence).tocsr()  # from columns to rows, which sorts them
        order = np.argsort(dofs, axis=None)
        return (
            pattern.indptr,
            pattern.indices,
            _places(pattern.indptr, pattern.indices, dofs, order),
        )


def assembled(form: ufl.Form, space: PeriodicSpace) -> csr_array:
    """A bilinear form on `space.plain` by DOLFINx's own assembly, with the theta faces glued."""
    plain = csr_array(dolfinx.fem.assemble_matrix(compiler.form(form)).to_scipy())
    return (space.glue.T @ plain @ space.glue).tocsr()


@kernel()
def _places(
    starts: np.ndarray, columns: np.ndarray, dofs: np.ndarray, order: np.ndarray
) -> np.ndarray:
    count = dofs.shape[1]
    places, place_of, row = np.empty((len(dofs), count, count), starts.dtype), starts.copy(), -1
    for entry in order:  # by row, so that each row's columns are looked up once
        cell, i = divmod(entry, count)
        if dofs[cell, i] != row:
            row = dofs[cell, i]
            for place in range(starts[row], starts[row + 1]):
                place_of[columns[place]] = place
        for j in range(count):
            places[cell, i, j] = place_of[dofs[cell, j]]
    return places


@kernel()
def _add(values: np.ndarray, places: np.ndarray, matrices: np.ndarray) -> None:
    for place, entry in zip(places.ravel(), matrices.ravel()):  # noqa: B905
        values[place] += entry

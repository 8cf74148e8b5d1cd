"""One round: solve on a mesh at two degrees, and take the error from their difference."""

from contextlib import ExitStack

import numpy as np
from scipy.ndimage import maximum_filter

from rototrans.fem.indicators import indicators, raise_degree
from rototrans.fem.sampling import Sampler
from rototrans.fem.spaces import distribute
from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.runtime.parallel import Comm
from rototrans.solvers.discrete import Discrete
from rototrans.solvers.problem import Problem
from rototrans.solvers.solution import floats_freely

# The higher degree's error, as a share of the difference between the two. Against exact solutions
# the share is mostly 0.2 to 0.5. Refinement aims at the difference itself, which flatters it: on
# refined meshes the share reaches 0.7.
SATURATION, REFINED_SATURATION = 0.55, 0.8
_KRYLOV_SHARE = 0.02  # of tol


class Attempt:
    """The solutions for each of `sigmas` on `mesh`. Collective; `cleanup` frees PETSc's memory.

    Attributes:
        views: One for each of the problem's views.
        errors: The estimated relative l2 error on the grid, for each sigma.
    """

    def __init__(
        self,
        problem: Problem,
        mesh: Tetrahedra,
        degree: int,
        sigmas: np.ndarray,
        tol: float,
        comm: Comm,
        cleanup: ExitStack,
        saturation: float,
    ) -> None:
        self.problem, self.mesh, self.distributed = problem, mesh, distribute(mesh, comm)
        self._shifts = sigmas**2 / 2 - problem.model.diffusion

        def solve(degree: int, cleanup: ExitStack) -> tuple[Discrete, list]:
            discrete = Discrete(problem, self.distributed, degree, cleanup)
            sources = range(len(problem.sources))
            return discrete, [
                discrete.reduce(i, self._shifts, _KRYLOV_SHARE * tol) for i in sources
            ]

        with ExitStack() as early:
            self._low, self._rough = solve(degree - 1, early)
        self.high, self.solutions = solve(degree, cleanup)
        self.views = []
        for source, points in problem.views:
            sampler = Sampler(self.distributed, points)
            (table, basis), (rough_table, rough_basis) = self.solutions[source], self._rough[source]
            fields = [sampler.values(self.high.space, vector) for vector in basis]
            fields += [sampler.values(self._low.space, vector) for vector in rough_basis]
            self.views.append(View(problem, source, sampler, np.array(fields), table, rough_table))
        if problem.product:
            for view, other in zip(self.views, self.views[::-1], strict=True):
                view.weigh(other.table[0] @ other.fields)
        else:  # a direction that hardly reaches the grid need not be resolved for its own sake
            strongest = np.max([view.norms for view in self.views], axis=0)
            for view in self.views:
                view.differences *= view.norms / strongest
        differences = [view.differences for view in self.views]
        self.errors = saturation * np.linalg.norm(differences, 2 if problem.product else np.inf, 0)

    def shares(self, tol: float) -> np.ndarray:
        """Each cell's share of the squared error: the largest over the sigmas that miss `tol`."""
        ends = {row for row in (0, len(self.errors) - 1) if self.errors[row] > tol / 2}
        rows = sorted(ends | {int(self.errors.argmax())})
        low, high, comm = self._low.space, self.high.space, self.distributed.comm
        shares = np.zeros(len(self.mesh.cells))
        for row in rows:
            for view in self.views:
                table, basis = self._rough[view.source]
                rough = raise_degree(low, high, table[row] @ basis)
                residual = self.high.residual(view.source, self._shifts[row], rough)
                weights = view.sampler.transposed(high, view.error_weights(row))
                mine = indicators(low, high, residual, self.high.factors.solve_transposed(weights))
                numbers = self.distributed.topology.original_cell_index
                numbers, values = (np.concatenate(comm.allgather(part)) for part in (numbers, mine))
                values *= view.differences[row] ** 2 / values.sum()
                shares[numbers] = np.maximum(shares[numbers], values)
        return shares


class View:
    """One direction's field on the grid: `table @ fields`, with a row of `table` for each sigma.

    Attributes:
        floors: For each sigma, the constant that was taken off the finite-element function.
        differences: For each sigma, the relative l2 difference between the two degrees.
        norms: For each sigma, the field's l2 norm.
    """

    def __init__(
        self,
        problem: Problem,
        source: int,
        sampler: Sampler,
        fields: np.ndarray,
        table: np.ndarray,
        rough_table: np.ndarray,
    ) -> None:
        self.source, self.sampler = source, sampler
        count, size = table.shape
        # The first field is the constant 1; then the higher degree's basis, and the lower's.
        self._fields = np.vstack([np.ones(fields.shape[1]), fields])
        answer = np.hstack([np.zeros((count, 1)), table, 0 * rough_table])
        self._change = np.hstack([np.zeros((count, 1)), table, -rough_table])
        self._anchor = None
        if floats_freely(problem.model, problem.boundary):
            self._anchor = self._lowest(answer, problem.grid.shape)
            for rows in (answer, self._change):
                rows[:, 0] = -(rows @ self._fields[:, self._anchor])
        self._answer = answer
        self.weigh(1.0)
        self.table, self.fields, self.floors = (
            answer[:, : size + 1],
            self._fields[: size + 1],
            -answer[:, 0],
        )

    def weigh(self, factor: np.ndarray | float) -> None:
        """Count the error in the field times `factor`."""
        self._metric = np.square(factor)
        gram = (self._fields * self._metric) @ self._fields.T
        change, norm = (np.einsum("si,ij,sj->s", t, gram, t) for t in (self._change, self._answer))
        self.differences, self.norms = np.sqrt(np.abs(change) / norm), np.sqrt(norm)

    def error_weights(self, row: int) -> np.ndarray:
        """The weights on the grid whose product with a difference of solutions gives |e|²."""
        weights = self._change[row] @ self._fields * self._metric
        if self._anchor is not None:
            weights[self._anchor] -= weights.sum()
        return weights

    def _lowest(self, answer: np.ndarray, shape: tuple[int, int, int]) -> int:
        """The node where the exact solution is lowest.

        The computed minimum will not do: it is a ripple beside the beam, and a ripple of 0.1% of
        the peak, taken off every node, is an error of several percent. So each node is first
        raised by the error near it. Over a band of sigmas one node serves, so that the result is
        smooth in sigma; the node moves only along a floor that is all but flat.
        """
        middle = len(answer) // 2
        doubt = np.abs(self._change[middle] @ self._fields).reshape(shape)
        doubt = maximum_filter(doubt, (5, 5, 3), mode=("nearest", "nearest", "wrap"))
        return int(np.argmin(answer[middle] @ self._fields + 2 * doubt.ravel()))

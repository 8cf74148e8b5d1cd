"""The problem on one mesh at one degree, solved for a band of sigmas from one factorisation."""

from contextlib import ExitStack
from functools import cached_property

import dolfinx
import numpy as np
from petsc4py import PETSc

from rototrans.fem.assembly import Assembler
from rototrans.fem.spaces import periodic_space
from rototrans.runtime.errors import SolverError
from rototrans.solvers.direct import Factorisation
from rototrans.solvers.problem import Problem
from rototrans.solvers.solution import floats_freely

_MOST_VECTORS = 60


class Discrete:
    """(A + shift A') p = b, where A is the operator at the model's D, A' = ∂A/∂D, shift = ΔD.

    Every method is collective. `cleanup` frees PETSc's memory.
    """

    def __init__(
        self, problem: Problem, mesh: dolfinx.mesh.Mesh, degree: int, cleanup: ExitStack
    ) -> None:
        self.space, direction = periodic_space(mesh, degree, problem.half), problem.direction or 1
        self._assembler = Assembler(
            self.space, problem.model, problem.box, problem.boundary, direction
        )
        self._diffusion, self._cleanup = problem.model.diffusion, cleanup
        densities = [source.density for source in problem.sources]
        if floating := floats_freely(problem.model, problem.boundary):
            densities.append(lambda at: np.ones(len(at)))
        self.loads = list(self._assembler.loads(densities))
        matrix = self._assembler.matrix(self._diffusion)
        cleanup.callback(matrix.destroy)
        sink = self.loads.pop() if floating else None
        self.factors = Factorisation(matrix, cleanup, problem.options, sink, self._pin(direction))

    def reduce(self, source: int, shifts: np.ndarray, tol: float) -> tuple[np.ndarray, np.ndarray]:
        """(table, basis) with p(shifts[i]) = table[i] @ basis, by Arnoldi's method on A⁻¹A'.

        One Krylov space serves every shift. It grows until the residual of
        (1 + shift A⁻¹A') p = A⁻¹ b is below `tol`, relative to p, for all of them.
        """
        dot, first = self.factors.dot, self.factors.solve(self.loads[source])
        if not shifts.any():
            return np.ones((len(shifts), 1)), first[None]
        basis, hessenberg = (
            np.empty((_MOST_VECTORS + 1, len(first))),
            np.zeros((_MOST_VECTORS + 1,) * 2),
        )
        basis[0] = first / (norm := np.sqrt(dot(first, first)))
        for size in range(1, _MOST_VECTORS + 1):
            vector = self.factors.solve(self.factors.times(basis[size - 1], self._slope))
            for _ in range(2):
                hessenberg[:size, size - 1] += (overlap := dot(basis[:size], vector))
                vector -= overlap @ basis[:size]
            hessenberg[size, size - 1] = rest = np.sqrt(dot(vector, vector))
            systems = np.eye(size) + shifts[:, None, None] * hessenberg[:size, :size]
            table = np.linalg.solve(systems, norm * np.eye(size)[0])
            if (np.abs(shifts * rest * table[:, -1]) <= tol * np.linalg.norm(table, axis=1)).all():
                return table, basis[:size]
            basis[size] = vector / rest
        raise SolverError("the reduced basis did not converge; narrow sigma_range or raise tol")

    def residual(self, source: int, shift: float, unknowns: np.ndarray) -> np.ndarray:
        """b - (A + shift A') p, but for a multiple of the sink, which no dual solution sees."""
        residual = self.loads[source] - self.factors.times(unknowns)
        return residual - shift * self.factors.times(unknowns, self._slope) if shift else residual

    @cached_property
    def _slope(self) -> PETSc.Mat:
        slope = self._assembler.matrix(self._diffusion + 1)
        self._cleanup.callback(slope.destroy)
        slope.axpy(-1, self.factors.matrix, slope.Structure.SAME_NONZERO_PATTERN)
        return slope

    def _pin(self, direction: int) -> int:
        """An unknown in a corner where contours enter, which all of the solution depends on."""
        index = self.space.dofmap.index_map
        mesh, dofs = self.space.mesh, self.space.dofmap.list[:, :4].ravel()
        x, y, theta = mesh.geometry.x[mesh.geometry.dofmaps[0].ravel()].T
        upstream = direction * (x * np.cos(theta) + y * np.sin(theta))
        mine = []
        if len(dofs):
            mine = [(upstream.min(), int(index.local_to_global(dofs[[upstream.argmin()]])[0]))]
        return min(mesh.comm.allreduce(mine))[1]

"""One LU factorisation by PETSc, used for many right-hand sides."""

from collections.abc import Mapping
from contextlib import ExitStack

import numpy as np
from petsc4py import PETSc

from rototrans.runtime.errors import InputError, SolverError

_PREFIX = "rototrans_"
_OPTIONS = {
    "ksp_type": "preonly",
    "pc_type": "lu",
    "pc_factor_mat_solver_type": "mumps",
    "mat_mumps_icntl_8": 0,  # no scaling: it takes a tenth of the time and gains no digit
    "mat_mumps_icntl_14": 40,  # % of spare workspace, for pivoting
}
_SMALL = 18_000  # unknowns. Below, AMF's ordering is quickest all told; above, PORD's.
_MUMPS_CAUSES = {
    -8: "MUMPS ran out of workspace; raise mat_mumps_icntl_14",
    -9: "MUMPS ran out of workspace; raise mat_mumps_icntl_14",
    -10: "the matrix is singular",
    -13: "MUMPS could not allocate its memory",
    -19: "MUMPS needs more memory than mat_mumps_icntl_23 allows",
}
_RESIDUAL = 1e-4  # relative; above this a solver's answer is not believed


class Factorisation:
    """Solves A p = b. Every method is collective, and takes and returns this rank's rows.

    With a `sink` m, A has the constants in its null space and b need not be in its range. Then
    this solves A p + λ m = b for p and one more unknown λ, with p = 0 at the row `pin`. Adding to
    A's diagonal there makes it regular and changes no such solution; λ follows by superposition.
    """

    def __init__(
        self,
        matrix: PETSc.Mat,
        cleanup: ExitStack,
        options: Mapping[str, object],
        sink: np.ndarray | None,
        pin: int,
    ) -> None:
        self.matrix, self.comm = matrix, matrix.comm.tompi4py()
        self._solution, self._right = matrix.createVecs()
        self._ksp = PETSc.KSP().create(matrix.comm)
        for thing in (self._solution, self._right, self._ksp):
            cleanup.callback(thing.destroy)
        self._at_pin = (np.arange(*matrix.getOwnershipRange()) == pin).astype(float)
        if sink is not None:
            matrix.getDiagonal(self._right)
            self._right.array[:] = self._at_pin * self._right.norm(PETSc.NormType.INFINITY)
            matrix.setDiagonal(self._right, PETSc.InsertMode.ADD_VALUES)
        self._factorise(options)
        self._drained = None if sink is None else self._solve(sink)

    def solve(self, right: np.ndarray) -> np.ndarray:
        solution = self._solve(right)
        if self._drained is not None:
            strength = self.dot(self._at_pin, solution) / self.dot(self._at_pin, self._drained)
            solution -= strength * self._drained
        return solution

    def solve_transposed(self, right: np.ndarray) -> np.ndarray:
        """The transpose of the linear map `solve`."""
        if self._drained is not None:
            share = self.dot(self._drained, right) / self.dot(self._at_pin, self._drained)
            right = right - share * self._at_pin
        return self._solve(right, transposed=True)

    def times(self, vector: np.ndarray, matrix: PETSc.Mat | None = None) -> np.ndarray:
        """A, or another `matrix` of its layout, times `vector`."""
        self._solution.array[:] = vector
        (matrix or self.matrix).mult(self._solution, self._right)
        return self._right.array.copy()

    def dot(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.comm.allreduce(first @ second)

    def _factorise(self, options: Mapping[str, object]) -> None:
        options = {name.lstrip("-"): value for name, value in options.items()}
        database = PETSc.Options(_PREFIX)
        # What the user has put in PETSc's database under our prefix comes before our defaults.
        ours = _OPTIONS | {"mat_mumps_icntl_7": 2 if self.matrix.size[0] < _SMALL else 4}
        defaults = {name: value for name, value in ours.items() if not database.hasName(name)}
        with ExitStack() as undo:
            for name, value in (defaults | options).items():
                database[name] = value
                undo.callback(database.delValue, name)
            self._ksp.setOptionsPrefix(_PREFIX)
            self._ksp.setOperators(self.matrix)
            try:
                self._ksp.setFromOptions()
                self._ksp.setUp()
                self._ksp.setUpOnBlocks()
            except PETSc.Error as error:
                cause = str(error).splitlines()[-1].split("] ", 1)[-1]
                raise SolverError(f"PETSc could not set up its solver: {cause}") from None
            self._check_factors()
            if unused := [name for name in options if not PETSc.Options().used(_PREFIX + name)]:
                raise InputError(f"PETSc did not use the option {unused[0]}; check its spelling")

    def _check_factors(self) -> None:
        pc = self._ksp.getPC()
        if not (reason := max(self.comm.allgather(pc.getFailedReason()))):
            return
        cause = _name(PETSc.PC.FailedReason, reason)
        if pc.getFactorSolverType() == "mumps":
            code = pc.getFactorMatrix().getMumpsInfog(1)
            cause = f"{_MUMPS_CAUSES.get(code, cause)} (MUMPS error {code})"
        raise SolverError(f"the factorisation failed: {cause}")

    def _solve(self, right: np.ndarray, transposed: bool = False) -> np.ndarray:
        self._right.array[:] = right
        (self._ksp.solveTranspose if transposed else self._ksp.solve)(self._right, self._solution)
        if (reason := self._ksp.getConvergedReason()) < 0:
            raise SolverError(f"the solve failed: {_name(PETSc.KSP.ConvergedReason, reason)}")
        solution = self._solution.array.copy()
        if not transposed:
            residual = self.times(solution) - right
            if not self.dot(residual, residual) <= _RESIDUAL**2 * self.dot(right, right):
                raise SolverError("the solve failed: its answer does not satisfy the equations")
        return solution


def _name(reasons: type, code: int) -> str:
    return next(name for name, value in vars(reasons).items() if value == code)

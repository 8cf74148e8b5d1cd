"""One LU factorisation by PETSc, used for many right-hand sides."""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from petsc4py import PETSc
from scipy.sparse import csr_array

from rototrans.runtime.errors import InputError, SolverError
from rototrans.runtime.parallel import Comm

_PREFIX = "rototrans_"
_MUMPS = {
    "pc_factor_mat_solver_type": "mumps",
    "mat_mumps_icntl_8": 0,  # no scaling: it takes a tenth of the time and gains no digit
    "mat_mumps_icntl_14": 40,  # % of spare workspace, for pivoting
}
_SMALL, _LARGE = 15_000, 40_000  # unknowns. The quickest ordering is AMF's, PORD's, then METIS's.
_MUMPS_CAUSES = {
    -8: "MUMPS ran out of workspace; raise mat_mumps_icntl_14",
    -9: "MUMPS ran out of workspace; raise mat_mumps_icntl_14",
    -10: "the matrix is singular",
    -13: "MUMPS could not allocate its memory",
    -19: "MUMPS needs more memory than mat_mumps_icntl_23 allows",
}
_RESIDUAL = 1e-4  # relative; above this a solver's answer is not believed


class Pin(NamedTuple):
    """For a matrix A that takes constants to 0: where p is 0, and the load m of a uniform sink."""

    row: int
    sink: np.ndarray


class Factorisation:
    """Solves A p = b, where A is the sum of every rank's `matrix`. Every method is collective.

    With a `pin`, b need not be in A's range. Then this solves A p + λ m = b for p and one more
    unknown λ. Adding to A's diagonal at the pin makes it regular and changes no such solution; λ
    follows by superposition.

    A `rough` one is only a preconditioner, and takes single precision where PETSc has it.
    """

    def __init__(
        self,
        matrix: csr_array,
        comm: Comm,
        cleanup: ExitStack,
        options: Mapping[str, object],
        pin: Pin | None,
        symmetric: bool,
        rough: bool,
    ) -> None:
        self.comm, self._pin, self._checked = comm, pin, rough
        self._matrix, self._ksp = _distributed(matrix, comm), PETSc.KSP().create(comm)
        self._solution, self._right = self._matrix.createVecs()
        for thing in (self._matrix, self._solution, self._right, self._ksp):
            cleanup.callback(thing.destroy)
        self._mine = slice(*self._matrix.getOwnershipRange())
        self._counts = np.diff(self._matrix.getOwnershipRanges())
        if pin is not None:
            self._matrix.getDiagonal(self._right)
            at_pin = np.arange(matrix.shape[0])[self._mine] == pin.row
            self._right.array[:] = at_pin * self._right.norm(PETSc.NormType.INFINITY)
            self._matrix.setDiagonal(self._right, PETSc.InsertMode.ADD_VALUES)
        if symmetric:
            self._matrix.setOption(PETSc.Mat.Option.SPD, True)
        self._factorise(options, "cholesky" if symmetric else "lu", rough)
        if pin is not None:
            self._drained = self._solve(pin.sink)

    def solve(self, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """p, and b - λ m."""
        solution = self._solve(right)
        if not self._checked:
            self._check(right)
        if self._pin is None:
            return solution, right
        strength = solution[self._pin.row] / self._drained[self._pin.row]
        return solution - strength * self._drained, right - strength * self._pin.sink

    def solve_transposed(self, right: np.ndarray) -> np.ndarray:
        """The transpose of the linear map from b to p."""
        if self._pin is not None:
            right = right.copy()
            right[self._pin.row] -= self._drained @ right / self._drained[self._pin.row]
        return self._solve(right, transposed=True)

    def _factorise(self, options: Mapping[str, object], kind: str, rough: bool) -> None:
        options = {name.lstrip("-"): value for name, value in options.items()}
        database = PETSc.Options(_PREFIX)
        ours: dict[str, object] = {"ksp_type": "gmres", "ksp_rtol": 1e-10, "ksp_pc_side": "right"}
        if options.get("pc_type", database.getString("pc_type", kind)) in ("lu", "cholesky"):
            size = 0 if kind == "cholesky" else self._matrix.size[0]
            ordering: dict[str, object] = {
                "mat_mumps_icntl_7": 2 if size < _SMALL else 4 if size < _LARGE else 5
            }
            ordering |= {"pc_precision": "single"} if rough else {}
            ours = {"ksp_type": "preonly", "pc_type": kind} | _MUMPS | ordering
        elif "ksp_type" in options or database.hasName("ksp_type"):
            del ours["ksp_pc_side"]
        # What the user has put in PETSc's database under our prefix comes before our defaults.
        defaults = {name: value for name, value in ours.items() if not database.hasName(name)}
        with ExitStack() as undo:
            for name, value in (defaults | options).items():
                database[name] = value
                undo.callback(database.delValue, name)
            self._ksp.setOptionsPrefix(_PREFIX)
            self._ksp.setOperators(self._matrix)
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
        self._right.array[:] = right[self._mine]
        (self._ksp.solveTranspose if transposed else self._ksp.solve)(self._right, self._solution)
        if (reason := self._ksp.getConvergedReason()) < 0:
            raise SolverError(f"the solve failed: {_name(PETSc.KSP.ConvergedReason, reason)}")
        solution = np.empty(len(right))
        self.comm.Allgatherv(self._solution.array_r, (solution, self._counts))
        return solution

    def _check(self, right: np.ndarray) -> None:
        """Judge the last solution with each row on its own scale, since far cells' are vast."""
        self._checked = True
        self._matrix.getDiagonal(self._right)
        scales = np.abs(self._right.array_r) + 1e-300
        self._matrix.mult(self._solution, self._right)
        wanted = right[self._mine] / scales
        residual = self._right.array_r / scales - wanted
        if not self.comm.allreduce(residual @ residual) <= _RESIDUAL**2 * self.comm.allreduce(
            wanted @ wanted
        ):
            raise SolverError("the solve failed: its answer does not satisfy the equations")


def _distributed(share: csr_array, comm: Comm) -> PETSc.Mat:
    """The sum of the ranks' shares, with its rows dealt out evenly."""
    starts = np.linspace(0, share.shape[0], comm.size + 1).astype(int)
    rows = share
    if comm.size > 1:
        parts = comm.alltoall([share[start:end] for start, end in pairwise(starts)])
        rows = sum(parts[1:], parts[0])
    rows.sort_indices()
    csr = (
        rows.indptr.astype(PETSc.IntType),
        rows.indices.astype(PETSc.IntType, copy=False),
        rows.data,
    )
    return PETSc.Mat().createAIJ([(rows.shape[0], share.shape[0])] * 2, csr=csr, comm=comm)


def _name(reasons: type, code: int) -> str:
    return next(name for name, value in vars(reasons).items() if value == code)

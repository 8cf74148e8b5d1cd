"""Functions of a linear map, applied to one vector, by Arnoldi's method."""

from collections.abc import Callable

import numpy as np

from rototrans.runtime.errors import SolverError
from rototrans.runtime.parallel import Comm

Map = Callable[[np.ndarray], np.ndarray]
Projected = Callable[[np.ndarray, float], tuple[np.ndarray, np.ndarray]]
"""From the map's matrix H in the basis so far, and the size of what H leaves out, to the rows
f(H) e₁ of the wanted functions f, and their estimated errors."""


def arnoldi(
    apply: Map, first: np.ndarray, projected: Projected, tol: float, most: int, comm: Comm
) -> tuple[np.ndarray, np.ndarray]:
    """(table, basis), with f(map) first = table[i] @ basis to within `tol`. Collective."""
    basis, hessenberg = np.empty((most + 1, len(first))), np.zeros((most + 1, most))
    basis[0] = first / (norm := np.linalg.norm(first))
    for size in range(1, most + 1):
        vector = apply(basis[size - 1])
        for _ in range(2):
            hessenberg[:size, size - 1] += (overlap := basis[:size] @ vector)
            vector -= overlap @ basis[:size]
        hessenberg[size, size - 1] = rest = float(np.linalg.norm(vector))
        if size < 20 or size % (size // 10) == 0:
            table, errors = projected(hessenberg[:size, :size], rest)
            # Rank 0 decides, since unlike processors may round differently.
            if comm.bcast(bool((errors <= tol * np.linalg.norm(table, axis=1)).all())):
                return norm * table, basis[:size].copy()
        basis[size] = vector / rest
    raise SolverError(f"the Krylov iteration did not converge in {most} steps; raise tol or decay")


def resolvents(shifts: np.ndarray) -> Projected:
    """(1 + shift × the map)⁻¹, for each of `shifts`. The errors are the residuals."""

    def projected(matrix: np.ndarray, rest: float) -> tuple[np.ndarray, np.ndarray]:
        identity = np.eye(len(matrix))
        table = np.linalg.solve(identity + shifts[:, None, None] * matrix, identity[:, :1])[..., 0]
        return table, np.abs(shifts * rest * table[:, -1])

    return projected

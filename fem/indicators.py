"""Where the error on the grid comes from, by the dual-weighted residual.

Let p and q solve the equation at degrees k and k - 1, and let e = S (p - q) be their difference on
the grid. With A p = b the system of degree k, r = b - A q and Aᵀ z = Sᵀ e,

    |e|² = z·r = (z - I z)·r,

where I interpolates to degree k - 1, against which r vanishes. The terms of the last product are
local. They blame the cells that make an error, not the cells downstream that receive it.
"""

import basix
import numpy as np

from rototrans.fem.spaces import PeriodicSpace, lagrange


def _interpolation(start: int, end: int) -> np.ndarray:
    """The matrix that takes a cell's row of unknowns from the degree `start` to `end`."""
    elements = (lagrange(degree).basix_element for degree in (start, end))
    return basix.compute_interpolation_operator(*elements).T


def raise_degree(low: PeriodicSpace, high: PeriodicSpace, unknowns: np.ndarray) -> np.ndarray:
    """The same function in the richer space."""
    raised = np.empty(high.size)
    raised[high.dofs] = unknowns[low.dofs] @ _interpolation(low.degree, high.degree)
    return raised


def unresolved(space: PeriodicSpace, unknowns: np.ndarray) -> np.ndarray:
    """z - I z, as each cell's row of unknowns."""
    rows, high, low = unknowns[space.dofs], space.degree, space.degree - 1
    return rows - rows @ (_interpolation(high, low) @ _interpolation(low, high))


def indicators(space: PeriodicSpace, residual: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """Each cell's share of |e|², from r and z."""
    return np.abs(residual[space.dofs] * unresolved(space, dual)).sum(axis=1)

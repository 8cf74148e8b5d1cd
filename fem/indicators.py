"""Where the error on the grid comes from, by the dual-weighted residual.

Let p and q solve the equation at degrees k and k - 1, and let e = S (p - q) be their difference on
the grid. With A p = b the system of degree k, r = b - A q and Aᵀ z = Sᵀ e,

    |e|² = z·r = (z - I z)·r,

where I interpolates to degree k - 1, against which r vanishes. The terms of the last product are
local. They blame the cells that make an error, not the cells downstream that receive it.
"""

import basix
import dolfinx
import numpy as np

from rototrans.fem.spaces import with_ghosts


def _interpolation(start: dolfinx.fem.FunctionSpace, end: dolfinx.fem.FunctionSpace) -> np.ndarray:
    """The matrix that takes a cell's row of unknowns in `start` to one in `end`."""
    elements = (space.ufl_element().basix_element for space in (start, end))
    return basix.compute_interpolation_operator(*elements).T


def raise_degree(
    low: dolfinx.fem.FunctionSpace, high: dolfinx.fem.FunctionSpace, unknowns: np.ndarray
) -> np.ndarray:
    """This rank's part of the same function in the richer space. Collective."""
    raised = dolfinx.la.vector(high.dofmap.index_map)
    raised.array[high.dofmap.list] = with_ghosts(low, unknowns)[low.dofmap.list] @ _interpolation(
        low, high
    )
    return raised.array[: high.dofmap.index_map.size_local].copy()


def indicators(
    low: dolfinx.fem.FunctionSpace,
    high: dolfinx.fem.FunctionSpace,
    residual: np.ndarray,
    dual: np.ndarray,
) -> np.ndarray:
    """Each local cell's share of |e|², from this rank's parts of r and z. Collective."""
    r, z = (with_ghosts(high, vector)[high.dofmap.list] for vector in (residual, dual))
    unresolved = z - z @ _interpolation(high, low) @ _interpolation(low, high)
    return np.abs(r * unresolved).sum(axis=1)

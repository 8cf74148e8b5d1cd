"""The next size field, from each cell's share of the squared error."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from rototrans.meshes.sizes import SizeField
from rototrans.meshes.tetrahedra import Tetrahedra

_LEAST_RATIO = 0.4  # of a new size to an old one; further than that the indicators do not reach
_EDGE_PER_SIZE = 1.2  # Gmsh's tetrahedra come out this much larger than asked
_EVERYWHERE = 0.6
_RATE = 0.85  # of the asymptotic order, on meshes as coarse as ours


def refine(
    sizes: SizeField, mesh: Tetrahedra, shares: np.ndarray, degree: int, gain: float
) -> tuple[SizeField, float]:
    """Sizes that should multiply the error by `gain` < 1, and about how many cells they make."""
    # Meshing anew turns up new poor cells, unmarked, so part of the gain is sought everywhere.
    everywhere = gain ** (_EVERYWHERE / (degree * _RATE))
    gain **= 1 - _EVERYWHERE / 2
    corners = mesh.nodes[mesh.cells]
    if sizes.levels is None:
        ratios = _ratios(shares, 3, degree, gain)
        edges = np.cbrt(6 * np.sqrt(2) * mesh.volumes * np.prod(sizes.stretch))
        levels, cells = None, np.sum(ratios**-3)
    else:
        shares = shares.reshape(len(sizes.levels) - 1, 3, -1)
        ratios = _ratios(shares.sum(axis=(0, 1)), 2, degree, gain)
        corners = corners[: len(ratios), :3]
        edges = np.full(len(ratios), np.inf)
        # Each layer asks for a fractional number of new ones. The shares do not tell whether
        # layers or triangles are lacking, so the whole number that is dealt out always grows.
        wanted = np.cumsum([0, *1 / _ratios(shares.sum(axis=(1, 2)), 1, degree, np.sqrt(gain))])
        levels = np.interp(np.linspace(0, wanted[-1], int(wanted[-1]) + 2), wanted, sizes.levels)
        cells = 3 * (len(levels) - 1) * np.sum(ratios**-2)
    marked = ratios < 1
    centres = corners[marked].mean(axis=1)
    wanted = ratios[marked] * np.minimum(
        sizes.at(centres, mesh.half), edges[marked] / _EDGE_PER_SIZE
    )
    # Seeds between the centre and each corner, so that the whole cell feels its new size.
    seeds = (corners[marked] + centres[:, None]).reshape(-1, 3) / 2
    seeds = np.vstack([sizes.seeds, seeds])
    wanted = np.concatenate([everywhere * sizes.sizes, np.repeat(wanted, corners.shape[1])])
    finer = replace(
        sizes, seeds=seeds, sizes=wanted, growth=everywhere * sizes.growth, levels=levels
    )
    return finer.thinned(), float(cells)


def _ratios(shares: np.ndarray, dimension: int, degree: int, gain: float) -> np.ndarray:
    """New sizes over old ones, such that the refined pieces all end with the same share.

    A piece of size h holds a share ∝ h^(2k + dimension), and the region it covers one ∝ h^2k.
    """
    shares, order = np.maximum(shares / shares.sum(), 1e-300), 2 * degree * _RATE

    def ratios(log_level: float) -> np.ndarray:
        return np.exp(np.minimum(log_level - np.log(shares), 0) / (order + dimension))

    level = brentq(lambda level: shares @ ratios(level) ** order - gain**2, -600, 0, xtol=0.01)
    return np.maximum(ratios(level), _LEAST_RATIO)

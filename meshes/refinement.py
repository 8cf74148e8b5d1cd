"""The next size field, from each cell's share of the squared error."""

from dataclasses import replace

import numpy as np
import scipy

from rototrans.meshes.sizes import SizeField
from rototrans.meshes.tetrahedra import Tetrahedra

_LEAST_RATIO = 0.4  # of a new size to an old one; further than that the indicators do not reach
_SLACK = 1.08  # the least of several demands counts, so cells come out smaller than asked
_EVERYWHERE, _LEAST_GAIN = 0.6, 0.35
_RATE = 0.85  # of the asymptotic order, on meshes as coarse as ours


def refine(
    sizes: SizeField, mesh: Tetrahedra, shares: np.ndarray, degree: int, gain: float
) -> tuple[SizeField, float]:
    """Sizes that should multiply the error by `gain` < 1, and about how many cells they make."""
    # Meshing anew turns up new poor cells, unmarked, so part of the gain is sought everywhere.
    # A gross error mostly has one local cause, so that part is limited.
    general = max(gain, _LEAST_GAIN)
    everywhere = general ** (_EVERYWHERE / (degree * _RATE))
    gain = max(gain, _LEAST_GAIN**2) / general ** (_EVERYWHERE / 2)
    ratios = _ratios(shares, degree, gain)
    corners = mesh.nodes[mesh.cells[ratios < 1]]
    # Each cell has one edge along theta, and lies above a triangle.
    rise = np.abs(corners[:, 3:, 2] - corners[:, :3, 2])
    thickness = rise[(corners[:, :3, :2] == corners[:, 3:, :2]).all(axis=2)]
    area = 3 * mesh.volumes[ratios < 1] / thickness * sizes.stretch
    # Seeds between the centre and each corner, so that the whole cell feels its new size.
    seeds = (corners + corners.mean(axis=1, keepdims=True)).reshape(-1, 3) / 2
    widths, thicknesses = (
        np.concatenate([everywhere * old, np.repeat(_SLACK * ratios[ratios < 1] * new, 4)])
        for old, new in ((sizes.widths, np.sqrt(area * 4 / 3**0.5)), (sizes.thicknesses, thickness))
    )
    finer = replace(
        sizes,
        seeds=np.vstack([sizes.seeds, seeds]),
        widths=widths,
        thicknesses=thicknesses,
        thickest=everywhere * sizes.thickest,
        growth=everywhere * sizes.growth,
        turn_growth=everywhere * sizes.turn_growth,
    )
    return finer.thinned(), float(np.sum(ratios**-3))


def _ratios(shares: np.ndarray, degree: int, gain: float) -> np.ndarray:
    """New sizes over old ones, such that the refined cells all end with the same share.

    A cell of size h holds a share ∝ h^(2k + 3), and the region it covers one ∝ h^2k.
    """
    shares, order = np.maximum(shares / shares.sum(), 1e-300), 2 * degree * _RATE

    def ratios(log_level: float) -> np.ndarray:
        return np.exp(np.minimum(log_level - np.log(shares), 0) / (order + 3))

    level = scipy.optimize.brentq(
        lambda level: shares @ ratios(level) ** order - gain**2, -600, 0, xtol=0.01
    )
    return np.maximum(ratios(level), _LEAST_RATIO)

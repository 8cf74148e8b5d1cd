"""The density of pairs of edges on one contour, when both edges are measured with an error.

This is the spectral solver's forward + backward field, blurred in θ by `source_angle` once more for
the second edge. A fit needs it hundreds of times, so it is summed in polar coordinates (r, φ),
where a frequency's direction integrates to a Bessel function and every blur is a factor:

    total = 1/(4π²) Σ_{q even} Σ_j cos(q (φ - θ/2)) cos(j θ) exp(-a² (m² + n²)/4)
            ∫ |A⁻¹[m, n]| exp(-k² w²/4) J_q(k r) k dk,         m, n = j ± q/2

A is the tridiagonal operator of solvers/spectral_operator.py at the frequency k.
"""

import math

import numpy as np
from scipy.sparse import csr_array
from scipy.special import roots_legendre

from rototrans.fitting.options import PairModel
from rototrans.model.grid import Grid


def finest_blur(grid: Grid) -> dict[str, float]:
    """The least widths that `PairField` resolves: a little below the blur of the bins alone."""
    return {
        "source_width": 0.5 * grid.step,
        "source_angle": 0.3 * 2 * math.pi / min(max(grid.angles, 32), 64),
    }


class PairField:
    """`field(model)` is the pair density at the `bins` (flat indices) of a grid.

    With decay 0 the field is infinite by a constant, and what is returned is right but for that.
    With `boxes`, the part of `source_angle` that is due to the angle bins has their exact shape.
    """

    def __init__(self, grid: Grid, bins: np.ndarray, boxes: bool) -> None:
        x, y, theta = (
            axis[i] for axis, i in zip(grid.axes, np.unravel_index(bins, grid.shape), strict=True)
        )
        radius = np.hypot(x, y)
        # The field is even in θ, and even with period π in the angle from the co-circular line.
        off_circle = np.abs((np.arctan2(y, x) - theta / 2 + np.pi / 2) % np.pi - np.pi / 2)
        angles, slices = np.unique(np.abs(theta).round(12), return_inverse=True)

        finest = finest_blur(grid)
        self._bin = 2 * np.pi / grid.angles if boxes else 0.0
        self._highest = math.ceil(3.4 / finest["source_angle"])
        spacing, turn = 0.4 * grid.step, 0.9 / self._highest
        radii = spacing * np.arange(-1, radius.max() / spacing + 3)
        turns = turn * np.arange(-1, np.pi / 2 / turn + 3)
        top = 4.2 / finest["source_width"]
        nodes, weights = roots_legendre(math.ceil(0.28 * top * radii[-1]) + 20)
        self._k = top * (nodes + 1) / 2

        orders = np.arange(self._highest + 1)
        twice = np.where(orders, 2.0, 1.0)[:, None]  # for the negative orders
        self._hankel = _even_bessel(self._highest, np.outer(self._k, radii))
        self._hankel *= (self._k * weights * top / (8 * np.pi**2))[:, None]
        self._to_angles = (twice * np.cos(np.outer(orders, angles))).T
        self._to_turns = (twice * np.cos(np.outer(2 * orders, turns))).T
        columns, factors = _cubic(off_circle / turn + 1)
        rings, shares = _cubic(radius / spacing + 1)
        columns = (columns[:, :, None] * len(angles) + slices[:, None, None]) * len(radii)
        self._to_bins = csr_array(
            (
                (factors[:, :, None] * shares[:, None, :]).ravel(),
                (columns + rings[:, None, :]).ravel(),
                16 * np.arange(len(bins) + 1, dtype=np.int32),
            ),
            shape=(len(bins), len(turns) * len(angles) * len(radii)),
        )

    def __call__(self, model: PairModel) -> np.ndarray:
        box = min(self._bin, model.source_angle * math.sqrt(6))  # a box of width h has a² = h²/6
        spread = max(model.source_angle**2 - box**2 / 6, 1e-12)
        top = min(self._highest, math.ceil(7 / math.sqrt(spread)))
        count = np.searchsorted(self._k, 7 / model.source_width) + 1
        k = self._k[:count]
        diagonal, ratio = _inverse(model, k, top)
        orders = np.arange(-top, top + 1)[:, None]
        blur = np.exp(-(orders**2) * spread / 4) * np.sinc(orders * box / (2 * np.pi))
        diagonal *= 1 + model.reversed_share * (-1.0) ** orders
        diagonal *= blur * np.exp(-((k * model.source_width) ** 2) / 4)

        spectrum = np.empty((top + 1, len(self._to_angles), len(k)))
        chain = np.ones((top + 1, len(k)))  # the product of ratio[n + 1 .. m], for each j
        for half in range(top + 1):  # q/2; row top + m holds harmonic m
            size = top + 1 - half
            n, m = slice(top - half, top - half + size), slice(top + half, None)
            terms = chain * diagonal[n] * blur[m]
            np.matmul(self._to_angles[:, :size], terms, out=spectrum[half])
            chain = chain[:-1] * ratio[n][:-1] * ratio[m][1:] + 1e-100  # denormals are slow
        radial = spectrum @ self._hankel[: top + 1, :count]
        return self._to_bins @ (self._to_turns[:, : top + 1] @ radial.reshape(top + 1, -1)).ravel()


def _inverse(model: PairModel, k: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """A⁻¹[m, m] and |A⁻¹[m, n] / A⁻¹[m-1, n]| for n < m, by continued fractions; m = -top..top."""
    last = top + 12
    diagonal = model.decay + model.diffusion * np.arange(1 - last, last + 1) ** 2
    coupling = k**2 / 4
    above = np.empty((len(diagonal), len(k)))
    above[-1] = 2 / (diagonal[-1] + np.hypot(diagonal[-1], k))  # the fraction's fixed point
    for row in range(len(diagonal) - 2, last - top - 2, -1):
        above[row] = 1 / (diagonal[row] + coupling * above[row + 1])
    kept = slice(last - 1 - top, last + top)
    beyond = above[last - top : last + top + 1]
    return 1 / (diagonal[kept, None] + coupling * (beyond + beyond[::-1])), above[kept] * k / 2


def _even_bessel(highest: int, z: np.ndarray) -> np.ndarray:
    """J_0, J_2, ..., J_{2 highest} at z, as the means of cos(z sin t) cos(q t)."""
    count = math.ceil((z.max() + 2 * highest) / 4) + 12
    t = (np.arange(count) + 0.5) * np.pi / (2 * count)
    waves = np.cos(np.outer(2 * np.arange(highest + 1), t)) / count
    return np.stack([waves @ np.cos(np.outer(np.sin(t), row)) for row in z], axis=1)


def _cubic(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The four nodes around each position, and their Lagrange weights."""
    node = position.astype(np.int32)
    t = position - node
    inner, outer = t * (t - 1) / 6, (t + 1) * (t - 2) / 2
    weights = np.stack([(2 - t) * inner, (t - 1) * outer, -t * outer, (t + 1) * inner], axis=1)
    return node[:, None] + np.arange(-1, 3, dtype=np.int32), weights

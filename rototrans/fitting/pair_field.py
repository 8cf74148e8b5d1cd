"""The density of pairs of edges on one contour, when both edges are measured with an error.

This is the spectral solver's forward + backward field, blurred in θ by `source_angle` once more for
the second edge. A fit needs it hundreds of times, so it is summed in polar coordinates (r, φ),
where a frequency's direction integrates to a Bessel function and every blur is a factor:

    total = 1/(4π²) Σ_{q even} Σ_j cos(q (φ - θ/2)) cos(j θ) exp(-a² (m² + n²)/4)
            ∫ |A⁻¹[m, n]| exp(-k² w²/4) J_q(k r) k dk,         m, n = j ± q/2

A is the tridiagonal operator of spectral/harmonics.py at the frequency k.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array
from scipy.special import roots_sh_legendre
from threadpoolctl import threadpool_limits

from rototrans.fitting.measurement import Measured
from rototrans.fitting.offsets import sampling
from rototrans.model.grid import Grid
from rototrans.runtime.jit import kernel

REFUSED = ("curvature", "speed", "tangent_diffusion", "normal_diffusion")
"""The terms that a fit does not take. It folds the bins by the mirror symmetry that the first
breaks, the second only rescales the others, and the last two make A wider than tridiagonal."""
_ALIASES = 16  # turns of the bins' period that `_blur` adds
_TYPICAL_DISTANCE = 8.0  # px between the near pairs, which those harmonics matter to most
_TAIL = 12  # harmonics beyond the last that is seen, where the continued fractions start


def finest_blur(grid: Grid) -> dict[str, float]:
    """The least widths that `PairField` resolves: a little below the blur of the bins alone."""
    return {
        "source_width": 0.5 * grid.step,
        "source_angle": 0.3 * 2 * math.pi / min(max(grid.angles, 32), 64),
    }


class PairField:
    """`field(model)` is the pair density at the `bins` (flat indices) of a grid.

    With decay 0 the field is infinite by a constant, and what is returned is right but for that.
    With `boxes`, the bins are those of `cooccurrence`: the part of `source_angle` that is due to
    them has their exact shape, and each node is sampled where its pairs lie.
    The field at θ + π is added for the twins; without `polarity`, every edge has one.
    """

    def __init__(self, grid: Grid, bins: np.ndarray, boxes: bool, polarity: bool = True) -> None:
        x, y, theta = (
            axis[i] for axis, i in zip(grid.axes, np.unravel_index(bins, grid.shape), strict=True)
        )
        points, to_nodes = x + 1j * y, None
        if boxes:
            points, to_nodes = sampling(points, grid.angles)
            theta = theta[to_nodes.tocsc().indices]
        radius = np.abs(points)
        # The field is even in θ, and even with period π in the angle from the co-circular line.
        off_circle = np.abs((np.angle(points) - theta / 2 + np.pi / 2) % np.pi - np.pi / 2)
        angles, slices = np.unique(np.abs(theta).round(12), return_inverse=True)

        finest, self._polarity = finest_blur(grid), polarity
        self._bin = 2 * np.pi / grid.angles if boxes else 0.0
        self._highest = math.ceil(3.4 / finest["source_angle"])
        spacing, turn = 0.4 * grid.step, 0.9 / self._highest
        radii = spacing * np.arange(-1, radius.max() / spacing + 3)
        turns = turn * np.arange(-1, np.pi / 2 / turn + 3)
        self._k, self._hankel = _hankel(
            self._highest, 4.2 / finest["source_width"], spacing, len(radii)
        )
        orders = np.arange(self._highest + 1)
        twice = np.where(orders, 2.0, 1.0)[:, None]  # for the negative orders
        self._to_angles = twice * np.cos(np.outer(orders, angles))
        self._to_turns = (twice * np.cos(np.outer(2 * orders, turns))).T
        columns, factors = _cubic(off_circle / turn + 1)
        rings, shares = _cubic(radius / spacing + 1)
        columns = (columns[:, :, None] * len(angles) + slices[:, None, None]) * len(radii)
        self._to_bins = csr_array(
            (
                (factors[:, :, None] * shares[:, None, :]).ravel(),
                (columns + rings[:, None, :]).ravel(),
                16 * np.arange(len(points) + 1, dtype=np.int32),
            ),
            shape=(len(points), len(turns) * len(angles) * len(radii)),
        )
        if to_nodes is not None:
            self._to_bins = to_nodes @ self._to_bins

    def __call__(self, model: Measured) -> np.ndarray:
        blur = self._blur(model)
        k = self._k[: np.searchsorted(self._k, 7 / model.source_width) + 1]
        gain = np.exp(-((k * model.source_width) ** 2) / 4)
        model.refuse("a fit", *REFUSED)
        rates = model.operator.rate(np.arange(len(blur) + _TAIL)).real.copy()
        twins = model.twin_share if self._polarity else 1.0
        spectrum = _spectrum(rates, twins, blur, k, gain, self._to_angles)
        radial = (spectrum @ self._hankel[: len(blur), : len(k)]).reshape(len(blur), -1)
        return self._to_bins @ (self._to_turns[:, : len(blur)] @ radial).ravel()

    def _blur(self, model: Measured) -> np.ndarray:
        """`angle_blur`, with the harmonics beyond the highest added to those that they alias.

        A bin's box has harmonics that fall only as 1/m, and straight contours keep them. Dropped,
        they would move 5% of the slice θ = 0 to its neighbours.
        """
        if not self._bin:
            return model.angle_blur(0.0, self._highest)
        period = round(2 * np.pi / self._bin)
        blur = model.angle_blur(self._bin, self._highest + _ALIASES * period)
        if len(blur) <= self._highest + 1:
            return blur
        orders = np.arange(max(1, self._highest + 1 - period), len(blur))
        rates, place = model.operator.turning(orders), np.arange(len(orders)) % period
        left = np.exp(-_TYPICAL_DISTANCE * (rates - rates[place]))
        last = orders[orders <= self._highest]
        squares = np.bincount(place, blur[orders] ** 2 * left)[: len(last)]
        blur[last] = np.copysign(np.sqrt(squares), blur[last])
        return blur[: self._highest + 1]


@kernel()
def _spectrum(
    rates: np.ndarray,
    twins: float,
    blur: np.ndarray,
    k: np.ndarray,
    gain: np.ndarray,
    to_angles: np.ndarray,
) -> np.ndarray:
    """The sum over j, indexed [q/2, angle, k]. A⁻¹ comes from its continued fractions."""
    top, count = len(blur) - 1, len(k)
    last = top + len(rates) - 1  # row top + m holds harmonic m
    above = np.empty((last + 1, count))
    rate = rates[-1]
    for i in range(count):
        above[last, i] = 2 / (rate + math.hypot(rate, k[i]))  # the fraction's fixed point
    for row in range(last - 1, -1, -1):
        rate = rates[abs(row - top)]
        for i in range(count):
            above[row, i] = 1 / (rate + k[i] * k[i] / 4 * above[row + 1, i])
    diagonal, ratio = np.empty((2 * top + 1, count)), np.empty((2 * top + 1, count))
    for row in range(2 * top + 1):
        rate = rates[abs(row - top)]
        factor = blur[abs(row - top)] * (1 + twins * (1 - 2 * ((row - top) % 2)))
        up, down = above[row + 1], above[2 * top + 1 - row]
        for i in range(count):
            diagonal[row, i] = factor * gain[i] / (rate + k[i] * k[i] / 4 * (up[i] + down[i]))
            ratio[row, i] = above[row, i] * k[i] / 2  # |A⁻¹[m, n] / A⁻¹[m - 1, n]|, for n < m

    spectrum = np.empty((top + 1, to_angles.shape[1], count))
    chain, terms = np.ones((top + 1, count)), np.empty((top + 1, count))
    for half in range(top + 1):
        size = top + 1 - half
        for j in range(size):
            product, term, factor = chain[j], terms[j], blur[j + half]
            start, low = diagonal[top + j - half], ratio[top + j - half]
            high = ratio[min(top + j + half + 1, 2 * top)]
            for i in range(count):
                term[i] = product[i] * start[i] * factor
                product[i] = product[i] * low[i] * high[i] + 1e-100  # denormals are slow
        np.dot(to_angles[:size].T, terms[:size], spectrum[half])
    return spectrum


@lru_cache(maxsize=2)  # a fit has two: for its bins, and for the whole grid
def _hankel(highest: int, top: float, spacing: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes k up to `top`, and the weights [q/2, k, r] of ∫ · J_q(k r) k dk / (4π²)."""
    radii = spacing * np.arange(-1, count - 1)
    # A small decay puts a narrow peak at k = 0, which gets a graded panel of its own.
    low, (u, du) = top / 150, roots_sh_legendre(7)
    v, dv = roots_sh_legendre(math.ceil(0.28 * top * radii[-1]) + 16)
    k = np.append(low * u**2, low + (top - low) * v)
    weights = np.append(2 * low * u * du, (top - low) * dv)
    # J_q(z) is the mean of cos(z sin t) cos(q t), for even q.
    steps = math.ceil((top * radii[-1] + 2 * highest) / 4) + 12
    t = (np.arange(steps) + 0.5) * np.pi / (2 * steps)
    waves = np.cos(np.outer(2 * np.arange(highest + 1), t)) / steps
    with threadpool_limits(1):
        rows = [waves @ np.cos(np.outer(np.sin(t), node * radii)) for node in k]
    return k, np.stack(rows, axis=1) * (k * weights / (4 * np.pi**2))[:, None]


def _cubic(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The four nodes around each position, and their Lagrange weights."""
    node = position.astype(np.int32)
    t = position - node
    inner, outer = t * (t - 1) / 6, (t + 1) * (t - 2) / 2
    weights = np.stack([(2 - t) * inner, (t - 1) * outer, -t * outer, (t + 1) * inner], axis=1)
    return node[:, None] + np.arange(-1, 3, dtype=np.int32), weights

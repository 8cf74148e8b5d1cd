"""Summing a field's Fourier integral, one band of frequencies at a time.

Fine detail dies out near its source and only coarse detail travels far. So the spectrum is cut into
rings by a smooth partition of unity, and each ring is summed with the shortest period that holds
it. The cost then barely depends on how far the field reaches.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from rototrans.model.errors import LimitError
from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.solvers.spectral_operator import beam_reach, decay_reach, highest_order, orders

MAX_UNKNOWNS = 2e10  # frequencies × harmonics in one band of one patch: minutes of work
_BLOCK = 2**18  # unknowns solved at once, so that they stay in cache

Response = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps frequencies k and a source[m, frequency], which it may overwrite, to the field's.

It may return several fields as [field, m, frequency]; they then lie end to end along theta.
"""


@dataclass(frozen=True)
class Blobs:
    """The source Σ_j exp(-|x - centres[j]|²/width²)/(π width²) Σ_m harmonics[j, m] exp(i m θ)."""

    centres: np.ndarray
    harmonics: np.ndarray
    width: float

    def profile(self) -> np.ndarray:
        """The magnitude of the harmonics 0, 1, ..., the largest being 1."""
        size = np.abs(self.harmonics[:, self.harmonics.shape[1] // 2 :]).max(axis=0)
        return size / size.max()


@dataclass(frozen=True)
class Band:
    """The frequencies up to `top` weighted by `gain`, whose field ends `reach` px from a source.

    `truncated` says that the spectrum goes on past `top`, and that no other band holds the rest.
    """

    top: float
    gain: Callable[[np.ndarray], np.ndarray]
    reach: float
    highest: int
    truncated: bool


def bands(model: Model, blobs: Blobs, depth: float, delay: float = 0.0) -> Iterator[Band]:
    """Rings that add up to the stationary field, but for terms of relative size exp(-depth).

    `delay` is the distance that paths travel before they start to count.
    """
    beta = max(depth - 2.5, 2.0)
    step = _kaiser_step(beta)

    def ring(low: float, high: float) -> Callable[[np.ndarray], np.ndarray]:
        """Rises from `low` to 2 `low`, falls from `high` to 2 `high`, and includes the blur."""

        def gain(k: np.ndarray) -> np.ndarray:
            rise = 2 * k / low - 3 if low else 1.0
            place = np.clip(np.minimum(rise, 3 - 2 * k / high), -1, 1)
            return np.where(place > -1, step(place), 0) * np.exp(-((k * blobs.width) ** 2) / 4)

        return gain

    profile, whole = blobs.profile(), decay_reach(model, depth)
    lasting = replace(model, decay=0.0) if delay else model  # decay only scales the delayed part
    top, high = 2 * math.sqrt(depth - 1) / blobs.width, math.inf
    while True:
        low = top / 4
        spread, beam = 2 * beta / low, beam_reach(model, 1.4 * low, depth)
        reach = math.hypot(spread, beam)
        remainder = math.hypot(whole, 2 * beta / high, math.sqrt(depth) * blobs.width)
        if last := remainder < 1.4 * reach:
            low, reach = 0.0, remainder
        k = top * np.linspace(0.1, 0.9, 9)
        gain = ring(low, high)
        highest = highest_order(lasting, k, depth + np.log(np.maximum(gain(k), 1e-300)), profile)
        yield Band(top, gain, reach + delay, highest, truncated=high == math.inf)
        if last:
            return
        top, high = 2 * low, low


@lru_cache
def _kaiser_step(beta: float) -> Callable[[np.ndarray], np.ndarray]:
    """The integral of a Kaiser window, from 0 at -1 to 1 at 1: the most compact transform."""
    # The window is even, so the step is 1/2 + u g(u²), and g is a series in T(2u² - 1).
    count = int(beta) // 2 + 7
    window = chebyshev.Chebyshev.interpolate(
        lambda u: np.i0(beta * (1 - u * u) ** 0.5) - 1, 2 * count
    )
    series = chebyshev.chebdiv(window.integ().coef, [0, 1])[0][::2]
    series /= 2 * series.sum()
    return lambda u: 0.5 + u * chebyshev.chebval(2 * u * u - 1, series)


def add_band(field: np.ndarray, grid: Grid, band: Band, blobs: Blobs, response: Response) -> float:
    """Add the band's part of the field, and return the estimated l2 norm of its error.

    The work is done in the precision of `field`.
    """
    corners = np.array([grid.x, grid.y]).T
    gap = np.abs(blobs.centres - np.clip(blobs.centres, *corners)).max(axis=1)
    # Sources a little out of reach are kept, so that the error of ignoring them is counted.
    near = np.flatnonzero(gap < 2 * band.reach)
    error = 0.0
    for patch in _patches(blobs.centres, near, band)[1] if len(near) else []:
        part = Blobs(blobs.centres[patch], blobs.harmonics[patch], blobs.width)
        error += _add_patch(field, grid, band, part, response) ** 2
    return math.sqrt(error)


def _patches(centres: np.ndarray, chosen: np.ndarray, band: Band) -> tuple[float, list[np.ndarray]]:
    """The cheapest groups into which bisection splits the sources, and their cost."""
    points = centres[chosen]
    extent = np.ptp(points, axis=0)
    counts = (extent + 2 * band.reach) * band.top / np.pi
    cost = 3000 + counts.prod() * (1 + len(chosen) / 60 + counts.max() / 300)
    if extent.max() > band.reach:
        along = points[:, extent.argmax()]
        left = along - along.min() < extent.max() / 2
        halves = [_patches(centres, chosen[side], band) for side in (left, ~left)]
        if (split := halves[0][0] + halves[1][0]) < cost:
            return split, halves[0][1] + halves[1][1]
    return cost, [chosen]


def _add_patch(
    field: np.ndarray, grid: Grid, band: Band, blobs: Blobs, response: Response
) -> float:
    """Sum the Fourier series of one periodic box, where the box overlaps the grid."""
    lowest, extent = blobs.centres.min(axis=0), np.ptp(blobs.centres, axis=0)
    middle, period = lowest + extent / 2, extent + 2 * band.reach
    spacing = 2 * np.pi / period
    count_x, count_y = np.ceil(band.top / spacing)
    m = orders(band.highest)
    if (unknowns := 2 * count_x * count_y * len(m)) > MAX_UNKNOWNS:
        raise LimitError(
            f"the spectral solver would need {unknowns:.2g} unknowns, over the limit of "
            f"{MAX_UNKNOWNS:.0e}; use a wider source, a larger sigma or a larger tol"
        )
    kx, ky = spacing[0] * np.arange(count_x), spacing[1] * np.arange(1 - count_y, count_y)

    *axes, theta = grid.axes
    rows, columns = (
        slice(*np.searchsorted(axis - centre, [-length / 2, length / 2]))
        for axis, centre, length in zip(axes, middle, period, strict=True)
    )
    # The field is real, so the half plane kx ≥ 0 is enough, and so are real waves: along y,
    # exp(iu) = (1 + i)/2 (cas(u) - i cas(-u)) with cas = cos + sin. The last x and y are the rim.
    x = np.append(axes[0][rows] - middle[0], period[0] / 2)
    y = np.append(axes[1][columns] - middle[1], period[1] / 2)
    waves = np.exp(-1j * np.outer(x, kx)) * np.where(kx > 0, 2, 1) / period.prod()
    to_x = np.stack([waves.real, waves.imag], axis=1).astype(field.dtype)
    to_y = (2**0.5 * np.sin(np.outer(y, ky) + np.pi / 4)).astype(field.dtype)
    to_theta = np.exp(1j * np.outer(m, theta)) * (1 + 1j) / 2
    offsets = blobs.centres - middle
    from_x, from_y = (np.exp(-1j * np.outer(k, offsets[:, i])) for i, k in enumerate((kx, ky)))
    given = blobs.harmonics.shape[1] // 2
    used = min(given, band.highest)
    harmonics = blobs.harmonics[:, given - used : given + used + 1].T

    kind = np.result_type(field, 1j)
    to_theta, from_x, from_y, harmonics, frequencies = (
        factor.astype(kind)
        for factor in (to_theta, from_x, from_y, harmonics, kx[:, None] + 1j * ky)
    )
    gains = band.gain(np.hypot(kx[:, None], ky[len(ky) // 2 :])).astype(field.dtype)
    gains = np.hstack([gains[:, :0:-1], gains]) * (np.abs(frequencies) < band.top)
    layers = field.shape[2]
    partial = np.empty((2, len(kx), len(y) - 1, layers), field.dtype)
    rim_x, rim_y = np.zeros((len(ky), layers)), 0.0
    lost = 0.0
    stride = max(1, _BLOCK // (len(ky) * max(len(m), layers, len(offsets) // 4)))
    for start in range(0, len(kx), stride):
        block = slice(start, start + stride)
        i, j = np.nonzero(gains[block])
        k = frequencies[block][i, j]
        values = np.zeros((len(m), len(k)), kind)
        phases = from_x[block][i] * from_y[j] * gains[block][i, j, None]
        np.matmul(harmonics, phases.T, out=values[band.highest - used : band.highest + used + 1])
        values = response(k, values).reshape(layers // len(theta), len(m), len(k))
        at_angles = (values.mT @ to_theta).swapaxes(0, 1).reshape(len(k), layers)
        lost += len(theta) * _energy(values[:, [0, 1, -2, -1]]) * (1 + band.highest / 40)
        if band.truncated:
            lost += 2 * _beyond(band.top, blobs.width, spacing.max(), np.abs(k), at_angles)
        spectrum = np.zeros((*gains[block].shape, layers), kind)
        spectrum[i, j] = at_angles
        folded = np.empty((2, *spectrum.shape), field.dtype)
        np.add(spectrum.real, spectrum.imag[:, ::-1], out=folded[0])
        np.subtract(spectrum.imag, spectrum.real[:, ::-1], out=folded[1])
        np.matmul(to_y[:-1], folded, out=partial[:, block])
        rim_x += np.tensordot(to_x[-1, :, block], folded)
        rim_y += _energy(to_y[-1] @ folded)

    target, waves = field[rows, columns], to_x[:-1].reshape(-1, 2 * len(kx))
    stride = max(1, _BLOCK // (2 * len(x) * layers))
    for start in range(0, len(y) - 1, stride):
        part = target[:, start : start + stride]
        terms = partial[:, :, start : start + stride].reshape(2 * len(kx), -1)
        part += (waves @ terms).reshape(part.shape)

    # From integrals to sums over nodes: a band-limited f has max f² ≤ (top/π) ∫f² on each axis.
    sharp = band.top / np.pi
    nodes = [min(n * sharp, max(1 / grid.step, sharp)) for n in grid.shape[:2]]
    tail = [min(n, max(1, band.reach / 8 / grid.step)) for n in grid.shape[:2]]
    along_x = _energy(rim_x) * period[1]
    along_y = 2 * rim_y * period[0] / period.prod() ** 2
    return math.sqrt(
        2 * lost / period.prod() * nodes[0] * nodes[1]
        + along_x * tail[0] * nodes[1]
        + along_y * tail[1] * nodes[0]
        + (5 * float(np.finfo(kind).eps)) ** 2 * _energy(partial) * 2 / period.prod() ** 2 * len(x)
    )


def _energy(values: np.ndarray) -> float:
    return float(np.vdot(values, values).real)


def _beyond(top: float, width: float, spacing: float, k: np.ndarray, values: np.ndarray) -> float:
    """The energy past `top`, from that of the outermost ring and the Gaussian's further fall."""
    ring = max(0.05 * top, spacing)
    outer = k > top - ring
    at_top = values[outer] * np.exp((k[outer, None] ** 2 - top**2) * width**2 / 4)
    return _energy(at_top) / (ring * top * width**2)

"""Summing one band's Fourier series onto a grid, in periodic boxes round groups of sources."""

import math
from collections.abc import Callable

import numpy as np

from rototrans.model.grid import Grid
from rototrans.runtime.errors import LimitError
from rototrans.spectral.bands import Band, Blobs
from rototrans.spectral.harmonics import orders

MAX_UNKNOWNS = 2e10  # frequencies × harmonics in one band of one patch: minutes of work
_BLOCK = 2**18  # unknowns solved at once, so that they stay in cache

Response = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps frequencies k and a source[m, frequency], which it may overwrite, to the field's.

It may return several fields as [field, m, frequency]; they then lie end to end along theta.
"""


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
    box, layers = _PeriodicBox(grid, band, blobs, field.dtype), field.shape[2]
    # The field is real, so the half plane kx ≥ 0 is enough, and so are real waves: along y,
    # exp(iu) = (1 + i)/2 (cas(u) - i cas(-u)) with cas = cos + sin.
    partial = np.empty((2, len(box.kx), len(box.to_y) - 1, layers), field.dtype)
    rim_x, rim_y, lost = np.zeros((len(box.ky), layers)), 0.0, 0.0
    widest = max(2 * band.highest + 1, layers, len(blobs.centres) // 4)
    stride = max(1, _BLOCK // (len(box.ky) * widest))
    for start in range(0, len(box.kx), stride):
        block = slice(start, start + stride)
        spectrum, missing = box.spectrum(block, response, layers)
        folded = np.empty((2, *spectrum.shape), field.dtype)
        np.add(spectrum.real, spectrum.imag[:, ::-1], out=folded[0])
        np.subtract(spectrum.imag, spectrum.real[:, ::-1], out=folded[1])
        np.matmul(box.to_y[:-1], folded, out=partial[:, block])
        rim_x += np.tensordot(box.to_x[-1, :, block], folded)
        rim_y += _energy(box.to_y[-1] @ folded)
        lost += missing

    target, waves = field[box.window], box.to_x[:-1].reshape(-1, 2 * len(box.kx))
    stride = max(1, _BLOCK // (2 * len(box.to_x) * layers))
    for start in range(0, partial.shape[2], stride):
        part = target[:, start : start + stride]
        terms = partial[:, :, start : start + stride].reshape(2 * len(box.kx), -1)
        part += (waves @ terms).reshape(part.shape)
    return box.error(lost, _energy(rim_x), rim_y, _energy(partial))


class _PeriodicBox:
    """The box that holds the band's field round some sources, and its frequencies with kx ≥ 0.

    Attributes:
        window: The grid's rows and columns that lie in the box.
        to_x, to_y: The waves at the window's nodes, and lastly on the box's rim.
    """

    def __init__(self, grid: Grid, band: Band, blobs: Blobs, real: np.dtype) -> None:
        self.grid, self.band, self.width = grid, band, blobs.width
        self.kind = kind = np.result_type(real, 1j)
        lowest, extent = blobs.centres.min(axis=0), np.ptp(blobs.centres, axis=0)
        middle, self.period = lowest + extent / 2, extent + 2 * band.reach
        spacing = 2 * np.pi / self.period
        count_x, count_y = np.ceil(band.top / spacing)
        if (unknowns := 2 * count_x * count_y * (2 * band.highest + 1)) > MAX_UNKNOWNS:
            raise LimitError(
                f"the spectral solver would need {unknowns:.2g} unknowns, over the limit of "
                f"{MAX_UNKNOWNS:.0e}; use a wider source, a larger sigma or a larger tol"
            )
        kx, ky = spacing[0] * np.arange(count_x), spacing[1] * np.arange(1 - count_y, count_y)
        self.kx, self.ky, self._frequencies = kx, ky, (kx[:, None] + 1j * ky).astype(kind)
        gains = band.gain(np.hypot(kx[:, None], ky[len(ky) // 2 :])).astype(real)
        self._gains = np.hstack([gains[:, :0:-1], gains]) * (np.abs(self._frequencies) < band.top)

        *axes, theta = grid.axes
        spans = list(zip(axes, middle, self.period / 2, strict=True))
        self.window = tuple(slice(*np.searchsorted(a - c, [-h, h])) for a, c, h in spans)
        x, y = (np.append(a[w] - c, h) for (a, c, h), w in zip(spans, self.window, strict=True))
        waves = np.exp(-1j * np.outer(x, kx)) * np.where(kx > 0, 2, 1) / self.period.prod()
        self.to_x = np.stack([waves.real, waves.imag], axis=1).astype(real)
        self.to_y = (2**0.5 * np.sin(np.outer(y, ky) + np.pi / 4)).astype(real)
        m = orders(band.highest)[: len(theta)]  # the grid cannot tell m from m + its angles
        self._to_theta = (np.exp(1j * np.outer(m, theta)) * (1 + 1j) / 2).astype(kind)

        self._from_x, self._from_y = (
            np.exp(-1j * np.outer(k, offsets)).astype(kind)
            for k, offsets in zip((kx, ky), (blobs.centres - middle).T, strict=True)
        )
        given = blobs.harmonics.shape[1] // 2
        used = min(given, band.highest)
        self._harmonics = blobs.harmonics[:, given - used : given + used + 1].T.astype(kind)
        self._used = slice(band.highest - used, band.highest + used + 1)

    def spectrum(self, block: slice, response: Response, layers: int) -> tuple[np.ndarray, float]:
        """The field's spectrum [kx, ky, layer] in a block of kx, and the energy that it lacks."""
        band, gains, angles = self.band, self._gains[block], self.grid.angles
        i, j = np.nonzero(gains)
        k = self._frequencies[block][i, j]
        values = np.zeros((2 * band.highest + 1, len(k)), self.kind)
        phases = self._from_x[block][i] * self._from_y[j] * gains[i, j, None]
        np.dot(self._harmonics, phases.T, out=values[self._used])
        values = response(k, values).reshape(layers // angles, len(values), len(k))
        lost = angles * _energy(values[:, [0, 1, -2, -1]]) * (1 + band.highest / 40)
        for start in range(angles, values.shape[1], angles):
            aliases = values[:, start : start + angles]
            values[:, : aliases.shape[1]] += aliases
        at_angles = (values[:, :angles].mT @ self._to_theta).swapaxes(0, 1).reshape(len(k), layers)
        if band.truncated:
            spacing = 2 * np.pi / self.period.min()
            lost += 2 * _beyond(band.top, self.width, spacing, np.abs(k), at_angles)
        spectrum = np.zeros((*gains.shape, layers), self.kind)
        spectrum[i, j] = at_angles
        return spectrum, lost

    def error(self, lost: float, rim_x: float, rim_y: float, summed: float) -> float:
        """The l2 error on the grid, from the energies left out, on the two rims, and in all."""
        grid, period, area = self.grid, self.period, self.period.prod()
        # From integrals to sums over nodes: a band-limited f has max f² ≤ (top/π) ∫f² on each axis.
        sharp = self.band.top / np.pi
        nodes = [min(n * sharp, max(1 / grid.step, sharp)) for n in grid.shape[:2]]
        tail = [min(n, max(1, self.band.reach / 8 / grid.step)) for n in grid.shape[:2]]
        return math.sqrt(
            2 * lost / area * nodes[0] * nodes[1]
            + rim_x * period[1] * tail[0] * nodes[1]
            + 2 * rim_y * period[0] / area**2 * tail[1] * nodes[0]
            + (5 * float(np.finfo(self.kind).eps)) ** 2 * summed * 2 / area**2 * len(self.to_x)
        )


def _energy(values: np.ndarray) -> float:
    return float(np.vdot(values, values).real)


def _beyond(top: float, width: float, spacing: float, k: np.ndarray, values: np.ndarray) -> float:
    """The energy past `top`, from that of the outermost ring and the Gaussian's further fall."""
    ring = max(0.05 * top, spacing)
    outer = k > top - ring
    at_top = values[outer] * np.exp((k[outer, None] ** 2 - top**2) * width**2 / 4)
    return _energy(at_top) / (ring * top * width**2)

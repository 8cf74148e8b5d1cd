"""Oriented spots from an image: one for each dash or Gabor patch, or a row along each line."""

from typing import Any

import numpy as np
from scipy import ndimage

from rototrans.completion.spot_finding import feature_scale, peak_level
from rototrans.completion.spots import Spots

INK = 0.3  # of the marks' height: what is above it belongs to a mark
_TOUCHING = 4  # the most marks that are told apart in one blot
_LONGEST = 12  # times its own width; a longer mark is a line


def oriented_marks(relief: np.ndarray, striped: bool) -> tuple[Spots, float, float]:
    """The marks of relief[x, y], their share of its ink, and how oriented they are, from 0 to 1.

    A `striped` mark is both lighter and darker than the ground, and lies along its stripes.
    """
    smooth, slope = _smoothed(relief, 0.7)
    if striped:  # the envelope of a wave, from its value and its slope
        waves = np.sum(np.abs(slope * smooth) ** 2) / np.sum(smooth**4) * 3
        smooth = ndimage.gaussian_filter(np.sqrt(smooth**2 + np.abs(slope) ** 2 / waves), 1)
    excess = smooth - INK * peak_level(smooth)[1]
    blots = ndimage.value_indices(ndimage.label(excess > 0)[0], ignore_value=0).values()
    areas = np.array([len(x) for x, _ in blots])
    if len(areas) < 3:
        return Spots(np.empty((0, 2)), np.empty(0)), 0.0, 0.0
    usual = np.median(areas[areas > 0.05 * np.quantile(areas, 0.9)])
    rows, held = [], 0
    for (x, y), area in zip(blots, areas, strict=True):
        if 0.2 * usual < area < (_TOUCHING + 0.5) * usual:
            z, count = x + 1j * y, max(int(area / usual + 0.45), 1)
            for weight in _share(z, excess[x, y], count):
                centre, spread, axis = _moments(z, weight)
                long = spread + abs(axis) > _LONGEST**2 * (spread - abs(axis) + 1 / 6)
                bent = area / count < 0.6 * 2 * np.pi * np.sqrt(max(spread**2 - abs(axis) ** 2, 0))
                held += 0 if long or bent else area / count
                if striped:
                    spread, axis = weight @ np.abs(slope[x, y]) ** 2, -weight @ slope[x, y] ** 2
                rows.append((centre, axis / (spread + 1e-300)))
    z, axes = np.array(rows, complex).reshape(-1, 2).T
    spots = Spots(np.column_stack([z.real, z.imag]), np.ones(len(z)), np.angle(axes) / 2)
    return spots, held / areas.sum(), float(np.median(np.abs(axes))) if len(z) else 0.0


def line_samples(relief: np.ndarray) -> Spots:
    """A spot for each pixel along the middles of the lines of relief[x, y]."""
    from skimage.morphology import skeletonize

    blur = feature_scale(relief)
    smooth, slope = _smoothed(relief, 0.5 * blur)
    # Above half of the height nearby, lines that run close together stay apart.
    crest = smooth > 0.55 * ndimage.maximum_filter(smooth, 2 * round(1.5 * blur) + 1)
    x, y = np.nonzero(skeletonize(crest & (smooth > INK * peak_level(smooth)[1])))
    across = np.exp(0.5j * np.angle(ndimage.gaussian_filter(slope**2, blur)[x, y]))
    # The skeleton lies on whole pixels; the centroid across the line does not.
    offsets = np.linspace(-1.5, 1.5, 7) * blur
    probes = (x + 1j * y)[:, None] + across[:, None] * offsets
    mass = ndimage.map_coordinates(np.maximum(smooth, 0), [probes.real, probes.imag], order=1)
    z = x + 1j * y + across * (mass @ offsets) / mass.sum(axis=1)
    return Spots(np.column_stack([z.real, z.imag]), np.ones(len(z)), np.angle(1j * across))


def _smoothed(relief: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
    """The blurred image, and its gradient as x + iy."""
    value, dx, dy = (ndimage.gaussian_filter(relief, blur, o) for o in (0, (1, 0), (0, 1)))
    return value, dx + 1j * dy


def _moments(z: np.ndarray, weight: np.ndarray) -> tuple[complex, float, complex]:
    """The mean of z, and those of |z - mean|² and of (z - mean)²."""
    weight = weight / weight.sum()
    offsets = z - weight @ z
    return weight @ z, weight @ np.abs(offsets) ** 2, weight @ offsets**2


def _share(z: np.ndarray, weight: np.ndarray, count: int) -> np.ndarray:
    """Divide the weight of a blot's pixels among `count` marks, as a mixture of Gaussians.

    The marks may lie end to end or cross, so both are tried.
    """
    if count == 1:
        return weight[None]
    centre, _, axis = _moments(z, weight)
    seen = (z - centre) * np.exp(-0.5j * np.angle(axis))
    best: tuple[Any, np.ndarray] = -np.inf, weight[None]
    for order in (seen.real, np.angle(seen**2) % (2 * np.pi), seen.imag):
        shares = np.argsort(np.argsort(order)) * count // len(z) == np.arange(count)[:, None]
        for _ in range(15):
            densities = np.array([_gaussian(z, *_moments(z, weight * one)) for one in shares])
            shares = densities / densities.sum(axis=0)
        if (fit := weight @ np.log(densities.sum(axis=0))) > best[0]:
            best = fit, weight * shares
    return best[1]


def _gaussian(z: np.ndarray, centre: complex, spread: float, axis: complex) -> np.ndarray:
    spread, offsets = spread + 1 / 6, z - centre  # a pixel has a spread of its own
    size = spread**2 - abs(axis) ** 2
    distance = (spread * np.abs(offsets) ** 2 - (axis.conjugate() * offsets**2).real) / size
    return np.exp(-distance) / np.sqrt(size) + 1e-100

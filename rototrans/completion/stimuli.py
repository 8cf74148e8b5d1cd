"""Displays with a known answer: spots or oriented elements along a curve, among noise."""

from collections import defaultdict
from itertools import product
from math import floor

import numpy as np
from numpy.typing import ArrayLike

from rototrans.model.group import compose
from rototrans.runtime.errors import InputError, require_count, require_positive

Random = np.random.Generator | int | None

_CROWDED = 3  # spots to a unit of area: random ones that keep 1/2 apart jam before this


def shape_in_noise(
    on_curve: int = 20,
    noise: int = 40,
    *,
    roughness: float = 0.15,
    unevenness: float = 0.0,
    rng: Random = None,
) -> np.ndarray:
    """Rows of (x, y): first the curve's spots, in order and 1 apart along it, then the noise.

    The curve is r = 1 + Σ a_k cos(k φ + φ_k) for k = 2, 3, 4, with a_k up to 2 `roughness` / k.
    Each of its spots slides along it by up to `unevenness`. Noise is uniform in a square of side
    `on_curve` / 2, and at least 1/2 from every other spot.
    """
    rng = np.random.default_rng(rng)
    on_curve, noise = require_count("on_curve", on_curve), require_count("noise", noise, 0)
    phi, k = np.linspace(0, 2 * np.pi, max(2000, 10 * on_curve) + 1), np.arange(2, 5)[:, None]
    waves = (
        rng.uniform(0, 2 * roughness, k.shape) / k * np.cos(k * phi + rng.uniform(0, 7, k.shape))
    )
    curve = (1 + waves.sum(axis=0)) * np.exp(1j * phi)
    arc = np.r_[0, np.abs(np.diff(curve)).cumsum()]
    spacing = arc[-1] / on_curve
    places = np.arange(on_curve) + rng.uniform(-unevenness, unevenness, on_curve)
    spots = np.interp(places * spacing % arc[-1], arc, curve) / spacing
    side = on_curve / 2
    if noise > _CROWDED * side**2:
        raise InputError(f"{noise} spots of noise do not fit; lower noise, or raise on_curve")
    points = _kept_apart(spots.tolist(), noise, side, rng)
    return np.column_stack([np.real(points), np.imag(points)])


def _kept_apart(
    points: list[complex], more: int, side: float, rng: np.random.Generator
) -> list[complex]:
    """`points` and `more` random ones in a centred square, each 1/2 or more from the others."""
    near = defaultdict(list)  # for each unit cell, the points within 1/2 of it

    def enter(z: complex) -> None:
        for cell in product(*({floor(c - 0.5), floor(c + 0.5)} for c in (z.real, z.imag))):
            near[cell].append(z)

    for point in points:
        enter(point)
    added: list[complex] = []
    for _ in range(200 * more):
        trial = complex(*rng.uniform(-side / 2, side / 2, 2))
        if all(abs(z - trial) >= 0.5 for z in near[floor(trial.real), floor(trial.imag)]):
            enter(trial)
            added.append(trial)
            if len(added) == more:
                break
    if len(added) < more:
        raise InputError(f"only {len(added)} spots of noise found room; lower noise")
    return points + added


def outline_in_noise(
    outline: ArrayLike, on_curve: int = 50, noise: int = 100, *, rng: Random = None
) -> np.ndarray:
    """Rows of (x, y, theta): tangents at equal steps round a closed outline, then random ones.

    `outline` is rows of (x, y). The noise is uniform in its box, grown by a tenth on each side.
    """
    rng, z = np.random.default_rng(rng), np.asarray(outline, float) @ [1, 1j]
    z = np.append(z, z[0])
    arc = np.r_[0, np.abs(np.diff(z)).cumsum()]
    places = (np.arange(on_curve)[:, None] + rng.random() + [-0.15, 0, 0.15]) * arc[-1] / on_curve
    behind, here, ahead = np.interp(places.T % arc[-1], arc, z)
    low, high = np.array([(z.real.min(), z.imag.min(), 0), (z.real.max(), z.imag.max(), np.pi)])
    margin = (high - low) * (0.1, 0.1, 0)
    tangents = np.column_stack([here.real, here.imag, np.angle(ahead - behind)])
    return np.vstack([tangents, rng.uniform(low - margin, high + margin, (noise, 3))])


def clustered_dots(
    clusters: int = 10, each: float = 10, spread: float = 0.04, *, rng: Random = None
) -> np.ndarray:
    """Rows of (x, y) with no contour: Gaussian clusters of about `each` dots in the unit square."""
    rng = np.random.default_rng(rng)
    centres = np.repeat(rng.random((clusters, 2)), 1 + rng.poisson(each - 1, clusters), axis=0)
    return rng.normal(centres, spread)


def gabor_path(
    turn: float = np.pi / 10,
    on_path: int = 12,
    total: int = 256,
    *,
    spacing: float = 32.0,
    aligned: bool = True,
    rng: Random = None,
) -> np.ndarray:
    """Rows of (x, y, theta) after Field, Hayes and Hess (1993): a path in order, then the rest.

    The path's elements lie along the middles of segments that turn by `turn` rad to either side,
    give or take 5°, and are `spacing` long, give or take a quarter. The display is a square of
    about `total` cells of that size, from (0, 0). Each cell that holds no element of the path gets
    one at random, clear of the others. With `aligned` off, the path's orientations are random too.
    """
    rng = np.random.default_rng(rng)
    require_positive("spacing", spacing)
    side = int(np.ceil(require_count("total", total, require_count("on_path", on_path, 2)) ** 0.5))
    for _ in range(1000):
        turns = rng.choice([-turn, turn], on_path) + np.radians(rng.uniform(-5, 5, on_path))
        theta = rng.uniform(0, 2 * np.pi) + turns.cumsum()
        steps = rng.uniform(0.75, 1.25, on_path) * np.exp(1j * theta)
        z: np.ndarray = steps.cumsum() - steps / 2
        room = side - 1 - np.array([np.ptp(z.real), np.ptp(z.imag)])
        apart = np.abs(z[:, None] - z)[np.triu_indices(on_path, 2)]
        if room.min() > 0 and apart.min(initial=1) > 0.75:
            break
    else:
        raise InputError(f"no path of {on_path} elements fits among {total}; raise total")
    z = z + complex(*(0.5 + room * rng.random(2))) - complex(z.real.min(), z.imag.min())
    cells = (np.arange(side)[:, None] + 1j * np.arange(side)).ravel()
    empty = np.setdiff1d(cells, np.floor(z.real) + 1j * np.floor(z.imag))
    for cell in rng.permutation(empty)[: total - on_path]:
        trials = cell + rng.random((20, 2)) @ [1, 1j]
        clearance = np.abs(trials[:, None] - z[np.abs(z - cell) < 3]).min(axis=1, initial=1)
        z = np.append(z, trials[np.minimum(clearance, 0.6).argmax()])
    random = rng.uniform(0, np.pi, len(z))
    theta = np.r_[theta % np.pi, random[on_path:]] if aligned else random
    return np.column_stack([spacing * z.real, spacing * z.imag, theta])


def gabor_image(
    elements: np.ndarray, shape: tuple[int, int], period: float = 8.0, width: float = 4.0
) -> np.ndarray:
    """A Gabor patch at each row of (x, y, theta), its stripes along theta, from 0 to 1 on 0.5.

    `period` is the stripes' and `width` the envelope's standard deviation, in px. y points up.
    """
    image, reach = np.full(shape, 0.5), 4 * width
    x, y = np.arange(shape[1]), np.arange(shape[0])[::-1]
    for x0, y0, theta in elements:
        rows, columns = np.abs(y - y0) < reach, np.abs(x - x0) < reach
        z = (x[columns] - x0 + 1j * (y[rows, None] - y0)) * np.exp(-1j * theta)
        patch = np.exp(-(np.abs(z) ** 2) / (2 * width**2)) * np.cos(2 * np.pi * z.imag / period)
        image[np.ix_(rows, columns)] += patch / 2
    return image.clip(0, 1)


def spot_image(xy: np.ndarray, shape: tuple[int, int], width: float = 2.0) -> np.ndarray:
    """Gaussian spots of standard deviation `width` px; y points up from the last row."""
    rows = np.exp(-((np.arange(shape[0])[::-1, None] - xy[:, 1]) ** 2) / (2 * width**2))
    return rows @ np.exp(-((np.arange(shape[1]) - xy[:, :1]) ** 2) / (2 * width**2))


def moved(rows: np.ndarray, motion: ArrayLike) -> np.ndarray:
    """Rows of (x, y) or (x, y, theta), turned and then shifted by the motion (x, y, theta)."""
    return compose(motion, np.pad(rows, ((0, 0), (0, 3 - rows.shape[1]))))[:, : rows.shape[1]]

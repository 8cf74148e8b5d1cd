"""Displays with a known answer: spots on a random closed curve, among noise."""

import numpy as np
from numpy.typing import ArrayLike

from rototrans.model.group import compose


def shape_in_noise(
    on_curve: int = 20,
    noise: int = 40,
    *,
    roughness: float = 0.15,
    unevenness: float = 0.0,
    rng: np.random.Generator | int | None = None,
) -> np.ndarray:
    """Rows of (x, y): first the curve's spots, in order and 1 apart along it, then the noise.

    The curve is r = 1 + Σ a_k cos(k φ + φ_k) for k = 2, 3, 4, with a_k up to 2 `roughness` / k.
    Each of its spots slides along it by up to `unevenness`. Noise is uniform in a square of side
    `on_curve` / 2, and at least 1/2 from every other spot.
    """
    rng = np.random.default_rng(rng)
    phi, k = np.linspace(0, 2 * np.pi, 2001), np.arange(2, 5)[:, None]
    waves = (
        rng.uniform(0, 2 * roughness, k.shape) / k * np.cos(k * phi + rng.uniform(0, 7, k.shape))
    )
    curve = (1 + waves.sum(axis=0)) * np.exp(1j * phi)
    arc = np.r_[0, np.abs(np.diff(curve)).cumsum()]
    spacing = arc[-1] / on_curve
    places = np.arange(on_curve) + rng.uniform(-unevenness, unevenness, on_curve)
    spots = np.interp(places * spacing % arc[-1], arc, curve) / spacing
    for _ in range(200 * noise):
        trial = complex(*rng.uniform(-on_curve / 4, on_curve / 4, 2))
        if np.abs(spots - trial).min() >= 0.5:
            spots = np.append(spots, trial)
        if len(spots) == on_curve + noise:
            break
    return np.column_stack([spots.real, spots.imag])


def spot_image(xy: np.ndarray, shape: tuple[int, int], width: float = 2.0) -> np.ndarray:
    """Gaussian spots of standard deviation `width` px; y points up from the last row."""
    rows = np.exp(-((np.arange(shape[0])[::-1, None] - xy[:, 1]) ** 2) / (2 * width**2))
    return rows @ np.exp(-((np.arange(shape[1]) - xy[:, :1]) ** 2) / (2 * width**2))


def moved(rows: np.ndarray, motion: ArrayLike) -> np.ndarray:
    """Rows of (x, y) or (x, y, theta), turned and then shifted by the motion (x, y, theta)."""
    return compose(motion, np.pad(rows, ((0, 0), (0, 3 - rows.shape[1]))))[:, : rows.shape[1]]

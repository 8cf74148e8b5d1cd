"""Telling apart equal Gaussian spots that overlap, by least squares."""

import numpy as np
import scipy
from scipy import ndimage

_LARGEST = 80  # peaks in one blend; past that, they are taken as they are
_MISFIT = 0.08  # of a spot's height


def separate(
    smooth: np.ndarray, floor: float, xy: np.ndarray, height: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The peaks of `smooth`, with those of each blend above `floor` replaced by its spots.

    A peak is a place, a height and the two variances that its curvature gives. Only if most are
    alike is the shape of a spot known; otherwise they come back unchanged.
    """
    variance, tolerated = np.median(variances[:, 0]), _MISFIT * np.median(height)
    if np.mean(np.abs(variances / variance - 1).max(axis=1) < 0.15) < 1 / 3:
        return xy, height, variances
    labels, _ = ndimage.label(smooth > floor)
    boxes, stride = ndimage.find_objects(labels), max(int(0.85 * variance**0.5), 1)
    blend = ndimage.map_coordinates(labels, xy.T, order=0, mode="nearest")
    peaks = np.column_stack([xy, height, variances])
    found, untouched = [], np.ones(len(xy), bool)
    for label in np.unique(blend[(variances[:, 1] > 1.1 * variances[:, 0]) & (blend > 0)]):
        box, inside = boxes[label - 1], blend == label
        if inside.sum() > _LARGEST:
            continue
        pixels = stride * np.argwhere(labels[box][::stride, ::stride] == label)
        pixels += [side.start for side in box]
        if len(pixels) * stride**2 > 80 * variance * (inside.sum() + 1):  # it is no heap of spots
            continue
        spots = _fit(pixels, smooth[*pixels.T], floor, peaks[inside, :3], variance, tolerated)
        if spots is not None:
            untouched &= ~inside
            found.append(np.column_stack([spots, np.full((len(spots), 2), variance)]))
    peaks = np.vstack([peaks[untouched], *found])
    return peaks[:, :2], peaks[:, 2], peaks[:, 3:]


def _fit(
    pixels: np.ndarray,
    values: np.ndarray,
    floor: float,
    spots: np.ndarray,
    variance: float,
    tolerated: float,
) -> np.ndarray | None:
    """Add to rows of (x, y, height) until their Gaussians match `values`; None if they never do."""
    weight = np.sqrt(1 - floor / values)  # it fades out, so that no single pixel matters

    def terms(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The misfit, and its derivatives by the spots' rows and by their common variance."""
        rows, spread = flat[:-1].reshape(-1, 3), flat[-1]
        offsets = pixels[:, None] - rows[:, :2]
        exponents = (offsets**2).sum(axis=2) / (2 * spread)
        bumps = weight[:, None] * np.exp(-exponents)
        by_rows = np.dstack([offsets * (bumps * rows[:, 2] / spread)[..., None], bumps])
        by_spread = (bumps * exponents) @ rows[:, 2] / spread
        slopes = np.column_stack([by_rows.reshape(len(pixels), -1), by_spread])
        return bumps @ rows[:, 2] - weight * values, slopes

    def fitted(spots: np.ndarray, slack: float) -> scipy.optimize.OptimizeResult:
        """The best fit whose variance is within `slack` of the usual one."""
        start, room = np.append(spots, variance), np.append(spots + np.inf, slack * variance)
        return scipy.optimize.least_squares(
            lambda flat: terms(flat)[0],
            start,
            lambda flat: terms(flat)[1],
            (start - room, start + room),
            x_scale="jac",
            max_nfev=20,
        )

    for _ in range(len(spots) // 3 + 4):
        fit = fitted(spots, 1e-3)  # with more slack, one wide spot would pass for two
        spots = fit.x[:-1].reshape(-1, 3)
        if np.abs(fit.fun).max() < tolerated:
            spots = fitted(spots, 0.2).x[:-1].reshape(-1, 3)
            return spots if spots[:, 2].min() > floor else None
        spots = np.vstack([spots, [*pixels[fit.fun.argmin()], -fit.fun.min()]])
    return None

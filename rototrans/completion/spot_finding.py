"""Finding the round spots of an image, in ways that do not depend on its pixel lattice."""

import math

import numpy as np
from scipy import fft, ndimage

from rototrans.completion.blends import separate
from rototrans.completion.spots import Spots, thin
from rototrans.model.points import MAX_POINTS

_SHARPEST = 1.25  # px; under less blur, the pixel lattice shows in the places of small spots


def peak_level(smooth: np.ndarray) -> tuple[np.ndarray, float]:
    """The pixels at which an image peaks, and a height that a glaring blob or two do not set."""
    peaks = np.argwhere((smooth == ndimage.maximum_filter(smooth, 3)) & (smooth > 0))
    heights = np.sort(smooth[*peaks.T])[::-1]
    return peaks, max(heights[:3][-1], 1e-3 * heights[0]) if len(peaks) else 0.0


def round_spots(relief: np.ndarray) -> tuple[Spots, float, float]:
    """The spots of relief[x, y], their width as the w of exp(-r²/w²), and their share of it."""
    blur = feature_scale(relief)
    smooth = ndimage.gaussian_filter(relief, blur, mode="constant", truncate=5)
    peaks, level = peak_level(smooth)
    floor = 0.12 * level  # faint grain must not count as spots
    peaks = peaks[smooth[*peaks.T] > floor]
    if not 0 < len(peaks) <= MAX_POINTS:
        return Spots(np.empty((0, 2)), np.empty(0)), 0.0, 0.0
    xy, height, variances = _summits(relief, blur, peaks.astype(float))
    good = np.unique(thin(xy, blur))
    xy, height, variances = separate(smooth, floor, xy[good], height[good], variances[good])
    # Peaks on a ridge or a plateau are no spots.
    good = (variances[:, 1] < np.minimum(4 * variances[:, 0], 50 * blur**2)) & (height > floor)
    xy, height, variances = xy[good], height[good], variances[good]
    share = np.pi * np.sqrt(variances.prod(axis=1)) @ height**2 / np.sum(np.maximum(smooth, 0) ** 2)
    own = variances[:, 0] @ height / (height.sum() or 1) - blur**2
    return Spots(xy, 2 * np.pi * variances[:, 0] * height), math.sqrt(2 * max(own, 0)), share


def feature_scale(relief: np.ndarray) -> float:
    """A blur ν that suits the image's features: 0.86 s for Gaussian spots of deviation s.

    It is the fixed point of ν² = 0.85 Σ k² E / Σ k⁴ E, with E the blurred power spectrum.
    """
    kx, ky = 2 * np.pi * fft.fftfreq(relief.shape[0]), 2 * np.pi * fft.rfftfreq(relief.shape[1])
    power = np.abs(fft.rfft2(relief)) ** 2 * np.where(ky > 0, 2, 1)
    variance, most = _SHARPEST**2, max(min(relief.shape) / 30, _SHARPEST) ** 2
    for _ in range(12):
        x, y = (np.exp(-variance * k**2) * k ** np.array([[0], [2], [4]]) for k in (kx, ky))
        moments = x @ power @ y.T
        ratio = (moments[1, 0] + moments[0, 1]) / (
            moments[2, 0] + 2 * moments[1, 1] + moments[0, 2]
        )
        variance = min(max(0.85 * ratio, _SHARPEST**2), most)
    return math.sqrt(variance)


def _summits(
    relief: np.ndarray, blur: float, xy: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Newton's method for the maxima of the blurred image, as a function of real positions.

    Returns their places and heights, and the two variances of the Gaussian with that curvature.
    """
    radius = math.ceil(6 * blur) + 1
    offsets = np.arange(-radius, radius + 1)
    corner = xy.astype(int)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(relief, radius), (len(offsets),) * 2)
    patches = windows[*corner.T]
    for _ in range(7):
        u = ((corner - xy).T[..., None] + offsets) / blur
        derivatives = np.stack([u**0, u / blur, (u * u - 1) / blur**2], axis=2)
        along_x, along_y = derivatives * np.exp(-u * u / 2)[:, :, None]
        d = along_x @ patches @ along_y.mT / (2 * np.pi * blur**2)
        hessian = d[:, [[2, 1], [1, 0]], [[0, 1], [1, 2]]]
        curvature, axes = np.linalg.eigh(hessian / d[:, :1, :1])
        variances = 1 / np.maximum(-curvature, 1e-4 / blur**2)
        slope = d[:, [1, 0], [0, 1]] / d[:, :1, 0]
        move = np.einsum("nij,nj,nkj,nk->ni", axes, variances, axes, slope)
        xy = np.clip(xy + move, corner - 1, corner + 1)
    return xy, d[:, 0, 0], variances

"""Finding the spots of an image, in ways that do not depend on its pixel lattice."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from rototrans.completion.blends import separate
from rototrans.completion.spots import Spots, thin
from rototrans.model.points import MAX_POINTS
from rototrans.runtime.errors import InputError, LimitError

MAX_PIXELS = 25_000_000
_SHARPEST = 1.25  # px; under less blur, the pixel lattice shows in the places of small spots


@dataclass(frozen=True)
class SpotImage:
    """An image b[x, y], its spots, and their width as the w of exp(-r²/w²).

    If it is not made of `round` spots, `spots` are samples along its ridges.
    """

    b: np.ndarray
    spots: Spots
    width: float
    round: bool


def read_spots(image: np.ndarray) -> SpotImage:
    """Check an image[row, column], whose last row is y = 0, and find its spots."""
    if image.size > MAX_PIXELS:
        raise LimitError(f"the image has {image.size:,} pixels, over the limit of {MAX_PIXELS:,}")
    if not np.isfinite(image).all() or image.min() < 0:
        raise InputError(
            f"an array of shape {image.shape} is read as a spot image, whose values must be finite "
            "and 0 or more; spots go in rows of (x, y) or (x, y, theta)"
        )
    if image.max() == image.min():
        raise InputError(f"the image is {image.max():g} everywhere, so it has no spots")
    b = np.ascontiguousarray(image[::-1].T, dtype=float)
    relief = (b - np.median(b)) / b.max()
    blur = _scale(relief)
    smooth = ndimage.gaussian_filter(relief, blur, mode="constant", truncate=5)
    peaks = np.argwhere((smooth == ndimage.maximum_filter(smooth, 3)) & (smooth > 0))
    heights = np.sort(smooth[*peaks.T])[::-1]
    if not len(peaks):
        raise InputError("the image has nothing brighter than its background; invert it")
    # One glaring blob must not hide the rest, nor faint grain count as spots.
    floor = max(0.12 * heights[min(2, len(heights) - 1)], 1e-4 * heights[0])
    peaks = peaks[smooth[*peaks.T] > floor]
    if 3 <= len(peaks) <= MAX_POINTS:
        xy, height, variances = _summits(relief, blur, peaks.astype(float))
        good = np.unique(thin(xy, blur))
        xy, height, variances = separate(smooth, floor, xy[good], height[good], variances[good])
        # Peaks on a ridge or a plateau are no spots.
        compact = variances[:, 1] < np.minimum(4 * variances[:, 0], 50 * blur**2)
        good = np.flatnonzero(compact & (height > floor))
        xy, height, variances = xy[good], height[good], variances[good]
        area = np.pi * np.sqrt(variances.prod(axis=1))
        if len(good) >= 3 and height**2 @ area > 0.7 * np.sum(np.maximum(smooth, 0) ** 2):
            own = np.average(variances[:, 0], weights=height) - blur**2
            mass = 2 * np.pi * variances[:, 0] * height * b.max()
            return SpotImage(b, Spots(xy, mass), math.sqrt(2 * max(own, 0)), round=True)
    return SpotImage(b, _ridges(smooth, blur, floor), 2**0.5 * blur, round=False)


def _scale(relief: np.ndarray) -> float:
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


def _ridges(smooth: np.ndarray, blur: float, floor: float) -> Spots:
    """Crest pixels, brightest first, a few blurs apart."""
    crest = np.zeros(smooth.shape, int)
    for line in (np.eye(3), np.eye(3)[::-1], np.ones((1, 3)), np.ones((3, 1))):
        crest += smooth >= ndimage.maximum_filter(smooth, footprint=line)
    pixels = np.argwhere((crest >= 2) & (smooth > floor))
    pixels = pixels[np.argsort(-smooth[*pixels.T], kind="stable")]
    pixels = pixels[np.unique(thin(pixels, max(3 * blur, 4, max(smooth.shape) / 128)))]
    return Spots(pixels.astype(float), smooth[*pixels.T])

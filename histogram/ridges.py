"""The centres of bright lines in images [y, x], by the oriented filters that `lift` uses."""

from itertools import product

import numpy as np
from scipy import ndimage

from rototrans.histogram.filters import peaks_across
from rototrans.model.ridge_filters import FilterBank, strongest_lines

# `benchmarks/histogram_lines.py --tune` compares other values of these three.
WIDTHS = (3.0, 6.0)  # of the lines that the filters match, in units of the filter's width
ELONGATION = 1.5
NOISE = 5.0  # times the median response: what noise seldom reaches

_DENSE = (0.999, 0.5)  # where lines are everywhere: this share of this quantile is no noise
_SIDES = (3.0, 6.0, 9.0)  # distances, in filter widths, at which a line's sides are looked for
_LOPSIDED = 0.2  # the least fall to one side, as a share of the fall to the other
_TILE = 1024  # px


def line_strength(image: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """At each pixel, roughly the contrast of a line through it, and that line's orientation."""
    bank = FilterBank([width * times for times in WIDTHS], elongation=ELONGATION)
    strength, theta = np.empty((2, *image.shape), np.float32)
    for corner in product(*(range(0, side, _TILE) for side in image.shape)):
        tile = tuple(slice(at, at + _TILE) for at in corner)
        seen = tuple(slice(max(0, at - bank.reach), at + _TILE + bank.reach) for at in corner)
        kept = tuple(slice(start := min(at, bank.reach), start + _TILE) for at in corner)
        strength[tile], theta[tile] = (part[kept] for part in strongest_lines(image[seen], bank))
    return strength, theta


def noise_floor(strengths: np.ndarray) -> float:
    """The response below which a line is not told from the background."""
    median, top = np.quantile(strengths, [0.5, _DENSE[0]])
    return float(min(NOISE * median, _DENSE[1] * top))


def on_centre(
    image: np.ndarray,
    strength: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    theta: np.ndarray,
    width: float,
) -> np.ndarray:
    """Whether the response peaks across each pixel, and the image falls away to both its sides.

    The filters also answer on the bright side of a step, where it falls to one side only.
    """
    across = np.array([np.cos(theta), -np.sin(theta)])  # y, x
    smooth = ndimage.gaussian_filter(image, width)

    def fall(sign: int) -> np.ndarray:
        places = (np.array([y, x]) + sign * width * distance * across for distance in _SIDES)
        sides = [ndimage.map_coordinates(smooth, at, order=1, mode="nearest") for at in places]
        return smooth[y, x] - np.min(sides, 0)

    less, more = np.sort([fall(1), fall(-1)], 0)
    return peaks_across(strength, x, y, across[1], across[0], 1e-4) & (less > _LOPSIDED * more)

"""How wide and how faint an image's lines are, from the scale at which each stands out most."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from rototrans.lines.planes import Plane
from rototrans.runtime.jit import kernel

NO_LINES = 3.0  # px: the width that is assumed where nothing stands out
MAD = 1.4826  # a normal distribution's standard deviation, over the median of its size
_SIGNIFICANT = 3.5  # standard deviations of the curvature
_FAINTEST = 1e-4  # of the image's range; below it lies rounding
_WIDEST = 1 / 8  # of the image's shorter side
_PIXELS = 6.5  # px², which pixels and their differences add to the square of a width
_POINTS = 50_000  # on lines, at each scale
_BAR = math.sqrt(2 / (np.pi * math.e))  # the strength of a bar of contrast 1, at its best scale


class Survey(NamedTuple):
    """The lines' typical full width in px, and their contrast in the plane's units."""

    width: float
    contrast: float


def survey(plane: Plane) -> Survey:
    """The medians over the lines' length, weighted by how far they rise above the noise.

    A bar's curvature, times the square of the blur, is largest at a blur of half its width.
    """
    levels: list[tuple[int, np.ndarray, float]] = []
    step, blur = 1, 0.0
    largest = max(_WIDEST * min(plane.values.shape) / 2, 2)
    while (scale := 0.5 * 2 ** (len(levels) / 2)) <= 2 * largest:
        if blur >= 1.9 * step:
            hidden = None if plane.hidden is None else plane.hidden[::2, ::2]
            plane, step = Plane(plane.values[::2, ::2], hidden), 2 * step
        more = math.sqrt(scale**2 - blur**2) / step
        plane = plane._replace(values=ndimage.gaussian_filter(plane.values, more, truncate=3))
        levels.append((step, *_ridges(plane, (blur := scale) / step)))
    widths, strengths, weights = [], [], []
    for number, (step, strength, floor) in enumerate(levels[:-1]):
        at = np.flatnonzero(strength > floor)
        stride = len(at) // _POINTS + 1
        y, x = np.unravel_index(at[::stride], strength.shape)
        finer, here, coarser = (
            other[y * step // its_step, x * step // its_step]
            for its_step, other, _ in (levels[max(number + i, 0)] for i in (-1, 0, 1))
        )
        best = (here >= finer) & (here > coarser)
        shift = (coarser - finer)[best] / (2 * (2 * here - finer - coarser)[best])
        widths.append(2 ** ((number + shift) / 2))
        strengths.append(here[best])
        weights.append((here[best] - floor) ** 1.5 * stride * step**2 / widths[-1])
    width, strength, weight = map(np.concatenate, (widths, strengths, weights))
    if not weight.sum() > 0:
        return Survey(NO_LINES, 0.0)
    medians = np.quantile([width, strength], 0.5, 1, weights=weight, method="inverted_cdf")
    return Survey(math.sqrt(max(medians[0] ** 2 - _PIXELS, 1)), float(medians[1]) / _BAR)


def _ridges(plane: Plane, scale: float) -> tuple[np.ndarray, float]:
    """The strength of lines in a plane that is blurred by `scale`, and what noise could give."""
    values, strength = plane.values, np.zeros(plane.values.shape, np.float32)
    _line_strength(values, np.float32(scale), strength)
    if plane.hidden is not None:
        strength[plane.hidden] = 0
    y, x = plane.sample(4000)
    right, left = np.minimum(x + 1, values.shape[1] - 1), np.maximum(x - 1, 0)
    up, down = np.minimum(y + 1, len(values) - 1), np.maximum(y - 1, 0)
    curvatures = np.array([values[y, right] + values[y, left], values[up, x] + values[down, x]])
    # The lower quartile, since lines may cover much of the image. It is 0.32 deviations.
    # A scanning microscope's noise is stronger along one axis.
    quartile = np.quantile(abs(curvatures - 2 * values[y, x]), 0.25, axis=1).max() if len(y) else 0
    return strength, max(_SIGNIFICANT * float(quartile) / 0.32 * scale**2, _FAINTEST)


@kernel(fastmath=True)
def _line_strength(values: np.ndarray, scale: float, strength: np.ndarray) -> None:
    """The curvature across, less that along, which spots have, and twice a step's slope."""
    half, quarter = np.float32(0.5), np.float32(0.25)
    for y in range(1, len(values) - 1):
        down, row, up, out = values[y - 1], values[y], values[y + 1], strength[y, 1:]
        for x in range(len(row) - 2):
            twice = row[x + 1] + row[x + 1]
            xx, yy = twice - row[x] - row[x + 2], twice - down[x + 1] - up[x + 1]
            xy = quarter * (up[x + 2] - up[x] - down[x + 2] + down[x])
            mean, gap = half * (xx + yy), np.sqrt(quarter * (xx - yy) * (xx - yy) + xy * xy)
            dx, dy = row[x + 2] - row[x], up[x + 1] - down[x + 1]
            slope = np.sqrt(dx * dx + dy * dy)
            out[x] = scale * (scale * (mean + gap - abs(mean - gap)) - slope)

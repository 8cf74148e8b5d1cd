"""Cutting a field's Fourier integral into bands of frequencies.

Fine detail dies out near its source and only coarse detail travels far. So the spectrum is cut into
rings by a smooth partition of unity, and each ring is summed with the shortest period that holds
it. The cost then barely depends on how far the field reaches.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from rototrans.model.operator import Operator
from rototrans.spectral.harmonics import beam_reach, highest_order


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


def bands(operator: Operator, blobs: Blobs, depth: float, delay: float = 0.0) -> Iterator[Band]:
    """Rings that add up to the stationary field, but for terms of relative size exp(-depth).

    `delay` is the time for which paths travel before they start to count.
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

    profile, whole = blobs.profile(), operator.reach(depth)
    lasting = operator.lasting if delay else operator  # decay only scales the delayed part
    top, high = 2 * math.sqrt(depth - 1) / blobs.width, math.inf
    while True:
        low = top / 4
        spread, beam = 2 * beta / low, beam_reach(operator, 1.4 * low, depth)
        reach = math.hypot(spread, beam)
        remainder = math.hypot(whole, 2 * beta / high, math.sqrt(depth) * blobs.width)
        if last := remainder < 1.4 * reach:
            low, reach = 0.0, remainder
        k = top * np.linspace(0.1, 0.9, 9)
        gain = ring(low, high)
        reach += operator.travel(delay, depth)
        headroom = depth + np.log(np.maximum(gain(k), 1e-300))
        highest = highest_order(lasting, k, headroom, profile, reach)
        yield Band(top, gain, reach, highest, truncated=high == math.inf)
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

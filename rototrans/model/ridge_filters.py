"""Oriented filters for lines and edges: elongated derivatives of Gaussians.

Images are [y, x], and theta turns from +x towards +y. A line filter gives about c on the middle of
a bright bar of contrast c and of its own width. An edge filter gives c on a step of height c that
is brighter on its right.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

_EXTENT = 3.5  # standard deviations, beyond which a filter is 0
_PIXEL = 0.5  # px of blur, which keep the narrowest filters from aliasing


@dataclass(frozen=True)
class FilterBank:
    """One filter for each of `widths`, in px, and each of `angles` orientations in [0, π).

    A filter is `elongation` times as long as it is wide. Longer ones tell crossing lines apart and
    average more noise; shorter ones follow tight bends.
    """

    widths: Sequence[float]
    angles: int = 16
    elongation: float = 2.0
    edges: bool = False

    @property
    def thetas(self) -> np.ndarray:
        return np.pi * np.arange(self.angles) / self.angles

    @property
    def reach(self) -> int:
        """How far, in px, the largest filter sees."""
        return self._reach(max(self.widths))

    def _reach(self, width: float) -> int:
        return math.ceil(_EXTENT * max(self.elongation, 1) * math.hypot(width / 2, _PIXEL))

    def taps(self, width: float, theta: float) -> np.ndarray:
        """The weights [y, x] of one filter, which sum to 0."""
        scale, reach = math.hypot(width / 2, _PIXEL), self._reach(width)
        y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
        along = (x * math.cos(theta) + y * math.sin(theta)) / (scale * self.elongation)
        left = (y * math.cos(theta) - x * math.sin(theta)) / scale
        window = np.maximum(np.exp(-(along**2 + left**2) / 2) - math.exp(-(_EXTENT**2) / 2), 0)
        window /= window.sum()
        spread = np.sum(window * left**2)
        if self.edges:
            return -math.sqrt(2 * np.pi) * left * window / spread
        return math.sqrt(np.pi * math.e / 2) * (1 - left**2 / spread) * window

    def responses(self, image: np.ndarray) -> Iterator[np.ndarray]:
        """For each orientation in turn, the response [width, y, x] in single precision.

        The image must be finite, as `filled` makes it. It is mirrored at its borders.
        """
        correlate = correlator(image, self.reach, odd=self.edges)
        for theta in self.thetas:
            yield np.stack([correlate(self.taps(width, theta)) for width in self.widths])


def correlator(
    image: np.ndarray, reach: int, odd: bool = False
) -> Callable[[np.ndarray], np.ndarray]:
    """A function that correlates the image, less its mean, with square taps of at most `reach`.

    A half turn must leave the taps as they are, or negate them if `odd`.
    """
    height, width = image.shape
    shape = [fft.next_fast_len(size + 2 * reach, real=True) for size in image.shape]
    padding = [(reach, n - size - reach) for n, size in zip(shape, image.shape, strict=True)]
    spectrum = fft.rfft2(np.pad((image - image.mean()).astype(np.float32), padding, "symmetric"))
    if odd:
        spectrum *= 1j
    offsets = np.arange(-reach, reach + 1)
    up = np.exp(2j * np.pi * np.outer(fft.fftfreq(shape[0]), offsets[reach:]))
    right = np.exp(2j * np.pi * np.outer(offsets, fft.rfftfreq(shape[1])))
    up[:, 1:] *= 2  # the lower half of a filter mirrors the upper
    up = np.stack([up.real, up.imag], axis=2).reshape(shape[0], -1).astype(np.float32)

    def correlate(taps: np.ndarray) -> np.ndarray:
        near = len(taps) // 2
        rows = taps[near:] @ right[reach - near : reach + near + 1]
        parts = (rows.imag, rows.real) if odd else (rows.real, -rows.imag)
        rows = np.stack(parts, axis=1, dtype=np.float32).reshape(2 * near + 2, -1)
        columns = fft.ifft(spectrum * (up[:, : len(rows)] @ rows), axis=0, overwrite_x=True)
        return fft.irfft(columns[reach:][:height], shape[1])[:, reach : reach + width]

    return correlate


def strongest_lines(image: np.ndarray, bank: FilterBank) -> tuple[np.ndarray, np.ndarray]:
    """At each pixel, the largest response to a bright line, and its orientation in [0, π).

    The orientation is interpolated between the filters'. Negate the image for dark lines.
    """
    score = np.stack([planes.max(axis=0) for planes in bank.responses(image)])
    best = score.argmax(axis=0)[None]
    before, peak, after = (
        np.take_along_axis(score, (best + turn) % bank.angles, axis=0)[0] for turn in (-1, 0, 1)
    )
    shift = (after - before) / np.maximum(2 * (2 * peak - before - after), np.float32(1e-30))
    return peak + (after - before) * shift / 4, (
        best[0] + shift
    ) % bank.angles * np.pi / bank.angles


def filled(image: np.ndarray, hidden: np.ndarray | None) -> np.ndarray:
    """`image` with its hidden pixels continued smoothly from the rest, so that they add no edge."""
    if hidden is None or not hidden.any():
        return image
    if hidden.all():
        return np.zeros(image.shape, np.float32)
    return _pyramid_fill(
        np.where(hidden, 0, image).astype(np.float32), (~hidden).astype(np.float32)
    )


def _pyramid_fill(weighted: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """weighted / weight where the weight is 1, and more of the coarser levels the less it is."""
    if weight.min() >= 1 or weight.size == 1:
        return weighted / weight
    odd = [(0, size % 2) for size in weight.shape]
    halves = (
        ndimage.uniform_filter(np.pad(plane, odd), 2, origin=-1, mode="constant")[::2, ::2] * 4
        for plane in (weighted, weight)
    )
    total, count = halves
    coarse = _pyramid_fill(total / np.maximum(count, 1), np.minimum(count, 1))
    coarse = ndimage.uniform_filter(coarse.repeat(2, 0).repeat(2, 1), 3, mode="nearest")
    return weighted + (1 - weight) * coarse[: len(weight), : weight.shape[1]]

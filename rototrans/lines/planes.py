"""Images as the planes that the filters work on: finite, bright on lines, and at a handy scale."""

from typing import Any, NamedTuple

import numpy as np

from rototrans.files.images import as_picture
from rototrans.histogram.detect import masked
from rototrans.model.ridge_filters import filled
from rototrans.runtime.errors import InputError, LimitError, require_positive

MAX_WIDTHS = 32


class Plane(NamedTuple):
    """values[y, x] with y up, from -1 to 1. The image is middle ± unit × values."""

    values: np.ndarray
    hidden: np.ndarray | None
    unit: float = 1.0
    middle: float = 0.0

    def shrunk(self, factor: int) -> Plane:
        """The means of blocks `factor` px wide. A block is hidden if half of it is."""
        if factor == 1:
            return self
        hidden = None if self.hidden is None else _block_means(self.hidden, factor) > 0.5
        return self._replace(values=_block_means(self.values, factor), hidden=hidden)

    def sample(self, count: int) -> tuple[np.ndarray, ...]:
        """The y and x of up to `count` pixels that are not hidden, spread all over the plane."""
        size, share = self.values.size, 1 if self.hidden is None else 1 - self.hidden.mean()
        tried = round(count / max(share, 1 / size))
        # Multiples of the golden ratio fall on no lattice that the image could share.
        spread = (np.arange(min(tried, size)) * 0.6180339887498949 % 1 * size).astype(np.intp)
        at = np.arange(size) if tried >= size else np.sort(spread)
        at = at if self.hidden is None else at[~self.hidden.ravel()[at]]
        return np.unravel_index(at, self.values.shape)


def read_plane(image: Any, dark: bool, within: Any = None, **choice: Any) -> Plane:
    """An image file or array less its middle grey, negated if its lines are `dark`."""
    picture = masked(as_picture(image, **choice), within)
    if not picture.values.size:
        raise InputError(f"the image has no pixels: its shape is {picture.values.shape}")
    seen = picture.values if picture.hidden is None else picture.values[~picture.hidden]
    low, high = (float(seen.min()), float(seen.max())) if seen.size else (0.0, 0.0)
    half = high / 2 - low / 2
    values = np.empty(picture.values.shape, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):  # at hidden pixels
        for row, stored in zip(values[::-1], picture.values, strict=True):
            row[:] = np.subtract(stored, low + half, dtype=float) / ((-half if dark else half) or 1)
    hidden = None if picture.hidden is None else picture.hidden[::-1].copy()
    return Plane(filled(values, hidden), hidden, half / picture.white, (low + half) / picture.white)


def require_widths(widths: Any, plane: Plane) -> list[float]:
    """One width or several, each between 1 px and the size of the image."""
    sizes = [require_positive("a width", size) for size in np.ravel(widths).tolist()]
    if not 1 <= len(sizes) <= MAX_WIDTHS:
        raise LimitError(f"give 1 to {MAX_WIDTHS} widths; got {len(sizes)}")
    if min(sizes) < 1 or max(sizes) > max(plane.values.shape):
        raise InputError(
            f"a width must lie between 1 px and the image's {max(plane.values.shape)} px; "
            f"got {min(sizes) if min(sizes) < 1 else max(sizes):g}"
        )
    return sizes


def _block_means(values: np.ndarray, factor: int) -> np.ndarray:
    values = np.pad(values, [(0, -size % factor) for size in values.shape], "edge")
    rows = values.reshape(-1, factor, values.shape[1]).sum(axis=1, dtype=np.float32)
    return sum((rows[:, i::factor] for i in range(1, factor)), rows[:, ::factor]) / factor**2


def enlarged(values: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse of `Plane.shrunk`, by linear interpolation."""
    for axis, size in enumerate(shape if factor > 1 else ()):
        last = values.shape[axis] - 1
        place = np.clip((np.arange(size) + 0.5) / factor - 0.5, 0, last)
        share, before = np.expand_dims(place % 1, 1 - axis).astype(np.float32), place.astype(int)
        low, high = (values.take(at, axis) for at in (before, np.minimum(before + 1, last)))
        values = low + share * (high - low)
    return values

"""Arrays of any depth and colour as one plane of intensities."""

from typing import Any, NamedTuple

import numpy as np

from rototrans.runtime.errors import InputError, LimitError

MAX_PIXELS = 175_000_000
_LUMA = (299, 587, 114)  # Rec. 601, in thousandths, so that integers stay exact


class Picture(NamedTuple):
    """Intensities [row, column] at their stored depth."""

    values: np.ndarray
    white: float
    hidden: np.ndarray | None = None  # transparent, masked or not finite
    note: str = ""

    def scaled(self) -> np.ndarray:
        """Floats with white at 1, and NaN at the hidden pixels."""
        scaled = np.divide(self.values, self.white, dtype=float)
        if self.hidden is not None:
            scaled[self.hidden] = np.nan
        return scaled


def require_size(height: int, width: int) -> None:
    """Refuse an image past the limit."""
    if height * width > MAX_PIXELS:
        raise LimitError(
            f"{width} × {height} pixels are over the limit of {MAX_PIXELS:,}; cut it into tiles"
        )


def white_of(dtype: np.dtype) -> float:
    """Integers of 8 and 16 bits fill their range; other numbers are taken as they are."""
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" and dtype.itemsize <= 2 else 1.0


def is_image(array: np.ndarray) -> bool:
    """Whether the shape is that of grey, grey and alpha, RGB or RGBA pixels."""
    return array.ndim == 2 or (array.ndim == 3 and 1 <= array.shape[2] <= 4)


def picture(image: Any, white: float | None = None) -> Picture:
    """The luma of an array [row, column] or [row, column, channel], which may be masked."""
    try:
        array = np.asanyarray(image)
    except ValueError as error:
        raise InputError(f"not an image: {error}") from None
    if array.dtype.kind not in "biuf" or not is_image(array):
        remedy = "; for a stack pass a list of images, and for a histogram state axes"
        raise InputError(
            "an image is real numbers of shape (height, width) or (height, width, 1 to 4 "
            f"channels); got {array.dtype} of shape {array.shape}{remedy * (array.ndim == 3)}"
        )
    require_size(*array.shape[:2])
    white = white or white_of(array.dtype)
    hidden = [np.atleast_3d(np.ma.getmaskarray(array)).any(2)] if np.ma.is_masked(array) else []
    dtype = np.dtype(np.uint8) if array.dtype == bool else array.dtype.newbyteorder("=")
    planes = np.moveaxis(np.atleast_3d(np.asarray(array, dtype=dtype)), 2, 0)
    if len(planes) in (2, 4):
        hidden.append(_transparent(planes[-1]))
    values = planes[0]
    if len(planes) >= 3:
        wide = np.int32 if dtype.kind in "iu" and dtype.itemsize <= 2 else float
        values = np.zeros(values.shape, wide)
        with np.errstate(invalid="ignore", over="ignore"):
            for plane, weight in zip(planes, _LUMA, strict=False):
                values += np.multiply(plane, weight, dtype=wide)
        white *= sum(_LUMA)
    if dtype.kind == "f":
        hidden.append(~np.isfinite(values))
    hidden = [mask for mask in hidden if mask.any()]
    return Picture(values, white, np.logical_or.reduce(hidden) if hidden else None)


def grown(mask: np.ndarray) -> np.ndarray:
    """`mask` and its eight neighbours."""
    padded = np.pad(mask, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]


def _transparent(alpha: np.ndarray) -> np.ndarray:
    """Clear pixels, and their partly clear fringe, whose colour is often blended with black."""
    clear = ~(alpha > 0)
    return clear | (grown(clear) & (alpha < alpha.max())) if clear.any() else clear

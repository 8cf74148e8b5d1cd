"""Oriented edges by steerable Gaussian derivatives, or the centres of lines."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rototrans.files.images import as_picture
from rototrans.files.pixels import Picture, grown
from rototrans.files.units import PixelSizeLike
from rototrans.histogram.edges import Edges
from rototrans.histogram.filters import (
    gaussian_taps,
    gradient_at,
    gradient_strength,
    peaks_across,
)
from rototrans.histogram.settings import Settings
from rototrans.runtime.errors import InputError

_TIE = 1e-5  # gradients this close are equal, so that rounding cannot choose among a drawing's
_FAINT = 0.05  # of the typical edge: below it lie a filter's tails and JPEG's ringing
_ROUNDING = 1e-6  # of the typical edge: below it nothing is an edge, under any rule
_LINE_ROUNDING = 1e-5  # of the image's range: the line filters' transforms leave less
_OUTLIERS = 200  # the strongest gradients, as round a few hot pixels, say nothing of the typical
_STRIDE = 61  # px between the samples of a first look at the gradients
_SAMPLES = 20_000  # pixels at which the gradients' kurtosis is taken
_HUGE = 1e30  # no gradient of a normalised image is this strong
_LOG_RANGE = 1e6  # the deepest black is this much darker than the brightest pixel


class TooSmallError(InputError):
    """The filter does not fit into the image."""


def detect_edges(
    image: Any,
    *,
    filter_width: float = Settings.filter_width,
    support: int | None = None,
    quantile: float | None = None,
    threshold: float | None = None,
    log: bool = Settings.log,
    thin: bool = Settings.thin,
    lines: str | None = None,
    within: Any = None,
    channel: int | str | None = None,
    frame: int | None = None,
    pixel_size: PixelSizeLike = None,
) -> Edges:
    """The edges of an image file or array, as `cooccurrence` finds them.

    An edge is a pixel with a strong gradient. Its angle is the gradient's plus π/2, so the brighter
    side is on its right. There are none where the filter would touch the border or a transparent,
    masked or NaN pixel. `Settings` describes the detector's options, and `read_image` describes
    `channel` and `frame`.

    Args:
        within: A mask, as a file or array. Pixels at which it is 0 are treated as transparent.
        pixel_size: Such as "3 nm"; it is kept with the edges.
    """
    settings = Settings(filter_width, support, quantile, threshold, log, thin, lines=lines)
    source = masked(as_picture(image, channel=channel, frame=frame), within)
    return replace(find_edges(source, settings), pixel_size=pixel_size)  # type: ignore[arg-type]


def outside(within: Any, shape: tuple[int, ...]) -> np.ndarray:
    """True at the pixels [row, column] at which the mask `within` is 0 or transparent."""
    mask = as_picture(within)
    if mask.values.shape != shape:
        raise InputError(f"its mask has shape {mask.values.shape}, but the image has {shape}")
    return (mask.values == 0) | (False if mask.hidden is None else mask.hidden)


def masked(source: Picture, within: Any) -> Picture:
    """The picture, hidden outside the mask `within`, if there is one."""
    if within is None:
        return source
    hidden = outside(within, source.values.shape)
    return source._replace(hidden=hidden if source.hidden is None else hidden | source.hidden)


def find_edges(source: Picture, settings: Settings) -> Edges:
    """The edges of a picture, sorted by y."""
    reach, (height, width) = settings.reach, source.values.shape
    margin = reach + settings.thin
    if min(height, width) <= 2 * margin:
        raise TooSmallError(
            f"too small to hold an edge: {width} × {height} px, "
            f"where the filter needs {2 * margin + 1} × {2 * margin + 1}"
            + "; if these are points, make Curves or Edges of them"
            * (width in (2, 3))
        )
    # As one block these are reused by the allocator; as two they are paged in for every image.
    image, strength = np.empty((2, height, width), np.float32)
    unit = _normalise(source, settings.log, image)
    taps = gaussian_taps(settings.filter_width, reach)
    kurtosis = _kurtosis(image, taps)
    if settings.lines is not None:
        return replace(_line_centres(image, settings, unit), kurtosis=kurtosis)
    inner = (height - 2 * reach, width - 2 * reach)
    strength = strength.ravel()[: inner[0] * inner[1]].reshape(inner)
    gradient_strength(image, *taps, strength)
    hidden = None if source.hidden is None else np.isnan(strength)
    seen = strength.size - (0 if hidden is None else int(np.count_nonzero(hidden)))
    index = _strong(strength.ravel(), seen, settings, unit)
    y = index // strength.shape[1]
    x = index - y * strength.shape[1]
    if settings.thin:  # it needs the eight neighbours
        inside = (x > 0) & (x < strength.shape[1] - 1) & (y > 0) & (y < len(strength) - 1)
        if hidden is not None:
            hidden = grown(hidden)
            inside &= ~hidden[y, x]
        x, y = x[inside], y[inside]
    gx, gy = gradient_at(image, *taps, x, y)
    if settings.thin:
        peak = peaks_across(strength, x, y, gx, gy, _TIE)
        x, y, gx, gy = x[peak], y[peak], gx[peak], gy[peak]
    del image, strength
    mask = None if hidden is None else np.pad(hidden[::-1], reach, constant_values=True)
    theta = np.arctan2(gx, -gy)
    return Edges(
        x + reach, y + reach, theta, (height, width), mask=mask, margin=margin, kurtosis=kurtosis
    )


def _line_centres(image: np.ndarray, settings: Settings, unit: float) -> Edges:
    from scipy.ndimage import maximum_filter

    from rototrans.histogram import ridges
    from rototrans.model.ridge_filters import filled

    margin, unknown = settings.reach + 1, np.isnan(image)
    hidden = maximum_filter(unknown, 2 * margin + 1, mode="constant", cval=True)
    image = filled(-image if settings.lines == "dark" else image, unknown)
    strength, theta = ridges.line_strength(image, settings.filter_width)
    seen = np.maximum(strength[~hidden], 0)
    index = _strong(np.where(hidden, np.nan, strength).ravel(), len(seen), settings, unit)
    floor = ridges.noise_floor(seen) if settings.threshold is None and len(seen) else 0
    y, x = np.divmod(index[strength.flat[index] > max(floor, _LINE_ROUNDING)], image.shape[1])
    along = theta[y, x].astype(float)
    kept = ridges.on_centre(image, strength, x, y, along, settings.filter_width)
    mask = hidden[::-1] if unknown.any() else None
    return Edges(
        x[kept], y[kept], along[kept], image.shape, mask=mask, margin=margin, polarity=False
    )


def _kurtosis(image: np.ndarray, taps: tuple[np.ndarray, np.ndarray]) -> float:
    """Of the gradients on a lattice over the whole image: 3 for Gaussian noise of any spectrum."""
    height, width = (side - 2 * (len(taps[0]) - 1) for side in image.shape)
    step = int(math.sqrt(height * width / _SAMPLES)) | 1  # odd, so not in step with JPEG's blocks
    y, x = np.mgrid[:height:step, :width:step].reshape(2, -1)
    gradient = np.array(gradient_at(image, *taps, x, y))
    gradient = gradient.compress(np.isfinite(gradient).all(0), 1)
    if not gradient.size:
        return math.nan
    squares = np.square(gradient - gradient.mean(1, keepdims=True))
    scale = np.square(squares.mean(1)).sum()
    return float(np.square(squares).mean(1).sum() / scale) if scale > 0 else math.nan


def _normalise(source: Picture, log: bool, image: np.ndarray) -> float:
    """Fill `image` [y, x], and return what 1 in it is in a threshold's units.

    Exposure and depth are divided out with one rounding, so that they leave no trace.
    """
    values = source.values[::-1]
    hidden = None if source.hidden is None else source.hidden[::-1]
    seen = values if hidden is None else values[~hidden]
    low, high = (float(seen.min()), float(seen.max())) if seen.size else (0.0, 0.0)
    rounding = 16 * np.finfo(np.result_type(values, np.float32)).eps * (values.dtype.kind == "f")
    unit = 1.0
    if log and low < 0:
        raise InputError(f"log intensity needs values of 0 or more; the least is {low:g}")
    with np.errstate(invalid="ignore", over="ignore"):  # at hidden pixels
        if high - low <= float(rounding) * max(-low, high):
            image[:] = 0
        elif log:  # black is taken for half the darkest grey
            black = max(low or float(seen[seen > 0].min()) / 2, high / _LOG_RANGE)
            ratio = np.divide(values, high, dtype=float)
            np.log(np.maximum(ratio, black / high, out=ratio), out=image, casting="same_kind")
        else:
            if (pedestal := min(max(low, 0), high)) and abs(pedestal) > high - low:
                values, low, high = np.subtract(values, pedestal, dtype=float), 0, high - low
            scale, exact = max(-low, high), np.result_type(values, np.float32)
            np.divide(values, scale, out=image, dtype=exact, casting="same_kind")
            unit = scale / source.white
    if hidden is not None:
        image[hidden] = np.nan
    return unit


def _strong(strength: np.ndarray, seen: int, settings: Settings, unit: float) -> np.ndarray:
    """The indices of the edges in a flat `strength`, of which `seen` are not NaN."""
    if settings.threshold is not None:
        cut, floor = min(settings.threshold / unit, _HUGE), _ROUNDING
        index = np.flatnonzero(strength > cut * (1 - _TIE))
        strongest = np.sort(values := strength[index])
    else:
        assert settings.quantile is not None
        wanted, floor = max(1, round((1 - settings.quantile) * seen)), _FAINT
        # A sample gives a bound a little below the quantile, which spares sorting every pixel.
        sample = strength[::_STRIDE]
        sample = np.sort(sample[sample >= 0])
        rank = int(len(sample) * (1 - 1.1 * (1 - settings.quantile))) - 50
        for bound in (float(sample[rank]) if rank > 0 else 0.0, 0.0):
            index = np.flatnonzero(strength > bound * (1 - _TIE))
            strongest = np.sort(values := strength[index])[-wanted:]
            cut = float(strongest[0]) if len(strongest) == wanted else 0.0
            if cut >= bound:
                break
    return index[values > max(cut * (1 - _TIE), floor * _typical(strongest))]


def _typical(ascending: np.ndarray) -> float:
    """The mean strength weighted by itself, which blank regions leave unchanged."""
    if not len(ascending):
        return 0.0
    most = ascending[-min(_OUTLIERS, len(ascending) // 2) - 1]
    clipped = np.minimum(ascending, most, dtype=float)
    return float(np.square(clipped).sum() / clipped.sum())

"""Oriented edges by steerable Gaussian derivatives."""

import os
from typing import Any

import numpy as np

from rototrans.histogram.edges import Edges
from rototrans.histogram.filters import (
    gaussian_taps,
    gradient_at,
    gradient_strength,
    peaks_across,
)
from rototrans.histogram.images import load_picture, pillow_array
from rototrans.histogram.pixels import Picture, grown, picture
from rototrans.histogram.settings import Settings
from rototrans.model.errors import InputError

_TIE = 1e-5  # gradients this close are equal, so that rounding cannot choose among a drawing's
_FAINT = 0.05  # of the typical edge: below it lie a filter's tails and JPEG's ringing
_ROUNDING = 1e-6  # of the typical edge: below it nothing is an edge, under any rule
_OUTLIERS = 200  # the strongest gradients, as round a few hot pixels, say nothing of the typical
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
) -> Edges:
    """The edges of an image file or array, as `cooccurrence` finds them.

    An edge is a pixel with a strong gradient. Its angle is the gradient's plus π/2, so the brighter
    side is on its right. There are none where the filter would touch the border or a transparent,
    masked or NaN pixel. `Settings` describes the options.
    """
    settings = Settings(filter_width, support, quantile, threshold, log, thin)
    return find_edges(as_picture(image), settings)


def as_picture(image: Any) -> Picture:
    """A path, a Pillow image or an array."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | os.PathLike):
        return load_picture(image)
    return picture(pillow_array(image) if hasattr(image, "getbands") else image)


def find_edges(source: Picture, settings: Settings) -> Edges:
    """The edges of a picture, sorted by y."""
    reach, (height, width) = settings.reach, source.values.shape
    margin = reach + settings.thin
    if min(height, width) <= 2 * margin:
        raise TooSmallError(
            f"too small to hold an edge: {width} × {height} px, "
            f"where the filter needs {2 * margin + 1} × {2 * margin + 1}"
        )
    image, unit = _normalised(source, settings.log)
    taps = gaussian_taps(settings.filter_width, reach)
    strength = np.empty((height - 2 * reach, width - 2 * reach), np.float32)
    gradient_strength(image, *taps, strength)
    hidden = None if source.hidden is None else np.isnan(strength)
    chosen = strength > _cut(strength, hidden, settings, unit)
    if settings.thin:
        chosen[[0, -1]] = chosen[:, [0, -1]] = False
        if hidden is not None:
            hidden = grown(hidden)
            chosen &= ~hidden
    index = np.flatnonzero(chosen)
    y = index // chosen.shape[1]
    x = index - y * chosen.shape[1]
    gx, gy = gradient_at(image, *taps, x, y)
    if settings.thin:
        peak = peaks_across(strength, x, y, gx, gy, _TIE)
        x, y, gx, gy = x[peak], y[peak], gx[peak], gy[peak]
    mask = None if hidden is None else np.pad(hidden[::-1], reach, constant_values=True)
    theta = np.arctan2(gx, -gy)
    return Edges(x + reach, y + reach, theta, (height, width), mask=mask, margin=margin)


def _normalised(source: Picture, log: bool) -> tuple[np.ndarray, float]:
    """The image [y, x] in single precision, and what 1 in it is in a threshold's units.

    Exposure and depth are divided out in double precision, so that they leave no trace.
    """
    values = source.values[::-1]
    hidden = None if source.hidden is None else source.hidden[::-1]
    seen = values if hidden is None else values[~hidden]
    low, high = (float(seen.min()), float(seen.max())) if seen.size else (0.0, 0.0)
    rounding = 16 * np.finfo(np.result_type(values, np.float32)).eps * (values.dtype.kind == "f")
    image, unit = np.empty(values.shape, np.float32), 1.0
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
            scale = max(-low, high)
            np.multiply(values, 1 / scale, out=image, dtype=float, casting="same_kind")
            unit = scale / source.white
    if hidden is not None:
        image[hidden] = np.nan
    return image, unit


def _cut(strength: np.ndarray, hidden: np.ndarray | None, settings: Settings, unit: float) -> float:
    """The strength that an edge exceeds."""
    seen = strength.flatten() if hidden is None else strength[~hidden]
    if not seen.size:
        return np.inf
    if settings.threshold is not None:
        cut = settings.threshold / unit
        strong, floor = seen[seen > cut * (1 - _TIE)], _ROUNDING
    else:
        assert settings.quantile is not None
        rank = min(round(settings.quantile * seen.size), seen.size - 1)
        seen.view(np.int32).partition(rank)  # floats of one sign sort as their bits do
        cut, strong, floor = float(seen[rank]), seen[rank:], _FAINT
    return max(cut * (1 - _TIE), floor * _typical(strong))


def _typical(strong: np.ndarray) -> float:
    """The mean strength weighted by itself, which blank regions leave unchanged."""
    ordered = np.sort(strong).astype(float)  # so that the sums do not depend on the pixels' order
    ordered = ordered[np.searchsorted(ordered, 0, "right") :]
    if not len(ordered):
        return 0.0
    np.minimum(ordered, ordered[-min(_OUTLIERS, len(ordered) // 2) - 1], out=ordered)
    return float(np.square(ordered).sum() / ordered.sum())

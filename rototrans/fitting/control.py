"""The control: copies of the images that have their spectra and no contours."""

from typing import Any

import numpy as np
from scipy import fft

from rototrans.files.images import IMAGE_SUFFIXES, as_picture
from rototrans.files.pixels import Picture, is_image
from rototrans.histogram.collect import cooccurrence
from rototrans.histogram.detect import masked
from rototrans.histogram.inputs import Item, is_frame
from rototrans.histogram.result import Histogram
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, together
from rototrans.runtime.progress import Progress

CONTROL_IMAGES = 8  # at most, spread evenly over the inputs
_CONTROL_PIXELS = 50_000_000  # the copies are held in memory, and no more are made past this
_LOG_FLOOR = 1e-4  # of the brightest pixel
_READING = ("channel", "frame", "within", "log", "checkpoint")


def phase_scrambled(image: Any, rng: int | np.random.Generator | None = None) -> np.ndarray:
    """A copy of an image file or array with the same amplitude spectrum and random phases.

    Transparent pixels count as the image's mean, and are NaN in the copy.
    """
    values = as_picture(image).scaled().astype(np.float32)
    hidden = np.isnan(values)
    mean = values[~hidden].mean() if not hidden.all() else 0.0
    noise = fft.rfft2(np.random.default_rng(rng).standard_normal(values.shape, np.float32))
    spectrum = fft.rfft2(np.where(hidden, 0, values - mean)) * noise / (np.abs(noise) + 1e-30)
    return np.where(hidden, np.nan, mean + fft.irfft2(spectrum, values.shape))


def pictures(items: list[Item], counting: dict[str, Any], count: int) -> list[tuple[str, Picture]]:
    """Up to `count` of the items that are pictures, by name, as `cooccurrence` reads them."""
    candidates = [item for item in items if _is_picture(item.content)]
    stride, found = max(1, len(candidates) // count), []
    choice = {name: counting.get(name) for name in ("channel", "frame")}
    for item in (item for first in range(stride) for item in candidates[first::stride]):
        try:
            found.append((item.name, masked(as_picture(item.content, **choice), item.within)))
        except InputError:  # the count has named it
            continue
        if len(found) == count or sum(p.values.size for _, p in found) > _CONTROL_PIXELS:
            break
    return found


def scrambled_histogram(
    items: list[Item], counting: dict[str, Any], comm: Comm, progress: Progress
) -> Histogram | None:
    """The histogram of scrambled copies of some items; None if none is a picture. Collective."""
    with together(comm):
        copies = [
            phase_scrambled(_filtered(picture.scaled(), counting.get("log", False)), seed)
            for seed, (_, picture) in enumerate(pictures(items, counting, CONTROL_IMAGES))
        ]
    rest = {name: value for name, value in counting.items() if name not in _READING}
    return cooccurrence(copies, **rest, comm=comm, progress=progress) if copies else None


def _filtered(values: np.ndarray, log: bool) -> np.ndarray:
    """What the edge filter sees. A copy has negative values, so the logarithm must come first."""
    return np.log(np.maximum(values, _LOG_FLOOR * np.nanmax(values) or 1)) if log else values


def _is_picture(content: Any) -> bool:
    if isinstance(content, str):
        return content.lower().endswith(IMAGE_SUFFIXES)
    is_array = hasattr(content, "ndim") and not is_frame(content) and is_image(content)
    return is_array or hasattr(content, "getbands")

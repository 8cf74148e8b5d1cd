"""An image beside its enhanced or mended lines."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from rototrans.figures.common import COLOURS, new_figure
from rototrans.files.images import read_image
from rototrans.runtime.errors import InputError

if TYPE_CHECKING:
    from rototrans.lines.mending import Mended

_SHOWN = 1200  # px along the longer side; larger images are shrunk before they are drawn
_INCHES = 5.5


def before_and_after(image: Any, result: np.ndarray | Mended, title: str = "") -> Figure:
    """An image or its file, beside what `enhance` or `close_gaps` made of it. Links are red."""
    before = read_image(image)
    mended: Any = result if hasattr(result, "links") else None
    after = mended.image if mended else np.asarray(result)
    if before.shape != after.shape:
        raise InputError(f"the image has shape {before.shape}, but the result has {after.shape}")
    height, width = before.shape
    wide, tall = (max(_INCHES * size / max(height, width), 2) for size in (width, height))
    figure = new_figure(2 * wide + 0.2, tall + 0.4 + 0.3 * bool(title))
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    factor = math.ceil(max(height, width) / _SHOWN)

    def show(axes: Any, values: np.ndarray, reduce: Any, **style: Any) -> None:
        values = np.pad(values, [(0, -size % factor) for size in values.shape], "edge")
        extent = (-0.5, values.shape[1] - 0.5, height - len(values) - 0.5, height - 0.5)
        values = reduce(values.reshape(len(values) // factor, factor, -1, factor), axis=(1, 3))
        if not style:
            finite = values[np.isfinite(values)]
            low, high = np.percentile(finite, [0.5, 99.7]) if finite.size else (0, 1)
            style = {"cmap": "gray"} | ({"vmin": low, "vmax": high} if low < high else {})
        axes.imshow(values, extent=extent, **style)
        axes.set(xticks=[], yticks=[])

    show(left, before, np.mean)
    left.set_title("before")
    if mended:
        shades = ListedColormap(["white", "0.25", COLOURS[1]])
        kinds = after.astype(np.uint8) + mended.added
        show(right, kinds, np.max, cmap=shades, vmin=0, vmax=2, interpolation_stage="rgba")
        right.set_title(f"after: {len(mended.curves):,} link{'s' * (len(mended.curves) != 1)}")
    else:
        show(right, after, np.mean)
        right.set_title("after")
    if title:
        figure.suptitle(title, parse_math=False)
    return figure

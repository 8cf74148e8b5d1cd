"""Detected edges, drawn over their image."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from rototrans.figures.common import THETA, NotebookFigure, X, Y, angle_ticks
from rototrans.files.images import as_picture
from rototrans.histogram.detect import detect_edges, masked
from rototrans.histogram.edges import Edges
from rototrans.model.group import wrap_angle
from rototrans.runtime.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ARROWS = 100  # px: in an image up to this size each edge is an arrow, and beyond it a pixel
_DRAWN = 2000  # px: a larger image is thinned to about this size
_HIDDEN = (0.15, 0.2, 0.35)


def edge_overlay(
    image: Any, edges: Any = None, title: str = "", *, axes: Axes | None = None, **options: Any
) -> Any:
    """The image, a path or an array, with each edge coloured by its direction.

    `edges` are `Edges` or a table. Without them, they are found by `detect_edges` with `options`.
    Where the image is transparent, masked or NaN it is dark blue.
    """
    choice = {name: options.pop(name, None) for name in ("channel", "frame")}
    picture = masked(as_picture(image, **choice), options.pop("within", None))
    height, width = picture.values.shape
    if edges is None:
        edges = detect_edges(picture, **options)
    elif not isinstance(edges, Edges):
        edges = Edges.read(edges, (height, width), **options)
    if edges.shape != (height, width):
        raise InputError(f"the edges' shape is {edges.shape}, but the image's is {height, width}")
    longest = max(height, width)
    if axes is None:
        size = (max(10 * width / longest, 3) + 1.8, max(10 * height / longest, 3) + 1)
        dpi = np.clip(longest / 9, 100, 220)
        axes = NotebookFigure(figsize=size, dpi=dpi, layout="compressed").subplots()
    figure = axes.figure
    reach = np.pi if edges.polarity else np.pi / 2
    hue = ScalarMappable(Normalize(-reach, reach), colormaps["hsv"])
    colours = hue.to_rgba(wrap_angle(edges.theta * np.pi / reach) * reach / np.pi)
    stride = -(-longest // _DRAWN)
    canvas = _backdrop(picture.scaled()[::-1][::stride, ::stride])
    if longest <= _ARROWS:
        _arrows(axes, edges, colours)
    else:
        rows, columns = (
            np.minimum((position + 0.5 - edges.pixel_centre).astype(int), side - 1) // stride
            for position, side in ((edges.y, height), (edges.x, width))
        )
        canvas[rows, columns] = colours[:, :3]
    axes.imshow(canvas, origin="lower", extent=(-0.5, width - 0.5, -0.5, height - 0.5))
    axes.set(xlabel=X, ylabel=Y)
    share = f"{len(edges):,} edges, {len(edges) / (height * width):.1%} of the pixels"
    axes.set_title(f"{title}: {share}" if title else share, parse_math=False)
    bar = figure.colorbar(hue, ax=axes, label=f"direction {THETA}", aspect=30)
    angle_ticks(bar.ax.yaxis, reach)
    return figure


def _backdrop(intensity: np.ndarray) -> np.ndarray:
    """Dimmed greys, with a gamma that shows the shadows of a linear image."""
    seen = np.isfinite(intensity)
    low, high = np.quantile(intensity[seen], [0.001, 0.999]) if seen.any() else (0, 1)
    if low == high:  # a sparse drawing
        low, high = np.nanmin(intensity), np.nanmax(intensity)
    grey = 0.75 * np.sqrt(np.clip((intensity - low) / (high - low or 1), 0, 1))
    return np.where(seen[..., None], grey[..., None], _HIDDEN).astype(np.float32)


def _arrows(axes: Axes, edges: Edges, colours: np.ndarray) -> None:
    axes.quiver(
        edges.x,
        edges.y,
        np.cos(edges.theta),
        np.sin(edges.theta),
        color=colours,
        pivot="middle",
        units="xy",
        scale=1.1,
        width=0.12,
    )

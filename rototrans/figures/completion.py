"""Completion fields and closed contours, drawn over their input."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from rototrans.completion.results import ClosedContours, CompletionField
from rototrans.figures.common import new_figure

_FEW = 12  # sources whose likeliest curve is drawn
_SOURCE, _SINK, _CURVE = "#1f63b0", "#1a8a4a", "#14c8e6"
_LABEL: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "va": "top",
    "fontsize": 8,
    "bbox": {"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.8},
}


def completion_overlay(
    result: CompletionField, image: np.ndarray | None = None, axes: Axes | None = None
) -> Figure:
    """The θ-marginal, the sources and sinks, and the likeliest curve to each source's best sink.

    `image[row, column]` is drawn behind. With `axes`, the picture goes there.
    """
    figure, axes = _canvas(result.marginal, image, axes)
    if len(result.sources) <= _FEW:
        for source, sink in enumerate(_partners(result)):
            if sink >= 0:
                axes.plot(*result.curve(source, sink)[:, :2].T, color=_CURVE, linewidth=0.9)
    for points, colour, pivot in ((result.sources, _SOURCE, "tail"), (result.sinks, _SINK, "tip")):
        x, y, theta, _ = points.T
        arrows: dict[str, Any] = {"scale": 22, "width": 0.005, "pivot": pivot, "zorder": 3}
        axes.quiver(x, y, np.cos(theta), np.sin(theta), color=colour, **arrows)
    axes.set_title(f"Sources (blue) to sinks (green), σ = {result.model.sigma:.3g}")
    return figure


def contours_overlay(
    result: ClosedContours, image: np.ndarray | None = None, axes: Axes | None = None
) -> Figure:
    """The θ-marginal, the spots, a bar along each salient one, and the numbered contours.

    `image[row, column]` is drawn behind. With `axes`, the picture goes there.
    """
    figure, axes = _canvas(result.marginal, image, axes)
    if image is None:
        size = np.clip(1500 / len(result.spots), 1, 12)
        axes.scatter(
            result.spots[:, 0], result.spots[:, 1], size, color="0.25", linewidths=0, zorder=3
        )
    for number, curve in enumerate(result.curves):
        axes.plot(*curve.T, color=_CURVE, linewidth=0.7)
        if len(result.contours) > 1:
            axes.annotate(str(number), curve[curve[:, 1].argmax()], (0, -4), **_LABEL)
    if len(result.spots) <= 300:
        length = 0.3 * result.cutoff * np.sqrt(result.saliency / result.saliency.max())
        half = length[:, None] * np.stack(
            [np.cos(result.orientation), np.sin(result.orientation)], 1
        )
        bars = np.stack([result.spots - half, result.spots + half], axis=1)
        axes.add_collection(LineCollection(list(bars), colors="black", linewidths=1.2, zorder=3))
    count = len(result.contours)
    axes.set_title(f"{count} closed contour{'s' * (count > 1)} among {len(result.spots):,} spots")
    return figure


def _canvas(
    marginal: xr.DataArray, image: np.ndarray | None, axes: Axes | None
) -> tuple[Figure, Axes]:
    """The field as a translucent layer, on a square-root scale so that its flanks show."""
    x, y = marginal["x"].values, marginal["y"].values
    if axes is None:
        axes = new_figure(7.5, np.clip(7 * len(y) / len(x), 2.5, 9) + 0.6).subplots()
    if image is not None:
        height, width = image.shape
        stride = -(-max(height, width) // 2000)
        box = (-0.5, width - 0.5, -0.5, height - 0.5)
        axes.imshow(image[::stride, ::stride], "gray", extent=box, alpha=0.75)
    level = np.sqrt(np.clip(marginal.values.T / (float(marginal.max()) or 1), 0, 1))
    layer = colormaps["YlOrRd"](0.15 + 0.85 * level)
    layer[..., 3] = np.minimum(1.6 * level, 1)
    pad = (x[1] - x[0]) / 2
    extent = (x[0] - pad, x[-1] + pad, y[0] - pad, y[-1] + pad)
    axes.imshow(layer, origin="lower", extent=extent, interpolation="bicubic")
    if image is None:
        axes.set(xlim=extent[:2], ylim=extent[2:], xlabel="x", ylabel="y")
    else:
        axes.set(xlim=box[:2], ylim=box[2:], xlabel="x (px)", ylabel="y (px)")
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure, axes


def _partners(result: CompletionField) -> np.ndarray:
    """For each source, the sink that an arc-like path reaches most easily; -1 if none is apart."""
    sources, sinks, model = result.sources, result.sinks, result.model
    chords = (sinks[:, :2] - sources[:, None, :2]) @ [1, 1j]
    length = np.maximum(np.abs(chords), 1e-300)
    a, b = (
        np.angle(np.exp(1j * theta) * chords.conj()) for theta in (sources[:, 2:3], sinks[:, 2])
    )
    cost = 2 * (a * a + a * b + b * b) / (model.sigma**2 * length) + model.decay * length
    cost += 2 * np.log(length) - np.log(sinks[:, 3] + 1e-300)
    cost[length < model.source_width] = np.inf
    return np.where(np.isfinite(cost).any(axis=1), cost.argmin(axis=1), -1)

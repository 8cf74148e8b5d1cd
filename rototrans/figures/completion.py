"""Completion fields, saliency and contours, drawn over their input."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from rototrans.completion.bridges import add_bridges
from rototrans.completion.gaps import facing, paired
from rototrans.completion.options import READ_AS
from rototrans.completion.results import CompletionField
from rototrans.completion.salient import Saliency, SalientSpots
from rototrans.completion.traced import Contours
from rototrans.figures.common import new_figure
from rototrans.files.images import read_image
from rototrans.model.grid import Grid

_FEW = 12  # gaps whose likeliest curve is drawn, and contours that are numbered
_FAINT = 0.25  # of the brightest gap: one that is fainter is drawn on a scale of its own
_SOURCE, _SINK, _CURVE = "#1f63b0", "#1a8a4a", "#14c8e6"
_LABEL: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "va": "top",
    "fontsize": 8,
    "bbox": {"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.8},
}


def completion_overlay(
    result: CompletionField, image: Any = None, axes: Axes | None = None
) -> Figure:
    """The θ-marginal, the sources and sinks, and the likeliest curve across each gap.

    A gap whose field is faint beside the others' is drawn on a scale of its own. `image`, an array
    or a path, is drawn behind. With `axes`, the picture goes there.
    """
    sources, sinks, model = result.sources, result.sinks, result.model
    shared = {*map(tuple, sources[:, :2].tolist())} & {*map(tuple, sinks[:, :2].tolist())}
    pairs = facing(sources, sinks) if shared else paired(sources, sinks)
    links = np.stack([sources[pairs[:, 0], :3], sinks[pairs[:, 1], :3]], axis=1)
    marginal, raised = _each_gap(result, links)
    figure, axes = _canvas(marginal, image, axes)
    if (
        len(pairs) <= _FEW * (1 + bool(shared))
        and model.speed
        and not model.operator.widest_spreading
    ):
        for source, sink in pairs:
            axes.plot(*result.curve(source, sink)[:, :2].T, color=_CURVE, linewidth=0.7)
    # Each arrow lies on the side of its point that is away from the gap.
    arrows: dict[str, Any] = {"scale": 35, "width": 0.003, "zorder": 3}
    for points, colour, pivot in ((sinks, _SINK, "tail"), (sources, _SOURCE, "tip")):
        x, y, theta, _ = points.T
        axes.quiver(x, y, np.cos(theta), np.sin(theta), color=colour, pivot=pivot, **arrows)
    title = f"Sources (blue) to sinks (green), σ = {model.sigma:.3g}"
    axes.set_title(title + "\nFaint gaps are brightened" * raised)
    return figure


def _each_gap(result: CompletionField, links: np.ndarray) -> tuple[xr.DataArray, bool]:
    """The marginal with its peak at 1, and each faint gap's field raised to the brightest's."""
    marginal, grid = result.marginal, replace(Grid.of(result.source_field), angles=32)
    marginal = marginal / (float(marginal.max()) or 1)
    ends = links[..., :2] @ [1, 1j]
    length = np.abs(ends[:, 1] - ends[:, 0])
    bulge = length * (np.exp(1j * links[:, 0, 2]) - np.exp(1j * links[:, 1, 2])) / 8
    middle = ends.mean(axis=1) + bulge
    place = {"x": xr.DataArray(middle.real), "y": xr.DataArray(middle.imag)}
    levels = marginal.sel(place, method="nearest").values
    wanted = max(levels.max(initial=0), _FAINT)
    if not (faint := levels < _FAINT * wanted).any():
        return marginal, False
    field, blur = np.zeros(grid.shape, np.float32), 1.3 * grid.step
    flows = wanted * np.maximum(length[faint] / 6, 1.5 * blur)  # a flow spreads over this width
    add_bridges(field, grid, links[faint], flows * (result.model.speed or 1), result.model, blur)
    own = np.minimum(field.sum(axis=2) * 2 * np.pi / grid.angles, 1)
    return marginal.copy(data=np.maximum(marginal.values, own)), True


def contours_overlay(result: Contours, image: Any = None, axes: Axes | None = None) -> Figure:
    """The spots, and the significant contours with their θ-marginal.

    `image`, an array or a path, is drawn behind. With `axes`, the picture goes there.
    """
    figure, axes = _canvas(result.marginal * bool(result.count), image, axes)
    _draw_spots(axes, result, dots=image is None, bars=result.count > 0)
    curves = result.curves[: result.count]
    for curve in curves:
        axes.plot(*curve.T, color=_CURVE, linewidth=0.7)
    for number, curve in enumerate(curves[: 2 * _FEW] if len(curves) > 1 else []):
        axes.annotate(str(number), curve[curve[:, 1].argmax()], (0, -4), **_LABEL)
    kind = f"{'closed' if result.closed else 'open'} contour{'s' * (result.count > 1)}"
    found = f"{result.count} {kind}" if result.count else f"No {kind} found"
    axes.set_title(f"{found} among {len(result.spots):,} {READ_AS[result.reading]}")
    return figure


def saliency_overlay(result: Saliency, image: Any = None, axes: Axes | None = None) -> Figure:
    """The θ-marginal of the leading mode, the spots, and a bar along each salient one.

    `image`, an array or a path, is drawn behind. With `axes`, the picture goes there.
    """
    figure, axes = _canvas(result.marginal, image, axes)
    _draw_spots(axes, result, dots=image is None, bars=True)
    axes.set_title(f"Saliency of {len(result.spots):,} {READ_AS[result.reading]}")
    return figure


def _draw_spots(axes: Axes, result: SalientSpots, dots: bool, bars: bool) -> None:
    if dots:
        size = np.clip(1500 / len(result.spots), 1, 12)
        axes.scatter(
            result.spots[:, 0], result.spots[:, 1], size, color="0.25", linewidths=0, zorder=3
        )
    if bars and len(result.spots) <= 300 and result.reading in ("points", "spots"):
        length = 0.3 * result.cutoff * np.sqrt(result.saliency / result.saliency.max())
        half = length * np.array([np.cos(result.orientation), np.sin(result.orientation)])
        ends = np.stack([result.spots - half.T, result.spots + half.T], axis=1)
        axes.add_collection(LineCollection(list(ends), colors="black", linewidths=1.2, zorder=3))


def _canvas(marginal: xr.DataArray, image: Any, axes: Axes | None) -> tuple[Figure, Axes]:
    """The field as a translucent layer, on a square-root scale so that its flanks show."""
    x, y = marginal["x"].values, marginal["y"].values
    if axes is None:
        axes = new_figure(7.5, np.clip(7 * len(y) / len(x), 2.5, 9) + 0.6).subplots()
    if image is not None:
        height, width = (image := read_image(image)).shape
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

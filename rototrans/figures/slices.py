"""Fields slice by slice: the paper's Figures 7, 10 and 11, and the residuals."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from rototrans.figures.common import (
    COLOURS,
    THETA,
    Gridded,
    X,
    Y,
    angle_label,
    angle_ticks,
    fields,
    new_figure,
)
from rototrans.fitting.result import Comparison
from rototrans.model.grid import Grid

_SLICES = np.pi / 16 * np.array([0, 1, 2, 3, 5, 7])
_DENSITY = "share of pairs in a bin"


def side_by_side(result: Gridded, theta: float = np.pi / 8) -> Figure:
    """Histogram and model in one slice, and summed over the fitted slices, on shared scales."""
    panels = fields(result)
    figure = new_figure(3.6 * len(panels) + 1.4, 6.8)
    fitted = result.mask.any(("x", "y")) if isinstance(result, Comparison) else True
    (theta,) = _nearest(next(iter(panels.values())), theta)
    rows = {
        "summed over " + ("θ" if fitted is True else "the fitted θ"): [
            field.where(fitted).sum("theta", min_count=1) for field in panels.values()
        ],
        f"θ = {angle_label(theta)}": [field.sel(theta=theta) for field in panels.values()],
    }
    grid = figure.subplots(2, len(panels), squeeze=False)
    for row, (title, planes) in zip(grid, rows.items(), strict=True):
        for axes, label, plane in zip(row, panels, planes, strict=True):
            image = draw_plane(axes, plane, log_scale(planes[0]))
            axes.set_title(f"{label}\n{title}", fontsize="medium")
        figure.colorbar(image, ax=row, label=_unit(result), format="%.0e", shrink=0.9)
    return figure


def slice_mass(result: Gridded) -> Figure:
    """The mass in each θ slice (Fig. 7). A fit's model is drawn for the slices that were fitted."""
    figure = new_figure(7.5, 3.8)
    axes = figure.subplots()
    if isinstance(result, Comparison):
        seen, fitted = result.density.notnull(), result.mask.any(("x", "y"))
        curves = {
            "histogram": (result.density, "o-", COLOURS[0]),
            "model + background": (result.prediction.where(seen & fitted), "s--", COLOURS[1]),
        }
        if result.background.any():
            curves["background"] = (result.background.where(seen & fitted), ".:", "0.4")
    else:
        curves = {label: (field, "o-", COLOURS[0]) for label, field in fields(result).items()}
    for label, (field, style, colour) in curves.items():
        mass = field.sum(("x", "y"), min_count=1)
        axes.plot(mass["theta"], mass, style, color=colour, markersize=4, label=label)
    axes.set(xlabel=THETA, ylabel=f"sum over the slice ({_unit(result).removesuffix(' in a bin')})")
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    angle_ticks(axes.xaxis)
    axes.legend(frameon=False)
    return figure


def isocontours(result: Gridded, thetas: ArrayLike = _SLICES) -> Figure:
    """Isocontours in the slices nearest to `thetas` (Figs. 10, 11), at levels a factor 2 apart."""
    panels = fields(result)
    first = next(iter(panels.values()))
    thetas = _nearest(first, thetas)
    figure, grid = _slice_axes(len(panels), thetas)
    levels = log_scale(first.sel(theta=thetas)).inverse(1) * 2.0 ** np.arange(-9, 1)
    for row, (label, field) in zip(grid, panels.items(), strict=True):
        for axes, theta in zip(row, thetas, strict=True):
            plane = field.sel(theta=theta)
            values = np.maximum(plane.values.T, levels[0] / 2)
            bands = axes.contourf(
                plane["x"], plane["y"], values, levels, norm=LogNorm(), cmap="YlGnBu"
            )
        row[0].set_ylabel(f"{label.replace(' −', chr(10) + '−')}\n{Y}")
    figure.colorbar(
        bands, ax=grid, label=_unit(result), format="%.0e", ticks=levels[1::2], pad=0.01
    )
    return figure


def residuals(result: Comparison, thetas: ArrayLike = _SLICES[1:]) -> Figure:
    """Histogram less prediction in the fitted bins of the slices nearest to `thetas`."""
    relative = 100 * result.residual / result.density.where(result.mask).max()
    thetas = _nearest(relative, thetas)
    figure, grid = _slice_axes(1, thetas)
    top = max(float(np.nanmax(np.abs(relative))), 2)
    norm = SymLogNorm(1, vmin=-top, vmax=top)
    for axes, theta in zip(grid[0], thetas, strict=True):
        image = draw_plane(axes, relative.sel(theta=theta), norm, "RdBu")
        axes.label_outer()
    figure.colorbar(image, ax=grid, label="% of the largest bin", format="%g", pad=0.01)
    return figure


def draw_plane(axes: Axes, plane: xr.DataArray, norm: Normalize, cmap: str = "magma") -> AxesImage:
    x, y = plane["x"].values, plane["y"].values
    half = (x[1] - x[0]) / 2
    extent = x[0] - half, x[-1] + half, y[0] - half, y[-1] + half
    axes.set(xlabel=X, ylabel=Y)
    values = np.maximum(plane.values.T, norm.inverse(0))
    return axes.imshow(values, cmap, norm, origin="lower", extent=extent)


def log_scale(field: xr.DataArray) -> LogNorm:
    """Two and a half decades below the field's maximum."""
    top = float(np.nanmax(field.values, initial=0)) or 1.0
    return LogNorm(top / 300, top)


def _nearest(field: xr.DataArray, thetas: ArrayLike) -> np.ndarray:
    nodes = Grid.of(field).axes[2]
    turns = np.abs(np.exp(1j * np.reshape(thetas, (-1, 1))) - np.exp(1j * nodes))
    return field["theta"].values[np.unique(turns.argmin(axis=1))]


def _slice_axes(rows: int, thetas: np.ndarray) -> tuple[Figure, np.ndarray]:
    figure = new_figure(1.75 * len(thetas) + 2, 1.75 * rows + 0.8)
    grid = figure.subplots(
        rows, len(thetas), sharex=True, sharey=True, squeeze=False, subplot_kw={"aspect": "equal"}
    )
    for top, bottom, theta in zip(grid[0], grid[-1], thetas, strict=True):
        top.set_title(f"θ = {angle_label(theta)}", fontsize="medium")
        bottom.set_xlabel(X)
    return figure, grid


def _unit(result: Gridded) -> str:
    return _DENSITY if hasattr(result, "density") else "1/(px rad)"

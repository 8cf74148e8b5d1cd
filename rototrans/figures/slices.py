"""Fields slice by slice: the paper's Figures 7, 10 and 11, and the residuals."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from rototrans.figures.common import COLOURS, THETA, angle_label, angle_ticks
from rototrans.figures.layout import Given, panels
from rototrans.figures.scaled import Gridded, in_unit, plane_labels, shown
from rototrans.fitting.comparison import Comparison
from rototrans.fitting.result import Fit
from rototrans.fitting.summary import RIVALS
from rototrans.model.grid import Grid
from rototrans.runtime.errors import InputError

_SLICES = np.pi / 16 * np.array([0, 1, 2, 3, 5, 7])
_FEW_SLICES = np.pi / 16 * np.array([0, 2, 4])
_DENSITY = "share of pairs in a bin"


def side_by_side(result: Gridded, theta: float = np.pi / 8, *, axes: Given = None) -> Figure:
    """Histogram and model in one slice, and summed over the fitted slices, on shared scales.

    2 by 2 axes for a fit, and otherwise 2 by 1.
    """
    fields = shown(result)
    figure, grid = panels(axes, (2, len(fields)), (3.6 * len(fields) + 1.4, 6.8))
    fitted = result.mask.any(("x", "y")) if isinstance(result, Comparison) else True
    (theta,) = _nearest(next(iter(fields.values())), theta)
    rows = {
        "summed over " + ("θ" if fitted is True else "the fitted θ"): [
            field.where(fitted).sum("theta", min_count=1) for field in fields.values()
        ],
        f"θ = {angle_label(theta)}": [field.sel(theta=theta) for field in fields.values()],
    }
    for row, (title, planes) in zip(grid, rows.items(), strict=True):
        for panel, label, plane in zip(row, fields, planes, strict=True):
            image = draw_plane(panel, plane, log_scale(planes[0]))
            panel.set_title(f"{label}\n{title}", fontsize="medium")
        _colour_bar(image, row, label=_unit(result), format="%.0e", shrink=0.9)
    return figure


def rival_models(fit: Fit, thetas: ArrayLike = _FEW_SLICES, *, axes: Given = None) -> Figure:
    """The histogram beside each of `fit.rivals` and the fit, with their backgrounds, in the bins.

    The axes have a row for each slice, and two columns more than there are rivals.
    """
    if not fit.rivals:
        raise InputError(
            "this fit has no rivals; that needs sensitivity=True, sigma and alpha free"
        )
    first = {RIVALS[name]: one for name, one in fit.rivals.items() if name != "finite_elements"}
    models = first | {"this fit": fit} | {RIVALS[name]: one for name, one in fit.rivals.items()}
    fields = {"histogram\n": fit.density} | {
        f"{label}\nerror {one.relative_error:.3f}": one.prediction for label, one in models.items()
    }
    return _columns(fit, fields, thetas, axes)


def beside_control(
    fit: Fit, control: Fit, thetas: ArrayLike = _FEW_SLICES, *, axes: Given = None
) -> Figure:
    """The histograms of the images and of their scrambled copies. Two axes for each slice."""
    return _columns(fit, {"images": fit.density, "scrambled copies": control.density}, thetas, axes)


def _columns(fit: Fit, fields: dict[str, xr.DataArray], thetas: ArrayLike, axes: Given) -> Figure:
    """A column for each field and a row for each slice, on the scale of the fit's histogram."""
    thetas, ring = _nearest(fit.density, thetas), fit.mask.any("theta")
    size = 1.95 * len(fields) + 2, 1.85 * len(thetas) + 0.8
    figure, grid = panels(axes, (len(thetas), len(fields)), size, sharex=True, sharey=True)
    for row, theta in zip(grid, thetas, strict=True):
        measured = fit.density.sel(theta=theta).where(ring)
        top = float(measured.max()) or 1.0
        norm = LogNorm(np.clip(float(measured.quantile(0.05)), top / 300, top / 1.5), top)
        for panel, field in zip(row, fields.values(), strict=True):
            plane = in_unit(field.sel(theta=theta).where(ring), fit.lengths)
            image = draw_plane(panel, plane, norm)
            if axes is None:
                panel.label_outer()
        row[0].set_ylabel(f"θ = {angle_label(theta)}\n{plane_labels(plane)['ylabel']}")
        _colour_bar(image, row, ticks=norm.inverse([0, 1]), format="%.1e", pad=0.01, aspect=10)
    for panel, label in zip(grid[0], fields, strict=True):
        panel.set_title(label, fontsize="medium")
    return figure


def slice_mass(result: Gridded, *, axes: Given = None) -> Figure:
    """The mass in each θ slice (Fig. 7). A fit's model is drawn for the slices that were fitted."""
    figure, ((panel,),) = panels(axes, (1, 1), (7.5, 3.8))
    if isinstance(result, Comparison):
        seen, fitted = result.density.notnull(), result.mask.any(("x", "y"))
        curves = {
            "histogram": (result.density, "o-", COLOURS[0]),
            "model + background": (result.prediction.where(seen & fitted), "s--", COLOURS[1]),
        }
        if result.background.any():
            curves["background"] = (result.background.where(seen & fitted), ".:", "0.4")
    else:
        curves = {label: (field, "o-", COLOURS[0]) for label, field in shown(result).items()}
    for label, (field, style, colour) in curves.items():
        mass = field.sum(("x", "y"), min_count=1)
        panel.plot(mass["theta"], mass, style, color=colour, markersize=4, label=label)
    unit = _unit(result).removesuffix(" in a bin")
    panel.set(xlabel=THETA, ylabel=f"sum over the slice ({unit})")
    panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
    angle_ticks(panel.xaxis)
    panel.legend(frameon=False)
    return figure


def isocontours(result: Gridded, thetas: ArrayLike = _SLICES, *, axes: Given = None) -> Figure:
    """Isocontours in the slices nearest to `thetas` (Figs. 10, 11), at levels a factor 2 apart.

    The axes have a column for each slice; two rows for a fit, and otherwise one.
    """
    fields = shown(result)
    first = next(iter(fields.values()))
    thetas, labels = _nearest(first, thetas), plane_labels(first)
    figure, grid = _slice_axes(axes, len(fields), thetas, labels["xlabel"])
    levels = log_scale(first.sel(theta=thetas)).inverse(1) * 2.0 ** np.arange(-9, 1)
    for row, (label, field) in zip(grid, fields.items(), strict=True):
        for panel, theta in zip(row, thetas, strict=True):
            plane = field.sel(theta=theta)
            values = np.maximum(plane.values.T, levels[0] / 2)
            bands = panel.contourf(
                plane["x"], plane["y"], values, levels, norm=LogNorm(), cmap="YlGnBu"
            )
        row[0].set_ylabel(f"{label.replace(' −', chr(10) + '−')}\n{labels['ylabel']}")
    _colour_bar(bands, grid, label=_unit(result), format="%.0e", ticks=levels[1::2], pad=0.01)
    return figure


def residuals(
    result: Comparison, thetas: ArrayLike = _SLICES[:-1], *, axes: Given = None
) -> Figure:
    """Histogram less prediction in the fitted bins of the slices nearest to `thetas`."""
    relative = 100 * result.residual / result.density.where(result.mask).max()
    relative, thetas = in_unit(relative, result.lengths), _nearest(relative, thetas)
    figure, grid = _slice_axes(axes, 1, thetas, "")
    top = max(float(np.nanmax(np.abs(relative))), 2)
    norm = SymLogNorm(1, vmin=-top, vmax=top)
    for panel, theta in zip(grid[0], thetas, strict=True):
        image = draw_plane(panel, relative.sel(theta=theta), norm, "RdBu")
        if axes is None:
            panel.label_outer()
    _colour_bar(image, grid, label="% of the largest bin", format="%g", pad=0.01)
    return figure


def _colour_bar(drawn: Any, beside: np.ndarray, **options: Any) -> None:
    beside.flat[0].figure.colorbar(drawn, ax=beside, **options).minorticks_off()


def draw_plane(axes: Axes, plane: xr.DataArray, norm: Normalize, cmap: str = "magma") -> AxesImage:
    x, y = plane["x"].values, plane["y"].values
    half = (x[1] - x[0]) / 2
    extent = x[0] - half, x[-1] + half, y[0] - half, y[-1] + half
    axes.set(**plane_labels(plane))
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


def _slice_axes(
    axes: Given, rows: int, thetas: np.ndarray, xlabel: str
) -> tuple[Figure, np.ndarray]:
    size = 1.75 * len(thetas) + 2, 1.75 * rows + 0.8
    figure, grid = panels(axes, (rows, len(thetas)), size, sharex=True, sharey=True)
    for panel in grid.flat:
        panel.set_aspect("equal")
    for top, bottom, theta in zip(grid[0], grid[-1], thetas, strict=True):
        top.set_title(f"θ = {angle_label(theta)}", fontsize="medium")
        bottom.set_xlabel(xlabel)
    return figure, grid


def _unit(result: Gridded) -> str:
    return _DENSITY if hasattr(result, "density") else "1/(px rad)"

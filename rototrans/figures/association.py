"""Integral curves and the association field: the paper's Figures 5, 6 and 12."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.ndimage import map_coordinates

from rototrans.figures.common import COLOURS, X, Y, label_space
from rototrans.figures.layout import Given, panels
from rototrans.figures.scaled import (
    Gridded,
    in_unit,
    lengths_of,
    plane_labels,
    shown,
    within_quarter_turn,
)
from rototrans.fitting.association import (
    cocircularity,
    field_lines,
    integral_curves,
    most_probable_orientation,
)
from rototrans.fitting.comparison import Comparison
from rototrans.model.grid import Grid
from rototrans.model.parameters import RADIUS


def fan_of_curves(length: float = RADIUS, *, axes: Given = None) -> Figure:
    """The curves of constant curvature through the origin, `length` px each way (Figs. 5, 6).

    Two axes, of which the first is 3-D.
    """
    curves = integral_curves(
        np.linspace(-np.pi / 2, np.pi / 2, 17) / length, np.linspace(-length, length, 101)
    )
    figure, ((space, plane),) = panels(axes, (1, 2), (10, 4.4), solid=1)
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(curves)))
    for curve, colour in zip(curves, colours, strict=True):
        space.plot(*curve.T, color=colour, linewidth=1)
        plane.plot(*curve.T[:2], color=colour, linewidth=1)
    label_space(space, "in position and angle")
    plane.set(xlabel=X, ylabel=Y, aspect="equal", title="in the plane")
    return figure


def association_field(result: Gridded, *, axes: Given = None) -> Figure:
    """The most probable orientation at each position, and its integral curves (Fig. 6).

    Three axes for a fit, and otherwise one.
    """
    fields = shown(result)
    if isinstance(result, Comparison):
        fields = {"histogram": in_unit(result.density, lengths_of(result))} | fields
    figure, (row,) = panels(axes, (1, len(fields)), (3.9 * len(fields) + 0.3, 4.3))
    for panel, (label, field) in zip(row, fields.items(), strict=True):
        draw_association(panel, field)
        panel.set_title(f"{label}\nco-circularity {cocircularity(field):.2f}", fontsize="medium")
    return figure


def draw_association(axes: Axes, field: xr.DataArray) -> None:
    orientation = most_probable_orientation(field)
    stride = max(1, len(orientation) // 21)
    first = len(orientation) // 2 % stride
    bars = orientation[first::stride, first::stride]
    x, y = np.meshgrid(bars["x"], bars["y"], indexing="ij")
    _bars(axes, x, y, bars.values, 0.7 * stride * Grid.of(field).step, COLOURS[1])
    axes.add_collection(LineCollection(field_lines(orientation), colors=COLOURS[0], linewidths=1))
    _frame(axes, field)


def cocircular_pattern(result: Gridded, *, axes: Given = None) -> Figure:
    """Where, at each distance, an edge of each angle is most probable (Fig. 12).

    Co-circular edges of angle θ lie on the grey line at θ/2. Two axes for a fit, and otherwise one.
    """
    fields = shown(result)
    figure, (row,) = panels(axes, (1, len(fields)), (4.6 * len(fields), 4.4))
    for panel, (label, field) in zip(row, fields.items(), strict=True):
        grid, near = Grid.of(field), within_quarter_turn(field)
        reach = 0.95 * np.abs([grid.x, grid.y]).min()
        rings = reach * np.outer([1, -1], np.linspace(0.25, 1, 6)).reshape(-1, 1)  # ahead, behind
        circle = rings * np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 181))
        where = (circle.real - grid.x[0]) / grid.step, (circle.imag - grid.y[0]) / grid.step
        stride = max(1, grid.angles // 16)
        for index in range(near.sizes["theta"] // 2 % stride, near.sizes["theta"], stride):
            theta, plane = float(near["theta"][index]), np.nan_to_num(near.values[..., index])
            best = circle[range(len(rings)), map_coordinates(plane, where, order=1).argmax(axis=1)]
            panel.axline((0, 0), slope=np.tan(theta / 2), color="0.85", linewidth=0.8, zorder=0)
            _bars(panel, best.real, best.imag, np.full(len(best), theta), reach / 11, "black")
        _frame(panel, field)
        panel.set_title(label, fontsize="medium")
    return figure


def _bars(
    axes: Axes, x: np.ndarray, y: np.ndarray, theta: np.ndarray, length: float, colour: str
) -> None:
    seen = np.isfinite(theta)
    ends = (x + 1j * y)[seen, None] + length * np.exp(1j * theta[seen, None]) * [-0.5, 0.5]
    segments = list(np.stack([ends.real, ends.imag], axis=-1))
    axes.add_collection(LineCollection(segments, colors=colour, linewidths=1))


def _frame(axes: Axes, field: xr.DataArray) -> None:
    grid = Grid.of(field)
    half = np.ptp(grid.x) / 32
    axes.plot([-half, half], [0, 0], color="black", linewidth=3)  # the reference edge
    axes.set(**plane_labels(field), aspect="equal", xlim=grid.x, ylim=grid.y)

"""What the figures share: colours, labels, and the fields that a result has to show."""

import io
from fractions import Fraction
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from rototrans.fitting.comparison import Comparison
from rototrans.model.grid import DIMS
from rototrans.runtime.errors import InputError

COLOURS = ("#1f63b0", "#d1362c")  # the paper's: histogram blue, model red
X, Y, THETA, SIGMA = "x (px)", "y (px)", "θ (rad)", "σ (rad/√px)"
_DPI = 100

Gridded = Any
"""A `Fit` or its mixture, a `Histogram`, a `Solution`, or a DataArray over x, y and theta."""


class NotebookFigure(Figure):
    """A figure that a notebook shows although pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
        return png.getvalue()


def new_figure(width: float, height: float) -> NotebookFigure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def fields(result: Gridded) -> dict[str, xr.DataArray]:
    """The fields by label. A fit's are its histogram, less the background, and its model."""
    if isinstance(result, Comparison):
        label = "histogram − background" if result.background.any() else "histogram"
        seen = result.density.notnull()
        return {label: result.density - result.background, "model": result.contour.where(seen)}
    for name, label in (("density", "histogram"), ("total", "model")):
        if hasattr(result, name):
            return {label: getattr(result, name)}
    if isinstance(result, xr.DataArray) and set(result.dims) == set(DIMS):
        return {"field": result.transpose(*DIMS)}
    raise InputError(
        "this figure needs a fit, a histogram, a solution or a DataArray over x, y and theta; "
        f"got {type(result).__name__}"
    )


def within_quarter_turn(field: xr.DataArray) -> xr.DataArray:
    """The slices with |theta| ≤ π/2."""
    return field.isel(theta=np.abs(field["theta"].values) < np.pi / 2 + 1e-9)


def angle_label(theta: float) -> str:
    """Such as −3π/16."""
    ratio = Fraction(theta / np.pi).limit_denominator(720)
    if not ratio:
        return "0"
    top = "" if abs(ratio.numerator) == 1 else str(abs(ratio.numerator))
    return "−" * (ratio < 0) + f"{top}π" + f"/{ratio.denominator}" * (ratio.denominator > 1)


def angle_ticks(axis: Axis, reach: float = np.pi) -> None:
    ticks = np.linspace(-reach, reach, 5).tolist()
    axis.set_ticks(ticks, labels=[angle_label(tick) for tick in ticks])


def label_space(axes: Any, title: str) -> None:
    """Label 3-D axes over x, y and |theta| ≤ π/2."""
    axes.set(xlabel=X, ylabel=Y, zlabel=THETA, zlim=(-np.pi / 2, np.pi / 2), title=title)
    axes.locator_params(nbins=4)
    angle_ticks(axes.zaxis, np.pi / 2)
    axes.zaxis.reset_ticks()  # or older matplotlib lays the labels out unprojected
    axes.set_box_aspect(None, zoom=0.85)

"""The fields that a result has to show, in the unit of its pixel size."""

from typing import Any

import numpy as np
import xarray as xr

from rototrans.fitting.comparison import Comparison
from rototrans.fitting.lengths import Lengths
from rototrans.model.grid import DIMS
from rototrans.runtime.errors import InputError

Gridded = Any
"""A `Fit` or its mixture, a `Histogram`, a `Solution`, or a DataArray over x, y and theta."""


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


def lengths_of(result: Gridded) -> Lengths:
    return Lengths(getattr(result, "pixel_size", None))


def in_unit(field: xr.DataArray, lengths: Lengths) -> xr.DataArray:
    """The field over x and y in the unit."""
    unit = {"units": lengths.unit}
    return field.assign_coords({n: (n, lengths.convert(n, field[n].values), unit) for n in "xy"})


def shown(result: Gridded) -> dict[str, xr.DataArray]:
    """`fields`, in the result's unit."""
    return {label: in_unit(field, lengths_of(result)) for label, field in fields(result).items()}


def plane_labels(field: xr.DataArray) -> dict[str, str]:
    """The xlabel and ylabel of a field's plane."""
    return {f"{n}label": f"{n} ({field[n].attrs.get('units', 'px')})" for n in "xy"}

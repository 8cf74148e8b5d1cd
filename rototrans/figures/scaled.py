"""Fields and axis labels in the unit of a result's pixel size."""

import xarray as xr

from rototrans.figures.common import Gridded, fields
from rototrans.fitting.lengths import Lengths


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

"""The default grid round some points, and a field as seen in the plane."""

import numpy as np
import xarray as xr

from rototrans.model.grid import Grid

WIDEST = 512  # nodes along a side of a default grid


def covering_grid(xy: np.ndarray, margin: float, step: float, angles: int) -> Grid:
    """A grid that reaches `margin` past the points, with nodes at multiples of its step."""
    low, high = xy.min(axis=0) - margin, xy.max(axis=0) + margin
    step = max(step, (high - low).max() / (WIDEST - 3))
    low, high = np.floor(low / step) * step, (np.ceil(high / step) + 0.5) * step
    return Grid((low[0], high[0]), (low[1], high[1]), step, angles)


def marginal(field: xr.DataArray) -> xr.DataArray:
    """∫ field dθ."""
    return (field.sum("theta", skipna=False) * (2 * np.pi / field.sizes["theta"])).rename(
        "marginal"
    )

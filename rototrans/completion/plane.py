"""The default grid round some points, and a field as seen in the plane."""

import math

import numpy as np
import xarray as xr

from rototrans.completion.options import ANGLES
from rototrans.model.grid import Grid

WIDEST = 512  # nodes along a side of a default grid


def covering_grid(xy: np.ndarray, margin: float, step: float, angles: int) -> Grid:
    """A grid that reaches `margin` past the points, with nodes at multiples of its step."""
    low, high = xy.min(axis=0) - margin, xy.max(axis=0) + margin
    step = max(step, (high - low).max() / (WIDEST - 3))
    low, high = np.floor(low / step) * step, (np.ceil(high / step) + 0.5) * step
    return Grid((low[0], high[0]), (low[1], high[1]), step, angles)


def display_grid(
    shape: tuple[int, int] | None, xy: np.ndarray, busy: np.ndarray, margin: float, step: float
) -> Grid:
    """The pixels of an image of this shape, or else the spots `xy` near the `busy` ones."""
    if shape is not None:
        return Grid((0, shape[1] - 1), (0, shape[0] - 1), math.ceil(max(shape) / WIDEST), ANGLES)
    low, high = busy.min(axis=0), busy.max(axis=0)
    near = np.abs(xy - (low + high) / 2).max(axis=1) < 1.5 * (high - low).max()
    return covering_grid(xy[near], margin, step, ANGLES)


def marginal(field: xr.DataArray) -> xr.DataArray:
    """∫ field dθ."""
    return (field.sum("theta", skipna=False) * (2 * np.pi / field.sizes["theta"])).rename(
        "marginal"
    )

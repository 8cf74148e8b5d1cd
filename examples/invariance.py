"""Measuring how far a field is from following a rigid motion of its input."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates

from rototrans.model.grid import Grid
from rototrans.model.group import compose


def motion_error(before: xr.DataArray, after: xr.DataArray, motion: ArrayLike) -> float:
    """The relative l2 distance from `before` to `after` moved back by the motion (x, y, theta).

    `after` is interpolated, by a Fourier series in θ and quintic splines in the plane, so its grid
    must resolve it. Nodes that the motion takes off that grid are left out.
    """
    there = Grid.of(after)
    nodes = compose(motion, Grid.of(before).points[:: there.angles])
    index = (nodes[:, :2] - (there.x[0], there.y[0])) / there.step
    inside = ((index >= 0) & (index <= np.array(there.shape[:2]) - 1)).all(axis=1)
    harmonics = np.fft.rfft(after.values)
    harmonics *= np.exp(1j * np.arange(harmonics.shape[2]) * np.asarray(motion)[2])
    planes = np.fft.irfft(harmonics, there.angles).transpose(2, 0, 1)
    moved = [map_coordinates(plane, index[inside].T, order=5, mode="mirror") for plane in planes]
    original = before.values.reshape(-1, there.angles)[inside]
    return float(np.linalg.norm(np.transpose(moved) - original) / np.linalg.norm(original))

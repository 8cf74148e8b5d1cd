"""The bins that a fit compares, their weights, and the background under them."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from rototrans.fitting.options import MAX_FIT_POINTS, Protocol
from rototrans.histogram.result import Histogram
from rototrans.model.grid import DIMS, Grid
from rototrans.runtime.errors import InputError, LimitError

_LEAST_ORBITS = 24


class Bins:
    """The bins with a weight above 0, folded by the model's symmetries.

    Model and background are equal at (x, y, θ), (-x, -y, θ) and (x, -y, -θ). So least squares
    needs one value for each such orbit, and a quarter of the work.

    Attributes:
        flat: The bins, as flat indices into the grid.
        orbit: The orbit of each bin.
        first: One flat index for each orbit.
        weights: The factor on each bin's residual.
    """

    def __init__(self, grid: Grid, weights: np.ndarray, background: str) -> None:
        self.flat = np.flatnonzero(weights)
        self.weights = weights.ravel()[self.flat]
        self.first, self.orbit = np.unique(orbits(grid).ravel()[self.flat], return_inverse=True)
        if len(self.first) < _LEAST_ORBITS:
            raise InputError(
                f"only {len(self.flat)} bins are left to fit; widen the mask or the ring between "
                "inner_radius and outer_radius, or count over a larger radius or more angles"
            )
        squares = np.bincount(self.orbit, self.weights**2)
        self._root = np.sqrt(squares)
        self._fold = csr_array(
            (self.weights**2 / squares[self.orbit], (self.orbit, self.flat)),
            shape=(len(self.first), weights.size),
        )
        turn = np.abs(self.first % grid.angles - (grid.angles - 1) // 2)
        labels = {"angle": turn, "constant": 0 * turn, "none": turn}[background]
        levels = np.unique(labels) if background != "none" else labels[:0]
        basis = (labels == levels[:, None]) * self._root
        self._backgrounds = basis / np.linalg.norm(basis, axis=1, keepdims=True)

    def fold(self, fields: np.ndarray) -> np.ndarray:
        """The weighted mean over each orbit, of fields[..., x, y, theta]."""
        flat = fields.reshape(-1, self._fold.shape[1])
        return np.stack([self._fold @ row for row in flat]).reshape(*fields.shape[:-3], -1)

    def contrast(self, values: np.ndarray) -> np.ndarray:
        """values[..., orbit], weighted, less the background that fits them best."""
        weighted = values * self._root
        return weighted - (weighted @ self._backgrounds.T) @ self._backgrounds

    def background(self, values: np.ndarray) -> np.ndarray:
        """The background that fits values[orbit] best."""
        return values - self.contrast(values) / self._root


def check_histogram(histogram: Histogram) -> tuple[Grid, np.ndarray]:
    """The histogram's grid and density, if a fit can take them."""
    if not isinstance(histogram, Histogram):
        raise InputError(
            f"a fit needs an rt.Histogram, as rt.cooccurrence and rt.load return; "
            f"got {type(histogram).__name__}"
        )
    if (size := math.prod(histogram.grid.shape)) > MAX_FIT_POINTS:
        raise LimitError(
            f"the histogram has {size:,} bins, over a fit's limit of "
            f"{MAX_FIT_POINTS:,}; use a smaller radius or fewer angles"
        )
    return histogram.grid, histogram.density.values


def default_radius(histogram: Histogram, rules: Protocol) -> float:
    """The protocol's inner radius, grown with a wider edge filter, but within half of the grid."""
    width = max(histogram.settings.filter_width, 1.0) if histogram.settings else 1.0
    return min(rules.inner_radius * width, np.abs([histogram.grid.x, histogram.grid.y]).max() / 2)


def bin_weights(
    density: xr.DataArray, rules: Protocol, mask: ArrayLike | None, weights: ArrayLike | None
) -> np.ndarray:
    """The factor on each bin's residual; 0 outside the mask and where nothing is seen."""
    turn = np.abs(density["theta"].values)
    if mask is None:
        chosen = (turn > 0) & (turn < rules.widest_turn - 1e-9)
    elif not np.isin(chosen := _on_grid("mask", mask, density), (0, 1)).all():
        raise InputError("mask must hold True and False only; give other factors as weights")
    factors = 1.0 if weights is None else _on_grid("weights", weights, density)
    kept = np.where(np.isfinite(density.values) & (chosen > 0), factors, 0.0)
    if not (np.isfinite(kept) & (kept >= 0)).all():
        raise InputError("weights must be finite and 0 or more in the bins to fit; mask the others")
    return kept / (kept.max() or 1)


def _on_grid(name: str, values: ArrayLike, density: xr.DataArray) -> np.ndarray:
    try:
        if isinstance(values, xr.DataArray):
            values = xr.align(values, density, join="exact")[0]
            values = values.broadcast_like(density).transpose(*DIMS)
        array = np.asarray(values, dtype=float)
        if array.ndim == 1:
            raise ValueError("which axis one dimension means is ambiguous")
        return np.broadcast_to(array[..., None] if array.ndim == 2 else array, density.shape)
    except (TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{name} must lie on the histogram's grid, of shape {density.shape}: {cause}"
        ) from None


def radii(grid: Grid) -> np.ndarray:
    """The distance from the origin, indexed [x, y, 1]."""
    x, y, _ = grid.axes
    return np.hypot(x[:, None], y)[..., None]


@lru_cache(maxsize=1)
def orbits(grid: Grid) -> np.ndarray:
    """For each node, the least flat index among its mirror images."""
    index = np.arange(np.prod(grid.shape)).reshape(grid.shape)
    if not grid.symmetric:  # an imported histogram may be off centre
        return index
    opposite = (2 * ((grid.angles - 1) // 2) - np.arange(grid.angles)) % grid.angles
    index = np.minimum(index, index[:, ::-1, opposite])
    return np.minimum(index, index[::-1, ::-1])

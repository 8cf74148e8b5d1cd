"""The bins that a fit compares, their weights, and the background under them."""

import math
from functools import lru_cache

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from rototrans.files.images import IMAGE_SUFFIXES
from rototrans.fitting.options import MAX_FIT_POINTS, Protocol
from rototrans.histogram.result import Histogram
from rototrans.model.grid import DIMS, Grid
from rototrans.runtime.errors import InputError, LimitError

_LEAST_ORBITS = 24
CLUSTER_POWERS = (2, 4)  # of distance, in the background: even, so that it is smooth at the origin
DISTANCE_POWER = 1.25  # in the weights of detected edges; `benchmarks/fitting.py tune` tries others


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
        distance = np.broadcast_to(radii(grid), grid.shape).ravel()[self.first]
        turn = np.abs(np.arange(grid.angles) - (grid.angles - 1) // 2)
        labels = 0 * turn if background == "constant" else turn
        levels = np.unique(labels[self.first % grid.angles]) if background != "none" else labels[:0]
        powers = np.array(CLUSTER_POWERS if background == "clustered" else [])
        # The background's terms: [term, theta], and [term, x, y].
        self._slices = labels == levels[:, None]
        within = np.clip(radii(grid)[..., 0], distance.min(), distance.max()) / distance.max()
        self._rings = within ** powers[:, None, None] - 1
        pixel, angle = np.divmod(self.first, grid.angles)
        rings = self._rings.reshape(len(powers), within.size)[:, pixel]
        self._terms = np.vstack([self._slices[:, angle], rings]) * self._root
        _, sizes, basis = np.linalg.svd(self._terms, full_matrices=False)
        self._backgrounds = basis[sizes > 1e-10 * sizes.max(initial=0)]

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

    def background_parts(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`background` as levels[theta], NaN in slices that have none, plus rings[x, y]."""
        factors = np.linalg.lstsq(self._terms.T, values * self._root)[0]
        levels, rings = np.split(factors, [len(self._slices)])
        has_level = self._slices.any(axis=0) | (not len(levels))
        levels = np.where(has_level, levels @ self._slices, np.nan)
        return levels, np.tensordot(rings, self._rings, 1)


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


def from_images(histogram: Histogram) -> bool:
    """Whether an edge filter found the edges. One that was computed elsewhere is taken to be so."""
    if histogram.settings is None or any(source.kurtosis > 0 for source in histogram.sources):
        return True
    # Format 1 kept no kurtosis. Curves may have a picture's name too, but have no polarity.
    names = (source.name.lower() for source in histogram.sources if ": " not in source.name)
    named = any(name.startswith("image ") or name.endswith(IMAGE_SUFFIXES) for name in names)
    return named and histogram.settings.polarity


def default_radius(histogram: Histogram, rules: Protocol) -> float:
    """The protocol's inner radius, grown with a wider edge filter, but within half of the grid."""
    width = max(histogram.settings.filter_width, 1.0) if histogram.settings else 1.0
    return min(rules.inner_radius * width, np.abs([histogram.grid.x, histogram.grid.y]).max() / 2)


def count_weights(histogram: Histogram, detected: bool) -> np.ndarray:
    """One over each bin's counting error, with a floor so that empty bins do not rule the fit.

    The neighbourhood of a `detected` edge is shaped by the filter, so distant bins weigh more.
    """
    density, orbit = histogram.density.values, orbits(histogram.grid).ravel()
    seen = np.isfinite(density).ravel()
    sums = np.bincount(orbit, np.where(seen, density.ravel(), 0))
    mean = np.maximum(sums / np.maximum(np.bincount(orbit, seen), 1), 0)[orbit]
    floor = max(np.median(mean[seen]), 0.1 * np.mean(mean[seen])) or 1.0
    exposure = histogram.exposure.sum(axis=0)[..., None]
    weights = np.sqrt(exposure / (mean.reshape(density.shape) + floor))
    return weights * np.maximum(radii(histogram.grid), 1) ** (DISTANCE_POWER * detected)


def bin_weights(
    density: xr.DataArray, rules: Protocol, mask: ArrayLike | None, weights: ArrayLike
) -> np.ndarray:
    """The factor on each bin's residual; 0 outside the mask and where nothing is seen."""
    turn = np.abs(density["theta"].values)
    if mask is None:
        chosen = (turn >= rules.turns[0]) & (turn < rules.turns[1] + 1e-9)
    elif not np.isin(chosen := _on_grid("mask", mask, density), (0, 1)).all():
        raise InputError("mask must hold True and False only; give other factors as weights")
    factors = _on_grid("weights", weights, density)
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
    index = np.minimum(index, index[:, ::-1, grid.opposite_angles])
    return np.minimum(index, index[::-1, ::-1])

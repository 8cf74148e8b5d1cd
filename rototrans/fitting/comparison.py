"""A histogram beside a model's field and a background."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from rototrans.files.units import PixelSize
from rototrans.fitting.lengths import Lengths
from rototrans.fitting.measurement import Measured
from rototrans.histogram.result import Histogram
from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError

_LEAST_PREDICTION = 1e-3  # of the mean: least squares can leave an empty bin below 0


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """density ≈ contour + background, over the bins whose weight is above 0.

    Attributes:
        contour: The model's field times its scale, on the whole grid. With next to no decay
            its level is arbitrary, so its least value is counted as background.
        background: Over theta, and over x and y too if it is "clustered". In a slice that was not
            fitted, its level is the mean of what the rest leaves.
        measured: The parameters of the model and of the edge filter, in px.
    """

    density: xr.DataArray
    weights: xr.DataArray
    contour: xr.DataArray
    background: xr.DataArray
    measured: Measured
    pixel_size: PixelSize | None

    @property
    def model(self) -> Model:
        """The model with the least error, in px, whether or not it is an estimate."""
        return self.measured.model

    @property
    def lengths(self) -> Lengths:
        return Lengths(self.pixel_size)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.density)

    @property
    def mask(self) -> xr.DataArray:
        """True in the fitted bins."""
        return (self.weights > 0).rename("mask")

    @property
    def prediction(self) -> xr.DataArray:
        """contour + background."""
        return (self.contour + self.background).rename("prediction")

    @property
    def residual(self) -> xr.DataArray:
        """density - prediction in the fitted bins, NaN elsewhere."""
        return (self.density - self.prediction).where(self.mask).rename("residual")

    @property
    def relative_error(self) -> float:
        """‖weights × residual‖ / ‖weights × density‖."""
        return self._error(self.density.values)

    @property
    def rms_over_max(self) -> float:
        """The residual's root mean square over the largest fitted bin."""
        bins = self.mask.values
        residual = self.residual.values[bins]
        return float(np.sqrt(np.mean(residual**2)) / self.density.values[bins].max())

    def error_on(self, histogram: Histogram) -> float:
        """`relative_error` against another histogram, with nothing fitted again."""
        return self._error(self._density_of(histogram))

    def divergence_on(self, histogram: Histogram) -> float:
        """The Kullback-Leibler divergence of a histogram from the prediction, in bits a pair.

        Both are taken over the fitted bins, and scaled to sum to 1 there.
        """
        density = self._density_of(histogram)
        bins = self.mask.values & np.isfinite(density)
        seen, expected = density[bins] / density[bins].sum(), self.prediction.values[bins]
        expected = np.maximum(expected, _LEAST_PREDICTION * expected.mean())
        return float(seen[seen > 0] @ np.log2((seen / expected * expected.sum())[seen > 0]))

    def _density_of(self, histogram: Histogram) -> np.ndarray:
        if histogram.grid != self.grid:
            raise InputError("the histogram's radius and angles must be those of the fitted one")
        return histogram.density.values

    def _error(self, density: np.ndarray) -> float:
        bins = self.mask.values & np.isfinite(density)
        residual, weights = (self.prediction.values - density)[bins], self.weights.values[bins]
        return float(np.linalg.norm(weights * residual) / np.linalg.norm(weights * density[bins]))


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Comparison):
    """contour = Σ scales × the field of each sigma; `model` holds the other parameters."""

    scales: xr.DataArray

    @property
    def distribution(self) -> xr.DataArray:
        """The share of the contours' length at each sigma; sums to 1."""
        return (self.scales / (float(self.scales.sum()) or 1)).rename("share")

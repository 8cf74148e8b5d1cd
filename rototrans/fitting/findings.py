"""The numbers that a fit finds, and which of them the data determine."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from rototrans.fitting.comparison import Comparison, Mixture
from rototrans.fitting.intervals import interval
from rototrans.fitting.measurement import Measured
from rototrans.fitting.options import DETERMINED, HAS_MODEL, HEADLINE, LENGTH_ONLY

_BESIDE_SIGMA = ("correlation_length", "source_width", "source_angle", "stray_share", "twin_share")


def reported(model: Measured, status: str, name: str) -> float:
    """The model's attribute, in px, or NaN if a fit of this status does not determine it."""
    known = status in DETERMINED or (status == LENGTH_ONLY and name in _BESIDE_SIGMA)
    return float(getattr(model, name)) if known else math.nan


class Variation(NamedTuple):
    """The fit with one setting changed. What `status` leaves undetermined is NaN."""

    setting: str
    value: str
    sigma: float
    relative_error: float
    status: str
    alpha: float = math.nan
    correlation_length: float = math.nan

    @property
    def label(self) -> str:
        return f"{self.setting.replace('_', ' ')} {self.value}"


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Comparison):
    """What `fit` found.

    `model`, `bounds`, `samples`, `settings` and the grid are in px. Every other length is in
    `unit`, which is that of the histogram's pixel size if it has one.

    Attributes:
        status: "estimate", "correlation length only", "no contour signal", "minimum at the end of
            the range" or "fixed".
        reason: Why sigma is not determined, if it is not.
        caveats: What weakens the estimate: bounds that bind, and searches that did not converge.
        samples: The free parameters of each bootstrap sample.
        bounds: The free parameters and their ranges.
        at_bounds: Those that ended at a bound.
        error_curve: The least relative error at each sigma.
        background_error: The relative error of the background alone.
        sensitivity: The fit again, with one setting changed at a time.
        rivals: On the same bins: "mumford", the best model with alpha 2, and "paper", the best with
            the paper's sigma too. `analyze` adds "finite_elements", its solution of `model`.
    """

    status: str
    reason: str
    caveats: tuple[str, ...]
    scale: float
    samples: xr.DataArray
    bounds: dict[str, tuple[float, float]]
    at_bounds: tuple[str, ...]
    error_curve: xr.DataArray
    background_error: float
    sensitivity: tuple[Variation, ...]
    rivals: dict[str, Comparison]
    mixture: Mixture | None
    settings: dict[str, Any]

    @property
    def unit(self) -> str:
        """Of length."""
        return self.lengths.unit

    @property
    def has_model(self) -> bool:
        """Whether `model` describes the contours, even if some of its parameters are uncertain."""
        return self.status in HAS_MODEL

    @property
    def sigma(self) -> float:
        """In rad/√unit; NaN if `status` says that there is no estimate."""
        return self._value("sigma")

    @property
    def alpha(self) -> float:
        """2 for smooth contours; the lower, the more they turn at corners."""
        return self._value("alpha")

    @property
    def persistence_length(self) -> float:
        """2/sigma²."""
        return self._value("persistence_length")

    @property
    def correlation_length(self) -> float:
        """1 / (decay + sigma²/2): how far a contour goes before it has turned or ended."""
        return self._value("correlation_length")

    @property
    def parameters(self) -> dict[str, float]:
        """Those of the model and of the edge filter, and the scale; NaN where undetermined."""
        return {name: self._value(name) for name in asdict(self.measured)} | {"scale": self.scale}

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95%, from a bootstrap over images, for sigma, alpha and both lengths; else NaNs."""
        return {
            name: interval(name, self._value(name), self.resampled(name), self.settings["n_groups"])
            for name in (*HEADLINE, "persistence_length")
        }

    @property
    def sigma_interval(self) -> tuple[float, float]:
        return self.intervals["sigma"]

    def resampled(self, name: str) -> np.ndarray:
        """A parameter or length in each bootstrap sample; empty if the fit holds it fixed."""
        varied = {"persistence_length": {"sigma"}, "correlation_length": {"sigma", "decay"}}
        if not varied.get(name, {name}) & self.bounds.keys():
            return np.empty(0)
        fixed = asdict(self.measured)
        rows = (dict(zip(self.bounds, row, strict=True)) for row in self.samples.values.tolist())
        values = [getattr(Measured(**fixed | row), name) for row in rows]
        return self.lengths.convert(name, np.array(values))

    def variation(self, setting: str, value: str) -> Variation:
        """This fit as a row of another's `sensitivity`."""
        numbers = {name: getattr(self, name) for name in (*HEADLINE, "relative_error", "status")}
        return Variation(setting, value, **numbers)

    def _value(self, name: str) -> float:
        return self.lengths.convert(name, reported(self.measured, self.status, name))

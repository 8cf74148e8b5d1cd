"""The result of a fit."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import xarray as xr

from rototrans.files.storage import Stored, model_from
from rototrans.fitting import summary
from rototrans.fitting.options import ESTIMATE, FIXED
from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError

if TYPE_CHECKING:
    from rototrans.histogram.result import Histogram

_SETTINGS = {
    "protocol": str,
    "background": str,
    "inner_radius": float,
    "method": str,
    "boundary": str,
    "polarity": int,
    "n_images": int,
    "n_groups": int,
}


def _reported(sigma: float, status: str) -> float:
    return sigma if status in (ESTIMATE, FIXED) else math.nan


class Variation(NamedTuple):
    """The fit with one setting changed. `sigma` is NaN unless `status` says it is an estimate."""

    setting: str
    value: str
    sigma: float
    relative_error: float
    status: str

    @property
    def label(self) -> str:
        return f"{self.setting.replace('_', ' ')} {self.value}"

    @classmethod
    def of(cls, setting: str, value: str, sigma: float, error: float, status: str) -> Variation:
        return cls(setting, value, _reported(sigma, status), error, status)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """density ≈ contour + background, over the bins whose weight is above 0.

    Attributes:
        contour: The model's field times its scale, on the whole grid.
        background: A level for each theta. In a slice that was not fitted, it is the mean of
            density - contour.
    """

    density: xr.DataArray
    weights: xr.DataArray
    contour: xr.DataArray
    background: xr.DataArray
    model: Model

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
        """‖residual‖ / ‖density‖ over the fitted bins, unweighted."""
        return self._error(self.density.values)

    @property
    def rms_over_max(self) -> float:
        """The residual's root mean square over the largest fitted bin."""
        observed = self.density.values[self.mask.values]
        return self.relative_error * float(np.sqrt(np.mean(observed**2)) / observed.max())

    def error_on(self, histogram: Histogram) -> float:
        """`relative_error` against another histogram, with nothing fitted again."""
        if histogram.grid != self.grid:
            raise InputError("the histogram's radius and angles must be those of the fitted one")
        return self._error(histogram.density.values)

    def _error(self, density: np.ndarray) -> float:
        bins = self.mask.values & np.isfinite(density)
        residual = (self.prediction.values - density)[bins]
        return float(np.linalg.norm(residual) / np.linalg.norm(density[bins]))


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Comparison):
    """contour = Σ scales × the field of each sigma; `model` holds the other parameters."""

    scales: xr.DataArray

    @property
    def distribution(self) -> xr.DataArray:
        """The share of the contours' length at each sigma; sums to 1."""
        return (self.scales / (float(self.scales.sum()) or 1)).rename("share")


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Comparison, Stored):
    """What `fit` found. Print it for a summary.

    Attributes:
        model: The parameters with the least error, whether or not they are an estimate.
        status: "estimate", "no contour signal", "minimum at the end of the range" or "fixed".
        sigma_interval: 95%, from a bootstrap over images; NaNs where there is none.
        samples: The free parameters of each bootstrap sample.
        bounds: The free parameters and their ranges.
        at_bounds: Those that ended at a bound.
        error_curve: The least relative error at each sigma, with the user's weights if any.
        background_error: The relative error of the background alone.
        sensitivity: The fit again, with one setting changed at a time.
    """

    kind: ClassVar[str] = "fit"

    status: str
    scale: float
    sigma_interval: tuple[float, float]
    samples: xr.DataArray
    bounds: dict[str, tuple[float, float]]
    at_bounds: tuple[str, ...]
    error_curve: xr.DataArray
    background_error: float
    sensitivity: tuple[Variation, ...]
    mixture: Mixture | None
    settings: dict[str, Any]

    @property
    def sigma(self) -> float:
        """In rad/√px; NaN if `status` says that there is no estimate."""
        return _reported(self.model.sigma, self.status)

    @property
    def persistence_length(self) -> float:
        """2/sigma², in px."""
        return 2 / self.sigma**2

    @property
    def parameters(self) -> dict[str, float]:
        """The model's parameters and the scale."""
        return asdict(self.model) | {"sigma": self.sigma, "scale": self.scale}

    def summary(self) -> str:
        """The result as text."""
        return summary.as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """The result but for its fields on the grid, in plain types, with None for NaN."""
        return summary.as_dict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def save_json(self, path: PathLike) -> None:
        """Write `to_json`, atomically."""
        with atomic(path) as draft:
            draft.write_text(self.to_json() + "\n", encoding="utf-8")

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def to_dataset(self) -> xr.Dataset:
        names = list(self.bounds)
        arrays: dict[str, Any] = {
            name: getattr(self, name)
            for name in ("density", "weights", "contour", "background", "error_curve", "samples")
        }
        arrays["bounds"] = ("parameter", "end"), np.reshape(list(self.bounds.values()), (-1, 2))
        arrays["at_bound"] = "parameter", np.isin(names, self.at_bounds)
        arrays["residual"] = self.residual
        for index, (name, kind) in enumerate(_COLUMNS.items()):
            column: np.ndarray = np.array([row[index] for row in self.sensitivity], dtype=kind)
            arrays[f"variation_{name}"] = "variation", column
        if (mixture := self.mixture) is not None:
            arrays["mixture_contour"] = mixture.contour
            arrays["mixture_background"] = mixture.background
            scales = mixture.scales.rename(sigma="mixture_sigma")
            arrays["mixture_scales"] = scales.assign_attrs(asdict(mixture.model))
        numbers = ("status", "scale", "background_error", "relative_error")
        attrs = asdict(self.model) | self.settings | {n: getattr(self, n) for n in numbers}
        attrs["sigma_interval"] = np.array(self.sigma_interval)
        return xr.Dataset(arrays, {"parameter": np.array(names, dtype=str)}, attrs)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        attrs, names = dataset.attrs, dataset["parameter"].values.tolist()
        mixture = None
        if "mixture_scales" in dataset:
            scales = dataset["mixture_scales"].rename(mixture_sigma="sigma").rename("scale")
            mixture = Mixture(**_comparison(dataset, "mixture_", scales.attrs), scales=scales)
        columns = (dataset[f"variation_{name}"].values.tolist() for name in _COLUMNS)
        low, high = map(float, attrs["sigma_interval"])
        return cls(
            **_comparison(dataset, "", attrs),
            status=attrs["status"],
            scale=float(attrs["scale"]),
            sigma_interval=(low, high),
            samples=dataset["samples"],
            bounds=dict(zip(names, map(tuple, dataset["bounds"].values.tolist()), strict=True)),
            at_bounds=tuple(n for n, at in zip(names, dataset["at_bound"], strict=True) if at),
            error_curve=dataset["error_curve"],
            background_error=float(attrs["background_error"]),
            sensitivity=tuple(Variation(*row) for row in zip(*columns, strict=True)),
            mixture=mixture,
            settings={name: kind(attrs[name]) for name, kind in _SETTINGS.items()},
        )


def _comparison(dataset: xr.Dataset, prefix: str, attrs: dict[Any, Any]) -> dict[str, Any]:
    return {
        **{name: dataset[name] for name in ("density", "weights")},
        **{name: dataset[prefix + name].rename(name) for name in ("contour", "background")},
        "model": model_from(attrs),
    }


_COLUMNS = dict(zip(Variation._fields, (str, str, float, float, str), strict=True))

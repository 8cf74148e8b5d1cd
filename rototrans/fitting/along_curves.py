"""`turning`: sigma and alpha measured along traced curves, with no histogram.

After a length s, the model has E cos(m Δθ) = exp(-s turning(m)). So -log E cos(m Δθ) rises in a
straight line with s. Its slope at m = 1 is sigma²/2, and the slopes grow as m^alpha. Each line has
its own intercept, which takes up the tracing's noise and smoothing.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from rototrans.fitting.intervals import check_bootstrap, interval, sampling_note
from rototrans.fitting.lengths import Lengths
from rototrans.fitting.options import BOOTSTRAP, BOUNDS, LEAST_GROUPS
from rototrans.histogram.curves import Curves, as_curves
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, require_positive

_ORDERS = np.arange(1, 5)
_LAGS = 16
_REACH_COSINE = 0.5  # the default lags end where the mean cosine has fallen to this,
_REACH_SHARE = 0.25  # or where only this share of the points has a partner so far on
_LEAST_COSINE = 0.1  # below it, the logarithm is mostly noise
_LEAST_RATE = 1e-9  # 1/px; less is rounding
_NAMES = ("persistence_length", "sigma", "alpha")


@dataclass(frozen=True, eq=False, repr=False)
class Turning:
    """What `turning` measured. Lengths are in `unit`, but those of `model` are in px.

    Attributes:
        cosines: The mean of cos(order × Δθ) over [order, lag].
        prediction: The same by the model, with each order's own intercept.
        samples: sigma and alpha in each bootstrap sample, in px.
    """

    model: Model
    cosines: xr.DataArray
    prediction: xr.DataArray
    samples: np.ndarray
    n_images: int
    lengths: Lengths

    @property
    def unit(self) -> str:
        return self.lengths.unit

    @property
    def sigma(self) -> float:
        """In rad/√unit."""
        return self.lengths.convert("sigma", self.model.sigma)

    @property
    def alpha(self) -> float:
        return self.model.alpha

    @property
    def persistence_length(self) -> float:
        """The length over which the mean of cos Δθ falls to 1/e."""
        return self.lengths.convert("persistence_length", self.model.persistence_length)

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95%, from a bootstrap over images; NaNs where there is none."""
        return {n: interval(n, getattr(self, n), self.resampled(n), self.n_images) for n in _NAMES}

    def resampled(self, name: str) -> np.ndarray:
        """Sigma, alpha or the persistence length in each bootstrap sample."""
        values = [getattr(Model(sigma, alpha=alpha), name) for sigma, alpha in self.samples]
        return self.lengths.convert(name, np.array(values))

    def __repr__(self) -> str:
        length, sigma, alpha = (
            self.lengths.write(name, getattr(self, name), ends)
            for name, ends in self.intervals.items()
        )
        low, high = self.cosines["lag"].values[[0, -1]]
        return (
            f"Persistence length {length}, σ = {sigma}, α = {alpha}, over {low:g} to {high:g} "
            f"{self.unit} of curve; {sampling_note(len(self.samples), self.n_images)}"
        )


def turning(
    curves: Any,
    *,
    lags: tuple[float, float] | None = None,
    bootstrap: int = BOOTSTRAP,
    rng: int | np.random.Generator | None = 0,
    **options: Any,
) -> Turning:
    """Measure sigma and alpha from how the direction of traced curves changes along them.

    Args:
        curves: `Curves`, or the arrays or files that they are made from.
        lags: The least and the greatest distance along a curve to use, in px. By default from the
            tracing's resolution to where the mean of cos Δθ has halved.
        bootstrap, rng: The number of resamples of the images behind the intervals, and their seed.
        options: Those of `Curves` or `Curves.read`.
    """
    check_bootstrap(bootstrap)
    traced = as_curves(curves, **options)
    angles = _Angles(traced)
    low, high = _default_lags(traced, angles) if lags is None else _checked(lags)
    steps = np.unique(np.rint(np.linspace(low, high, _LAGS))).astype(int)
    sums = np.stack([angles.sums(lag) for lag in steps], axis=-1)
    if len(steps) < 3 or not sums[:, 0, -1].any():
        raise InputError(
            f"the curves are too short to follow for {low:g} to {high:g} px, in 3 or more steps "
            "of 1 px; trace longer ones, or state a smaller pixel_size"
        )
    sums = sums[sums[:, 0, 0] > 0]
    cosines = _means(sums.sum(axis=0))
    weights = np.where(cosines > _LEAST_COSINE, cosines**2, 0)
    weights[np.count_nonzero(weights, axis=1) < 3] = 0
    if not weights[:2].any(axis=1).all():
        raise InputError(
            f"the curves lose their direction within {steps[2]} px; give shorter lags, or smooth "
            "a noisy tracing"
        )
    sigma, alpha = _slopes(cosines, steps, weights)
    if sigma**2 / 2 <= _LEAST_RATE:
        raise InputError(
            f"the curves turn no more over {high:g} px than over {low:g} px, so they have no σ"
        )

    groups, samples = len(sums), []
    if groups >= LEAST_GROUPS:
        draws = np.random.default_rng(rng).multinomial(groups, [1 / groups] * groups, bootstrap)
        samples = [_slopes(_means(np.tensordot(draw, sums, 1)), steps, weights) for draw in draws]
    model, lengths = Model(sigma, alpha=alpha), Lengths(traced.pixel_size)
    axes = {
        "order": _ORDERS,
        "lag": ("lag", lengths.convert("lag", steps), {"units": lengths.unit}),
    }
    measured = xr.DataArray(cosines, axes, ("order", "lag"), "cosines")
    shape = np.exp(-np.outer(model.operator.turning(_ORDERS), steps))
    factors = np.sum(shape * cosines, axis=1) / (np.sum(shape**2, axis=1) + 1e-300)
    predicted = measured.copy(data=factors[:, None] * shape).rename("prediction")
    return Turning(model, measured, predicted, np.reshape(samples, (-1, 2)), groups, lengths)


class _Angles:
    """The direction at each px of all the curves, end to end."""

    def __init__(self, curves: Curves) -> None:
        tangents = curves.tangents()
        self.theta = np.concatenate([rows[:, 2] for rows in tangents])
        self._curve = np.repeat(np.arange(len(tangents)), [len(rows) for rows in tangents])
        self._image, self._images = curves.image[self._curve], curves.n_images

    def sums(self, lag: int) -> np.ndarray:
        """The sum of cos(m Δθ) over the pairs `lag` px apart, indexed [image, m], m from 0."""
        first = np.flatnonzero(self._curve[lag:] == self._curve[:-lag])
        turns, image = self.theta[first + lag] - self.theta[first], self._image[first]
        columns = [np.bincount(image, np.cos(m * turns), self._images) for m in (0, *_ORDERS)]
        return np.column_stack(columns)


def _default_lags(curves: Curves, angles: _Angles) -> tuple[float, float]:
    high = 4
    while True:
        count, cosine = angles.sums(further := math.ceil(1.2 * high)).sum(axis=0)[:2]
        if count <= _REACH_SHARE * len(angles.theta) or cosine < _REACH_COSINE * count:
            break
        high = further
    spacing = curves.lengths.sum() / sum(len(curve) for curve in curves)
    resolution = max(2.0, spacing, 3 * curves.smoothing)
    return math.ceil(min(resolution, high / 3)), high


def _checked(lags: tuple[float, float]) -> tuple[float, float]:
    ends = [require_positive("each of lags", end) for end in np.ravel(lags).tolist()]
    if len(ends) != 2 or not 1 <= ends[0] < ends[1]:
        raise InputError(f"lags must be (low, high) in px, with 1 ≤ low < high; got {lags}")
    return ends[0], ends[1]


def _means(sums: np.ndarray) -> np.ndarray:
    """[order, lag], from sums [m, lag]; NaN where there is no pair."""
    return sums[1:] / np.where(sums[0] > 0, sums[0], np.nan)


def _slopes(cosines: np.ndarray, lags: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Sigma and alpha, by weighted regression of -log cosines[order, lag]."""
    weights = weights * np.isfinite(cosines)
    centred = lags - (weights @ lags / (weights.sum(axis=1) + 1e-300))[:, None]
    spread = np.sum(weights * centred**2, axis=1)
    logs = np.log(np.fmax(cosines, _LEAST_COSINE / 10))
    rates = np.maximum(
        -np.sum(weights * centred * logs, axis=1) / (spread + 1e-300), _LEAST_RATE / 2
    )
    trust = spread * rates**2 * np.log(_ORDERS)
    alpha = trust @ np.log(rates / rates[0]) / (trust @ np.log(_ORDERS) + 1e-300)
    return math.sqrt(2 * rates[0]), float(np.clip(alpha, *BOUNDS["alpha"]))

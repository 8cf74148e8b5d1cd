"""Least squares over the nonlinear parameters; the scale and background are solved for exactly."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from rototrans.fitting.options import PairModel

Misfit = Callable[[PairModel], np.ndarray]
"""The weighted residual of a model, at its best scale and background."""

# Added before the logarithm is taken: below these, the field hardly changes.
_OFFSETS = {"sigma": 0.1, "decay": 0.02, "reversed_share": 1.0}
_CURVE_POINTS_PER_DECADE = 7


@dataclass(frozen=True)
class Space:
    """The free parameters within their bounds, as a vector of logarithms; `base` gives the rest."""

    base: PairModel
    bounds: Mapping[str, tuple[float, float]]

    @property
    def ends(self) -> np.ndarray:
        """Rows low and high."""
        return np.log(np.reshape(list(self.bounds.values()), (-1, 2)).T + self._offsets)

    @property
    def _offsets(self) -> np.ndarray:
        return np.array([_OFFSETS.get(name, 0.0) for name in self.bounds])

    def vector(self, model: PairModel) -> np.ndarray:
        values = np.array([getattr(model, name) for name in self.bounds])
        return np.clip(np.log(values + self._offsets), *self.ends)

    def values(self, vectors: np.ndarray) -> np.ndarray:
        limits = np.reshape(list(self.bounds.values()), (-1, 2)).T
        return np.clip(np.exp(vectors) - self._offsets, *limits)

    def model(self, vector: np.ndarray) -> PairModel:
        return replace(self.base, **dict(zip(self.bounds, self.values(vector), strict=True)))

    def holding(self, sigma: float) -> Space:
        """The same space with sigma fixed."""
        others = {name: ends for name, ends in self.bounds.items() if name != "sigma"}
        return Space(replace(self.base, sigma=sigma), others)

    def at_bounds(self, model: PairModel) -> tuple[str, ...]:
        """The free parameters that have stopped at a bound."""
        near = (np.abs(self.ends - self.vector(model)) < 2e-3).any(axis=0)
        return tuple(name for name, stopped in zip(self.bounds, near, strict=True) if stopped)


def descend(
    misfit: Misfit, space: Space, start: PairModel, tol: float = 1e-6
) -> tuple[PairModel, float]:
    """The local minimum below `start`, to a relative `tol` in the sum of squares, and that sum."""
    if not space.bounds:
        return space.base, float(np.sum(misfit(space.base) ** 2))
    found = least_squares(
        lambda vector: misfit(space.model(vector)),
        space.vector(start),
        bounds=tuple(space.ends),
        method="dogbox",
        ftol=tol,
        xtol=math.sqrt(tol) / 30,
        gtol=1e-13,
        max_nfev=40,
    )
    return space.model(found.x), 2 * found.cost


def minimise(misfit: Misfit, space: Space, step: float) -> tuple[PairModel, np.ndarray]:
    """The best model, and rows of (sigma, least sum of squares at that sigma) across its range.

    With a `step`, sigma takes its multiples only.
    """
    if "sigma" not in space.bounds:
        model, cost = descend(misfit, space, space.base)
        return model, np.array([[model.sigma, cost]])
    low, high = space.bounds["sigma"]
    if step and len(space.bounds) == 1:
        multiples = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
        sigmas = np.unique(np.append(multiples, (low, high)).round(12))
        costs = [descend(misfit, space.holding(sigma), space.base)[1] for sigma in sigmas]
        return replace(space.base, sigma=sigmas[np.argmin(costs)]), np.column_stack([sigmas, costs])

    sigmas = np.geomspace(low, high, 3 + round(_CURVE_POINTS_PER_DECADE * math.log10(high / low)))
    start = space.model(space.vector(space.base))
    starts = [replace(start, sigma=sigma) for sigma in sigmas[::2]]
    best = descend(misfit, space, min(starts, key=lambda model: np.sum(misfit(model) ** 2)))
    profile = []
    for side in (sigmas[sigmas < best[0].sigma][::-1], sigmas[sigmas > best[0].sigma]):
        model = best[0]
        for sigma in side:
            model, cost = descend(misfit, space.holding(sigma), model, tol=2e-2)
            profile.append((model, cost))
    rival = min(profile, key=lambda found: found[1])
    if rival[1] < best[1]:  # the first descent found a local minimum
        profile.append(best)
        best = descend(misfit, space, rival[0])
    curve = {model.sigma: cost for model, cost in [*profile, best]}
    return best[0], np.array(sorted(curve.items()))

"""Least squares over the nonlinear parameters; the scale and background are solved for exactly."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import lsq_linear

from rototrans.model.parameters import Model

Misfit = Callable[[Model], np.ndarray]
"""The weighted residual of a model, at its best scale and background."""

# Added before the logarithm is taken: below these, the field hardly changes.
_OFFSETS = {"sigma": 0.1, "decay": 0.02}
_CURVE_POINTS_PER_DECADE = 6
_STEP = 1e-7
_FIRST_RADIUS = 0.7
_MOST_ROUNDS = 60


@dataclass(frozen=True)
class Space:
    """The free parameters within their bounds, as a vector of logarithms; `base` gives the rest."""

    base: Model
    bounds: Mapping[str, tuple[float, float]]

    @cached_property
    def ends(self) -> np.ndarray:
        """Rows low and high."""
        return np.log(self._limits + self._offsets)

    @cached_property
    def _limits(self) -> np.ndarray:
        return np.reshape(list(self.bounds.values()), (-1, 2)).T

    @cached_property
    def _offsets(self) -> np.ndarray:
        return np.array([_OFFSETS.get(name, 0.0) for name in self.bounds])

    def vector(self, model: Model) -> np.ndarray:
        values = np.array([getattr(model, name) for name in self.bounds])
        return np.clip(np.log(values + self._offsets), *self.ends)

    def values(self, vectors: np.ndarray) -> np.ndarray:
        return np.clip(np.exp(vectors) - self._offsets, *self._limits)

    def model(self, vector: np.ndarray) -> Model:
        return replace(self.base, **dict(zip(self.bounds, self.values(vector), strict=True)))

    def holding(self, sigma: float) -> Space:
        """The same space with sigma fixed."""
        others = {name: ends for name, ends in self.bounds.items() if name != "sigma"}
        return Space(replace(self.base, sigma=sigma), others)

    def at_bounds(self, model: Model) -> tuple[str, ...]:
        """The free parameters that have stopped at a bound."""
        near = (np.abs(self.ends - self.vector(model)) < 2e-3).any(axis=0)
        return tuple(name for name, stopped in zip(self.bounds, near, strict=True) if stopped)


def descend(misfit: Misfit, space: Space, start: Model, tol: float = 1e-6) -> tuple[Model, float]:
    """The local minimum below `start`, to a relative `tol` in the sum of squares, and that sum.

    Gauss-Newton in a trust box. SciPy's bounded methods take twice as many fields, or stall in the
    flat valley that photographs have along a bound.
    """
    where, (low, high), radius = space.vector(start), space.ends, _FIRST_RADIUS
    here = misfit(space.model(where))
    for _ in range(_MOST_ROUNDS if space.bounds else 0):
        cost, steps = here @ here, np.where(2 * where < low + high, _STEP, -_STEP)
        moved = np.array([misfit(space.model(point)) for point in where + np.diag(steps)])
        slopes = (moved - here) / steps[:, None]
        gradient, normal = slopes @ here, slopes @ slopes.T
        root = np.linalg.cholesky(normal + (1e-10 * np.trace(normal) + 1e-30) * np.eye(len(where)))
        target, size = np.linalg.solve(root, -gradient), math.sqrt(cost) + 1e-15
        while True:
            box = np.maximum(low - where, -radius), np.minimum(high - where, radius)
            move = lsq_linear(root.T / size, target / size, box, "bvls").x
            promised = -move @ (2 * gradient + normal @ move)
            if promised <= tol * cost / 10 or radius < _STEP:
                return space.model(where), float(cost)
            there = misfit(space.model(where + move))
            gained, length = cost - there @ there, np.abs(move).max()
            radius = max(radius, 2 * length) if gained > promised / 4 else length / 3
            if gained > 0:
                break
        where, here = where + move, there
        if max(gained, promised) < tol * cost:
            break
    return space.model(where), float(here @ here)


def first_guess(misfit: Misfit, space: Space) -> Model:
    """The best of a coarse scan over sigma, with the other parameters at their starting values."""
    start = space.model(space.vector(space.base))
    low, high = space.bounds.get("sigma", [start.sigma] * 2)
    sigmas = np.geomspace(low, high, 2 + round(3 * math.log10(high / low)))
    starts = (replace(start, sigma=sigma) for sigma in sigmas)
    return min(starts, key=lambda model: np.sum(misfit(model) ** 2))


def minimise(misfit: Misfit, space: Space, start: Model, step: float) -> tuple[Model, np.ndarray]:
    """The best model, and rows of (sigma, least sum of squares at that sigma) across its range.

    With a `step`, sigma takes its multiples only.
    """
    if "sigma" not in space.bounds:
        model, cost = descend(misfit, space, start)
        return model, np.array([[model.sigma, cost]])
    low, high = space.bounds["sigma"]
    if step and len(space.bounds) == 1:
        multiples = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
        sigmas = np.unique(np.append(multiples, (low, high)).round(12))
        costs = [np.sum(misfit(replace(space.base, sigma=sigma)) ** 2) for sigma in sigmas]
        return replace(space.base, sigma=sigmas[np.argmin(costs)]), np.column_stack([sigmas, costs])

    sigmas = np.geomspace(low, high, 3 + round(_CURVE_POINTS_PER_DECADE * math.log10(high / low)))
    best = descend(misfit, space, start)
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

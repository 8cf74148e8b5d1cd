"""Least squares over the nonlinear parameters; the scale and background are solved for exactly."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from rototrans.fitting.measurement import Measured

Misfit = Callable[[Measured], np.ndarray]
"""The weighted residual of a model, at its best scale and background."""

# Added before the logarithm is taken: below these, the field hardly changes.
_OFFSETS = {"sigma": 0.05, "alpha": 0.5, "decay": 0.02, "stray_share": 0.5, "twin_share": 1.0}
_CURVE_POINTS_PER_DECADE = 4
_MOST_STEPS = 80
_STEP = 1e-7


class Minimum(NamedTuple):
    """Where a search ended, and the sum of squares there."""

    model: Measured
    cost: float
    converged: bool = True


@dataclass(frozen=True)
class Space:
    """The free parameters within their bounds, as a vector of logarithms; `base` gives the rest."""

    base: Measured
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

    def vector(self, model: Measured) -> np.ndarray:
        values = np.array([getattr(model, name) for name in self.bounds])
        return np.clip(np.log(values + self._offsets), *self.ends)

    def values(self, vector: np.ndarray) -> np.ndarray:
        inside = np.clip(np.exp(vector) - self._offsets, *self._limits)
        on_ends = [np.abs(vector - end) < 1e-12 for end in self.ends]  # a decay of 0 must be exact
        return np.select(on_ends, self._limits, inside)

    def model(self, vector: np.ndarray) -> Measured:
        return replace(self.base, **dict(zip(self.bounds, self.values(vector), strict=True)))

    def holding(self, sigma: float) -> Space:
        """The same space with sigma fixed."""
        others = {name: ends for name, ends in self.bounds.items() if name != "sigma"}
        return Space(replace(self.base, sigma=sigma), others)

    def at_bounds(self, model: Measured) -> dict[str, int]:
        """The free parameters that have stopped at a bound: 0 for the lower, 1 for the upper."""
        near = np.abs(self.ends - self.vector(model)).T < 2e-3
        return {n: int(at.argmax()) for n, at in zip(self.bounds, near, strict=True) if at.any()}


def descend(misfit: Misfit, space: Space, start: Measured, tol: float = 1e-6) -> Minimum:
    """The local minimum below `start`, to a relative `tol` in the sum of squares."""
    if not space.bounds:
        return Minimum(space.base, float(np.sum(misfit(space.base) ** 2)))
    surface = _Surface(misfit, space, tol)
    found = least_squares(
        surface.residual,
        space.vector(start),
        surface.slopes,
        bounds=space.ends,
        method="dogbox",
        ftol=tol,
        xtol=1e-6,
        gtol=1e-14,
        max_nfev=_MOST_STEPS,
    )
    return Minimum(space.model(found.x), 2 * found.cost, found.success)


class _Surface:
    """The misfit over a space's vectors, and its slopes by forward differences.

    SciPy asks for slopes after its last step too, which is a third of a refit's work. So after a
    step that gains too little to go on, the earlier slopes are handed back.
    """

    def __init__(self, misfit: Misfit, space: Space, tol: float) -> None:
        self._misfit, self._space, self._tol = misfit, space, tol
        self._here = self._slopes = np.empty(0)
        self._cost = math.inf

    def residual(self, vector: np.ndarray) -> np.ndarray:
        self._here = self._misfit(self._space.model(vector))
        return self._here

    def slopes(self, vector: np.ndarray) -> np.ndarray:
        """At the vector of the last `residual`."""
        if (cost := float(self._here @ self._here)) < (1 - self._tol) * self._cost:
            steps = np.where(vector < self._space.ends.mean(axis=0), _STEP, -_STEP)
            moved = [self._misfit(self._space.model(point)) for point in vector + np.diag(steps)]
            self._slopes, self._cost = (np.array(moved) - self._here).T / steps, cost
        return self._slopes


def first_guess(misfit: Misfit, space: Space) -> Measured:
    """The best of a coarse scan over sigma, with the other parameters at their starting values."""
    start = space.model(space.vector(space.base))
    low, high = space.bounds.get("sigma", [start.sigma] * 2)
    sigmas = np.geomspace(low, high, 2 + round(3 * math.log10(high / low)))
    starts = (replace(start, sigma=sigma) for sigma in sigmas)
    return min(starts, key=lambda model: np.sum(misfit(model) ** 2))


def stepped(misfit: Misfit, space: Space, step: float) -> list[Minimum]:
    """The sum of squares at every multiple of `step` in the range of sigma, and at its ends."""
    low, high = space.bounds["sigma"]
    multiples = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
    sigmas = np.unique(np.append(multiples, (low, high)).round(12))
    return [descend(misfit, space.holding(sigma), space.base) for sigma in sigmas]


def minimise(misfit: Misfit, space: Space, step: float) -> list[Minimum]:
    """The best model at each of a range of sigmas. The best of them is the overall minimum.

    With a `step`, sigma takes its multiples only.
    """
    if step and list(space.bounds) == ["sigma"]:
        return stepped(misfit, space, step)
    best = descend(misfit, space, first_guess(misfit, space))
    if "sigma" not in space.bounds:
        return [best]
    low, high = space.bounds["sigma"]
    sigmas = np.geomspace(low, high, 2 + round(_CURVE_POINTS_PER_DECADE * math.log10(high / low)))
    profile = [best]
    for side in (sigmas[sigmas < best.model.sigma][::-1], sigmas[sigmas > best.model.sigma]):
        model = best.model
        for sigma in side:
            profile.append(descend(misfit, space.holding(sigma), model, tol=2e-2))
            model = profile[-1].model
    if (rival := least(profile)) is not best:  # the first descent found a local minimum
        profile.insert(0, descend(misfit, space, rival.model))
    return profile


def least(found: list[Minimum]) -> Minimum:
    """The first of the lowest."""
    return min(found, key=lambda minimum: minimum.cost)

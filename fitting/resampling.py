"""The bootstrap over images, and the interval that it gives."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from rototrans.fitting.problem import FitProblem
from rototrans.model.parameters import Model

_BATCH = 200
_DAMPING = 1e-4  # keeps a parameter that barely matters from leaping
_FIRST_BOX = 0.05  # half its side, in the parameters' logarithms
_REACH = 0.7  # how far beyond its box the first polynomial is followed


def resampled_parameters(
    problem: FitProblem, model: Model, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The free parameters [sample, parameter] of `count` refits to resampled images.

    The field is replaced by a polynomial in the parameters' logarithms, so that all the refits run
    at once in a few dozen dimensions. A quadratic shows where they go, and a quartic over that box
    gives the result.
    """
    estimate = problem.space.vector(model)
    batches = _resamples(problem, count, rng)
    first = next(batches)
    scout = _Polynomial(problem, estimate, estimate - _FIRST_BOX, estimate + _FIRST_BOX, 2)
    moves = scout.refit(first, _REACH, 2e-2) - estimate
    low, high = np.quantile(moves, [0.01, 0.99], axis=0)
    low, high = np.minimum(1.3 * low, -_FIRST_BOX), np.maximum(1.6 * high, _FIRST_BOX)
    quartic = _Polynomial(problem, estimate, estimate + low, estimate + high, 4)
    found = [quartic.refit(batch, _REACH / 4, 5e-4) for batch in itertools.chain([first], batches)]
    return problem.space.values(np.concatenate(found))


def interval(estimate: float, samples: np.ndarray, groups: int) -> tuple[float, float]:
    """Student's 95% interval from the bootstrap's standard error of log sigma.

    Percentiles of the samples would be too narrow for the few dozen images that many users have.
    """
    error = np.std(np.log(samples), ddof=1) * math.sqrt(groups / (groups - 1))
    half = float(stdtrit(min(groups, len(samples)) - 1, 0.975) * error)
    return estimate * math.exp(-half), estimate * math.exp(half)


def _resamples(problem: FitProblem, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Batches of `Bins.contrast` of the resampled histograms."""
    observed, exposure = (problem.bins.fold(part) for part in problem.histogram.groups())
    groups = len(observed)
    draws = rng.multinomial(groups, np.full(groups, 1 / groups), count).astype(float)
    size = min(_BATCH, 10**7 // observed.shape[1])
    for batch in np.split(draws, range(size, count, size)):
        density, seen = batch @ observed, batch @ exposure
        yield problem.bins.contrast(np.divide(density, seen, out=density, where=seen > 0))


class _Polynomial:
    """The field's contrast over a box of parameter vectors, interpolated outward from `start`."""

    def __init__(
        self, problem: FitProblem, start: np.ndarray, low: np.ndarray, high: np.ndarray, degree: int
    ) -> None:
        self._start, self._ends = start, problem.space.ends
        self._low, self._high = np.clip([low, high], *self._ends)
        # Each monomial is a choice of factors among 1 and the coordinates.
        choices = list(itertools.combinations_with_replacement(range(len(low) + 1), degree))
        self._factors = np.array(choices)
        # One point for each monomial: a power n takes the nth Leja node along its axis.
        candidates, axes = np.linspace(self._low, self._high, 33), np.arange(len(low))
        nodes = [start]
        for _ in range(degree):
            distance = np.abs(np.prod([candidates - node for node in nodes], axis=0))
            nodes.append(candidates[distance.argmax(axis=0), axes])
        points = np.array(nodes)[np.sum(self._factors[..., None] == axes + 1, axis=1), axes]
        fields = np.array([problem.field(problem.space.model(point)) for point in points])
        terms = np.linalg.inv(self._monomials(points)) @ problem.bins.contrast(fields)
        squares, vectors = np.linalg.eigh(terms @ terms.T)
        kept = squares > 1e-13 * squares[-1]
        self._terms = vectors[:, kept] * np.sqrt(squares[kept])  # in an orthonormal basis
        self._basis = terms.T @ (vectors[:, kept] / np.sqrt(squares[kept]))
        self._slopes = np.zeros((len(choices), len(low), kept.sum()))  # [monomial, axis, term]
        for term, choice in zip(self._terms, choices, strict=True):
            for place in np.flatnonzero(choice):
                lower, axis = (0, *choice[:place], *choice[place + 1 :]), choice[place] - 1
                self._slopes[choices.index(lower), axis] += (
                    2 * term / (self._high - self._low)[axis]
                )

    def refit(self, contrasts: np.ndarray, reach: float, settled: float) -> np.ndarray:
        """Damped Gauss-Newton for each row, with a parameter at a bound held there."""
        targets = contrasts @ self._basis
        low, high = np.clip([self._low - reach, self._high + reach], *self._ends)
        where, identity = np.tile(self._start, (len(targets), 1)), np.eye(len(low))
        for _ in range(30):
            monomials = self._monomials(where)
            field, slopes = monomials @ self._terms, np.tensordot(monomials, self._slopes, 1)
            size = np.linalg.norm(field, axis=1)[:, None]
            unit = field / size
            length = np.abs(np.vecdot(unit, targets))[:, None] + 1e-100
            slopes -= (slopes @ unit[..., None]) * unit[:, None]
            downhill = np.vecdot(slopes, targets[:, None]) / (size * length)
            moving = np.where(downhill > 0, where < high, where > low)
            slopes *= (moving / size)[..., None]
            normal = slopes @ slopes.mT + _DAMPING * identity
            move = np.linalg.solve(normal, (downhill * moving)[..., None])[..., 0]
            before, where = where, np.clip(where + np.clip(0.6 * move, -0.2, 0.2), low, high)
            if np.abs(where - before).max() < settled:
                break
        return where

    def _monomials(self, points: np.ndarray) -> np.ndarray:
        """Indexed [point, monomial]."""
        centred = 2 * (points - self._low) / (self._high - self._low) - 1
        return np.vstack([np.ones(len(points)), centred.T])[self._factors.T].prod(axis=0).T

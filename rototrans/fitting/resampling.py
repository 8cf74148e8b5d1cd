"""The bootstrap over images, and the interval that it gives."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from scipy.special import stdtrit

from rototrans.fitting.problem import FitProblem
from rototrans.model.parameters import Model

_BATCH = 200
_CHECKS = 12
_MOST_VALUES = 3e7  # in the next polynomial's terms
_DEGREES = range(4, 9)
_FIELD_ERROR = 1e-3  # allowed in the polynomial; the flat valley between the blurs magnifies it
_DAMPING = 1e-3  # at first
_MOST_ROUNDS = 60
_FIRST_BOX = 0.05  # half its side, in the parameters' logarithms
_REACH = 0.7  # how far beyond its box the first polynomial is followed


def resampled_parameters(
    problem: FitProblem, model: Model, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The free parameters [sample, parameter] of `count` refits to resampled images.

    The field is replaced by a polynomial in the parameters' logarithms, so that all the refits run
    at once in a few dozen dimensions. A quadratic shows where they go, and over that box the
    degree is raised until the polynomial equals the true field where the refits end.
    """
    estimate = problem.space.vector(model)
    batches = _resamples(problem, count, rng)
    first = next(batches)

    @cache  # each degree's points are among the next one's
    def unit_field(*vector: float) -> np.ndarray:
        contrast = problem.bins.contrast(problem.field(problem.space.model(np.array(vector))))
        return contrast / np.linalg.norm(contrast)

    around = partial(_Polynomial, unit_field, problem.space.ends, estimate)
    moves = around(-_FIRST_BOX, _FIRST_BOX, 2).refit(first, _REACH, 5e-3) - estimate
    low, high = np.quantile(moves, [0.01, 0.99], axis=0)
    low, high = np.minimum(1.3 * low, -_FIRST_BOX), np.maximum(1.6 * high, _FIRST_BOX)
    for degree in _DEGREES:
        polynomial = around(low, high, degree)
        found = [polynomial.refit(first, _REACH / 4, 5e-4)]
        checked = found[0][:_CHECKS]
        errors = polynomial(checked) - [unit_field(*vector) for vector in checked]
        size = math.comb(degree + 1 + len(estimate), len(estimate)) * len(problem.target)
        if np.linalg.norm(errors) < _FIELD_ERROR * math.sqrt(len(errors)) or size > _MOST_VALUES:
            break
    found += [polynomial.refit(batch, _REACH / 4, 5e-4) for batch in batches]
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
    """A field over the box from `start` + `low` to `start` + `high`, interpolated outward."""

    def __init__(
        self,
        field: Callable[..., np.ndarray],
        ends: np.ndarray,
        start: np.ndarray,
        low: np.ndarray | float,
        high: np.ndarray | float,
        degree: int,
    ) -> None:
        self._start, self._ends = start, ends
        self._low, self._high = np.clip([start + low, start + high], *ends)
        # Each monomial is a choice of factors among 1 and the coordinates.
        choices = list(itertools.combinations_with_replacement(range(len(start) + 1), degree))
        self._factors = np.array(choices)
        # One point for each monomial: a power n takes the nth Leja node along its axis.
        candidates, axes = np.linspace(self._low, self._high, 33), np.arange(len(start))
        nodes = [start]
        for _ in range(degree):
            distance = np.abs(np.prod([candidates - node for node in nodes], axis=0))
            nodes.append(candidates[distance.argmax(axis=0), axes])
        points = np.array(nodes)[np.sum(self._factors[..., None] == axes + 1, axis=1), axes]
        fields = np.array([field(*point) for point in points])
        terms = np.linalg.inv(self._monomials(points)) @ fields
        squares, vectors = np.linalg.eigh(terms @ terms.T)
        kept = squares > 1e-13 * squares[-1]
        self._terms = vectors[:, kept] * np.sqrt(squares[kept])  # in an orthonormal basis
        self._basis = terms.T @ (vectors[:, kept] / np.sqrt(squares[kept]))
        self._slopes = np.zeros((len(choices), len(start), kept.sum()))  # [monomial, axis, term]
        for term, choice in zip(self._terms, choices, strict=True):
            for place in np.flatnonzero(choice):
                lower, axis = (0, *choice[:place], *choice[place + 1 :]), choice[place] - 1
                self._slopes[choices.index(lower), axis] += (
                    2 * term / (self._high - self._low)[axis]
                )

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._monomials(points) @ self._terms @ self._basis.T

    def refit(self, contrasts: np.ndarray, reach: float, settled: float) -> np.ndarray:
        """Levenberg-Marquardt for each row, with a parameter at a bound held there."""
        targets = contrasts @ self._basis
        targets /= np.linalg.norm(targets, axis=1, keepdims=True) + 1e-100
        low, high = np.clip([self._low - reach, self._high + reach], *self._ends)
        where, identity = np.tile(self._start, (len(targets), 1)), np.eye(len(low))
        damping, rows = np.full(len(targets), _DAMPING), np.arange(len(targets))
        for _ in range(_MOST_ROUNDS):
            here, target = where[rows], targets[rows]
            monomials = self._monomials(here)
            field, slopes = monomials @ self._terms, np.tensordot(monomials, self._slopes, 1)
            size = np.linalg.norm(field, axis=1)[:, None]
            unit = field / size
            slopes -= (slopes @ unit[..., None]) * unit[:, None]
            uphill = np.vecdot(slopes, target[:, None]) / size
            moving = np.where(uphill > 0, here < high, here > low)
            slopes *= (moving / size)[..., None]
            normal = slopes @ slopes.mT + damping[rows, None, None] * identity
            move = np.linalg.solve(normal, (uphill * moving)[..., None])[..., 0]
            there = np.clip(here + move, low, high)
            field = self._monomials(there) @ self._terms
            gain = np.vecdot(field / np.linalg.norm(field, axis=1)[:, None] - unit, target)
            where[rows[gain > 0]] = there[gain > 0]
            damping[rows] *= np.where(gain > np.vecdot(uphill, there - here) / 4, 0.4, 6)
            if not len(rows := rows[np.abs(move).max(axis=1) > settled]):
                break
        return where

    def _monomials(self, points: np.ndarray) -> np.ndarray:
        """Indexed [point, monomial]."""
        centred = 2 * (points - self._low) / (self._high - self._low) - 1
        return np.vstack([np.ones(len(points)), centred.T])[self._factors.T].prod(axis=0).T

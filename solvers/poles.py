"""Turns with alpha below 2, as a few local equations in theta:

    |m|^α ≈ tail m² + Σ rate m² / (m² + width²).

Each fraction takes p to p - q, where q - ∂²q/∂θ² / width² = p. It stands for corners at that rate,
with Laplace-distributed angles. The fit is weighted by what an error at m does to the field.
"""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import scipy

from rototrans.model.operator import Operator
from rototrans.runtime.errors import SolverError
from rototrans.spectral.harmonics import orders, resolve

_MOST_POLES = 12
_HIGHEST = 160  # the beam's harmonics that are looked at, beyond the source's own


@dataclass(frozen=True, eq=False)
class Poles:
    """The approximation, and the relative l2 error that it is expected to make in the field."""

    tail: float
    rates: np.ndarray
    widths: np.ndarray
    error: float

    def __call__(self, m: np.ndarray) -> np.ndarray:
        return _fractions(m, self.widths) @ np.append(self.tail, self.rates)


def fit_poles(
    operators: list[Operator], width: float, angle: float, radius: float, allowed: float
) -> Poles:
    """The fewest poles for an error below `allowed`, within `radius` px of a source so wide.

    The `operators` differ in their diffusion alone.
    """
    highest = int(min(6 / angle, 1000) + min(3 * radius / width, _HIGHEST))
    knots = np.unique(np.geomspace(1, highest, 24).round())
    parts = [_sensitivity(operator, width, angle, radius, knots) for operator in operators]
    weights, exact = np.vstack(parts), replace(operators[0], diffusion=1.0).turning(knots)

    def solve(log_widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shapes = _fractions(knots, np.exp(log_widths)) / exact[:, None]
        amounts = scipy.optimize.nnls(weights @ shapes, weights.sum(axis=1), maxiter=500)[0]
        return amounts, shapes @ amounts - 1

    for number in count():
        log_widths = np.log(np.geomspace(0.7, 4 / angle + 2, number + 2)[:-1])[:number]
        if number:
            misfit = lambda at: weights @ solve(at)[1] / allowed  # noqa: E731
            log_widths = scipy.optimize.least_squares(
                misfit, log_widths, bounds=(-4, 12), ftol=1e-2
            ).x
        amounts, relative = solve(log_widths)
        if (error := max(float(np.linalg.norm(part @ relative)) for part in parts)) <= allowed:
            used = amounts[1:] > 0
            return Poles(amounts[0], amounts[1:][used], np.exp(log_widths)[used], error)
        if number == _MOST_POLES:
            break
    raise SolverError(
        f"the finite elements cannot follow alpha = {operators[0].alpha:g} to better than "
        f"{error:.1e}; raise tol, or use the spectral method"
    )


def _fractions(m: np.ndarray, widths: np.ndarray) -> np.ndarray:
    squares = m[:, None] ** 2
    return np.hstack([squares, squares / (squares + widths**2)])


def _sensitivity(
    operator: Operator, width: float, angle: float, radius: float, knots: np.ndarray
) -> np.ndarray:
    """W, such that relative errors e in the turning rate at `knots` change the field by |W e|.

    To first order the change is A⁻¹ (ΔA p), which is summed over a sample of frequencies. Paths
    that leave the radius count as ended.
    """
    operator = replace(operator, decay=operator.decay + 1 / operator.crossing_time(radius))
    m, lengths = orders(int(knots[-1])), np.geomspace(0.7 / radius, 4 / width, 9)
    k = np.outer(lengths, np.exp(1j * np.pi * np.arange(12) / 12)).ravel()
    # Each frequency stands for an area in proportion to its square.
    source = np.exp(-((m[:, None] * angle) ** 2 + np.abs(k * width) ** 2) / 4) * np.abs(k)
    field = resolve(operator, k, source.astype(complex))
    hats = np.array([np.interp(np.abs(m), knots, row) for row in np.eye(len(knots))])
    changes = np.array(
        [resolve(operator, k, (hat * operator.turning(m))[:, None] * field) for hat in hats]
    )
    changes = changes.reshape(len(knots), -1).view(float) / np.linalg.norm(field)
    squares, vectors = np.linalg.eigh(changes @ changes.T)
    return np.sqrt(np.maximum(squares, 0))[:, None] * vectors.T

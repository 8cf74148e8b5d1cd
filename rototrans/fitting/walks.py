"""The random walk whose density the equation describes."""

import math

import numpy as np

from rototrans.model.operator import Operator

SUBSTEPS = 4  # for each px of a walk
_WIDEST_TURN = 1e4  # rad; a wider one is as good as uniform, and would cost the sum its digits


def walk(
    operator: Operator, heading: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Positions x + iy and angles after each step; `heading` is added to each step's angle."""
    step, count = 1 / SUBSTEPS, len(heading)
    turns = random_turns(operator, step, count, rng) + step * operator.curvature
    theta = heading + np.cumsum(turns)
    direction = np.exp(1j * theta)
    path = step * operator.speed * (np.cumsum(direction) - direction / 2)  # the trapezoidal rule
    if operator.widest_spreading:
        rates = [[operator.tangent_diffusion], [operator.normal_diffusion]]
        along, across = rng.normal(0, np.sqrt(2 * step * np.array(rates)), (2, count))
        path += np.cumsum((along + 1j * across) * direction)
    return path, theta


def random_turns(
    operator: Operator, length: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Independent turns over `length` px: the mean of cos(m turn) is exp(-length turning(m))."""
    alpha, spread = operator.alpha, length * operator.turning(1)
    if operator.local:
        return rng.normal(0, math.sqrt(2 * spread), count)
    # The symmetric stable law from a uniform angle and an exponential wait, in logarithms, since
    # the factors overflow at a small alpha.
    angle, wait = rng.uniform(-np.pi / 2, np.pi / 2, count), rng.standard_exponential(count)
    size = np.log(spread / np.cos(angle)) + (1 - alpha) * np.log(np.cos((1 - alpha) * angle) / wait)
    return np.sin(alpha * angle) * np.exp(np.minimum(size / alpha, math.log(_WIDEST_TURN / alpha)))

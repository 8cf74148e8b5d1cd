"""Whether the best sigma is an estimate at all."""

import math

import numpy as np

from rototrans.fitting.bins import radii
from rototrans.fitting.options import AT_BOUND, ESTIMATE, FIXED, NO_SIGNAL
from rototrans.fitting.problem import FitProblem
from rototrans.model.parameters import Model

_LEAST_SCORE = 15.0  # standard errors; bins are correlated, and the search picks the best of many
_LEAST_PEAK = 0.03  # of the mean density: as flat as a histogram of random edges is sure to be
_LEAST_LENGTH = 4.0  # px; an edge filter makes shorter contours out of white noise


def verdict(problem: FitProblem, model: Model) -> str:
    """One of `Fit.status`'s values, for the best `model`."""
    too_short = "decay" in problem.space.bounds and model.decay > 1 / _LEAST_LENGTH
    if too_short or not _has_signal(problem, model):
        return NO_SIGNAL
    if "sigma" not in problem.space.bounds:
        return FIXED
    return AT_BOUND if "sigma" in problem.space.at_bounds(model) else ESTIMATE


def _has_signal(problem: FitProblem, model: Model) -> bool:
    """Whether the model's pattern is in the data beyond what position and angle explain apart.

    Edges that merely cluster, or are merely parallel, do not make contours.
    """
    bins, grid = problem.bins, problem.grid
    pixel, angle = np.divmod(bins.flat, grid.angles)
    ring = np.round(radii(grid).ravel()[pixel] * 2 / grid.step).astype(int)
    pattern, data = problem.field(model)[bins.orbit], problem.folded[bins.orbit]
    for labels in (pixel if np.ptp(angle) else ring, angle):
        pattern, data = pattern - _mean_by(labels, pattern), data - _mean_by(labels, data)
    # Near rings and crowded slices hold more pairs, and so more noise.
    noise = _mean_by(ring, data**2) + 1e-3 * np.mean(data**2) + 1e-300
    weight = 1 / (noise * np.maximum(_mean_by(angle, data**2 / noise), 0.1))
    size, overlap = weight @ pattern**2, weight @ (pattern * data)
    if overlap <= 0:
        return False
    count = len(bins.first)
    score = overlap * math.sqrt(count / (size * (weight @ data**2)))
    peak = overlap / size * pattern.max() / problem.observed.mean()
    return bool(score > min(_LEAST_SCORE, 0.5 * math.sqrt(count)) and peak > _LEAST_PEAK)


def _mean_by(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(labels, values)[labels] / np.bincount(labels)[labels]

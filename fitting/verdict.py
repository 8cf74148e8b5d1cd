"""Whether the best sigma is an estimate at all."""

import math

import numpy as np

from rototrans.fitting.bins import radii
from rototrans.fitting.options import AT_BOUND, BOUNDS, ESTIMATE, FIXED, NO_SIGNAL, PairModel
from rototrans.fitting.problem import FitProblem

_LEAST_SCORE = 10.0  # standard errors; bins are correlated, and the search picks the best of many
_LEAST_PEAK = 0.03  # of the mean density: as flat as a histogram of random edges is sure to be


def verdict(problem: FitProblem, model: PairModel) -> str:
    """One of `Fit.status`'s values, for the best `model`."""
    if not _has_signal(problem, model):
        return NO_SIGNAL
    if "sigma" not in problem.space.bounds:
        return FIXED
    return AT_BOUND if "sigma" in problem.space.at_bounds(model) else ESTIMATE


def _has_signal(problem: FitProblem, model: PairModel) -> bool:
    """Whether the model's pattern is in the data beyond what distance and angle explain apart.

    Edges that merely cluster, or are merely parallel, do not make contours.
    """
    if "decay" in problem.space.bounds and model.decay > 0.99 * BOUNDS["decay"][1]:
        return False  # over within 2 px: the edge filter's own footprint
    bins, grid = problem.bins, problem.grid
    pixel, angle = np.divmod(bins.first, grid.angles)
    ring = np.round(radii(grid).ravel()[pixel] * 2 / grid.step).astype(int)
    weight = np.bincount(bins.orbit).astype(float)
    pattern, data = problem.field(model), problem.folded.copy()
    for values in (pattern, data):
        for labels in (ring, np.abs(angle - (grid.angles - 1) // 2)):
            means = (
                np.bincount(labels, values * weight)[labels] / np.bincount(labels, weight)[labels]
            )
            values -= means
    size, overlap = weight @ pattern**2, weight @ (pattern * data)
    if overlap <= 0:
        return False
    score = overlap * math.sqrt(len(data) / (size * (weight @ data**2)))
    peak = overlap / size * pattern.max() / problem.observed.mean()
    return bool(score > min(_LEAST_SCORE, 0.7 * math.sqrt(len(data))) and peak > _LEAST_PEAK)

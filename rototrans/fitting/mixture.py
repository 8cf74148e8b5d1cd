"""A non-negative mixture of sigmas, for scenes whose contours range from straight to wiggly."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from rototrans.fitting.measurement import Measured
from rototrans.fitting.objective import FitProblem
from rototrans.fitting.search import descend
from rototrans.model.parameters import SIGMA_RANGE

_PER_DECADE = 6


def fit_mixture(problem: FitProblem, start: Measured) -> tuple[Measured, np.ndarray, np.ndarray]:
    """The parameters that the components share, their sigmas, and the scale of each."""
    low, high = problem.space.bounds.get("sigma", SIGMA_RANGE)
    sigmas = np.geomspace(low, high, 1 + math.ceil(_PER_DECADE * math.log10(high / low)))

    def solve(model: Measured) -> tuple[np.ndarray, np.ndarray]:
        fields = np.array([problem.field(replace(model, sigma=sigma)) for sigma in sigmas])
        contrasts = problem.bins.contrast(fields)
        norms = np.linalg.norm(contrasts, axis=1)
        basis, triangle = np.linalg.qr(contrasts.T / norms)
        scales = nnls(triangle, problem.target @ basis, maxiter=100 * len(sigmas))[0] / norms
        return scales * problem.norm, scales @ contrasts - problem.target

    model, *_ = descend(lambda m: solve(m)[1], problem.space.holding(start.sigma), start, tol=1e-3)
    return model, sigmas, solve(model)[0]

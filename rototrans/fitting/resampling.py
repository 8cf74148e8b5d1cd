"""The bootstrap over images."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
from threadpoolctl import threadpool_limits

from rototrans.fitting.measurement import Measured
from rototrans.fitting.objective import FitProblem
from rototrans.fitting.search import Minimum, descend
from rototrans.runtime.cores import available_cores

_TOL = 1e-3  # of a refit's sum of squares; it then ends within a fifth of the refits' scatter
_REMEMBERED = 64  # fields: every refit starts with the same few


def refits(
    problem: FitProblem, model: Measured, count: int, rng: np.random.Generator
) -> list[Minimum]:
    """The fit again for each of `count` resamples of the images, with the same weights."""
    bins = problem.bins
    observed, exposure = (bins.fold(part) for part in problem.histogram.groups())
    groups = len(observed)

    @lru_cache(_REMEMBERED)
    def direction(model: Measured) -> np.ndarray:
        return _unit(bins.contrast(problem.field(model)))

    def refit(draw: np.ndarray) -> Minimum:
        pairs, seen = draw @ observed, draw @ exposure
        target = _unit(bins.contrast(np.divide(pairs, seen, out=pairs, where=seen > 0)))
        return descend(lambda model: direction(model) - target, problem.space, model, _TOL)

    draws = rng.multinomial(groups, np.full(groups, 1 / groups), count).astype(float)
    # An OpenMP BLAS keeps its limit for each thread, and a team in each would fight over the cores.
    with ThreadPoolExecutor(available_cores(), initializer=lambda: threadpool_limits(1)) as pool:
        return list(pool.map(refit, draws))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) + 1e-100)

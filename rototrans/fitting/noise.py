"""How badly the edges' angles are measured, which decides how wide the source angle may be.

Left free, that angle stands in for the wiggly contours of a photograph, and sigma falls to the end
of its range. Held low, it leaves sigma to stand in for the noise of a grainy image. A mixture of
sigmas has no use for the first, so the angle that it finds is the noise alone.
"""

from rototrans.fitting.mixture import fit_mixture
from rototrans.fitting.problem import FitProblem
from rototrans.fitting.search import descend
from rototrans.model.parameters import Model

LOOSE_ANGLE = 1.0  # rad
_LEAST_GAIN = 0.02  # of the sum of squares; less is chance
_HEADROOM = 1.05  # on noisy renderings, one sigma takes this much more than the mixture
_SIGMAS_PER_DECADE = 3


def at_angle_limit(problem: FitProblem, model: Model) -> bool:
    return 0.99 * problem.source_angle_limit < model.source_angle < LOOSE_ANGLE


def allowing_for_noise(problem: FitProblem, best: Model) -> FitProblem:
    """The problem, with the default bound on the source angle raised if the noise needs it."""
    if not problem.default_angle_limit or not at_angle_limit(problem, best):
        return problem
    loose = problem.varied(source_angle_limit=LOOSE_ANGLE)
    misfit = problem.misfit(best)
    _, cost = descend(loose.misfit, loose.space, best, tol=_LEAST_GAIN / 10)
    if cost > (1 - _LEAST_GAIN) * (misfit @ misfit):
        return problem
    limit = _HEADROOM * fit_mixture(loose, best, _SIGMAS_PER_DECADE)[0].source_angle
    return problem.varied(source_angle_limit=limit) if limit > best.source_angle else problem

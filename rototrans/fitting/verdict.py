"""Whether the best sigma is an estimate at all."""

import math
from dataclasses import replace

import numpy as np

from rototrans.fitting.bins import radii
from rototrans.fitting.measurement import Measured
from rototrans.fitting.objective import FitProblem
from rototrans.fitting.options import AT_BOUND, ESTIMATE, FIXED, LENGTH_ONLY, NO_SIGNAL
from rototrans.fitting.search import Minimum, descend

_LEAST_SCORE = 15.0  # standard errors; bins are correlated, and the search picks the best of many
_LEAST_PEAK = 0.03  # of the mean density: as flat as a histogram of random edges is sure to be
_LEAST_LENGTH = 4.0  # px; an edge filter makes shorter contours out of white noise
_LEAST_KURTOSIS = 3.6  # of the gradients; noise has 3, or less if a few waves make up most of it
_LEAST_RISE = (
    0.02  # of the sum of squares when sigma is halved; less tells the two apart too weakly
)
# The bounds that the model or the bins set, by their end. An estimate may well lie on these.
_NATURAL = {
    "alpha": (1,),
    "decay": (0,),
    "source_width": (0,),
    "source_angle": (0,),
    "stray_share": (0,),
    "twin_share": (0, 1),
}


def verdict(problem: FitProblem, best: Minimum) -> tuple[str, str]:
    """One of `Fit.status`'s values, and the reason if the data do not determine sigma."""
    space, model = problem.space, best.model
    stopped = space.at_bounds(model)
    if reason := _why_no_contours(problem, model, stopped):
        return NO_SIGNAL, reason
    if "sigma" not in space.bounds:
        return FIXED, ""
    if "sigma" in stopped:
        low, high = space.bounds["sigma"]
        end = "lower" if stopped["sigma"] == 0 else "upper"
        return (
            AT_BOUND,
            f"the error is least at the {end} end of the range {low:g} to {high:g} rad/√px",
        )
    if "decay" in space.bounds and _trades_with_decay(problem, best, stopped):
        return LENGTH_ONLY, "σ and the decay cannot be told apart"
    return ESTIMATE, ""


def binding(problem: FitProblem, model: Measured) -> list[str]:
    """The parameters but sigma that a bound has kept from a better fit."""
    natural = _NATURAL | ({"decay": ()} if problem.background == "none" else {})
    for name in problem.bounded:  # the user's own ends are natural only at the model's limits
        limits = (0.0, {"alpha": 2.0, "twin_share": 1.0}.get(name))
        natural[name] = tuple(i for i in (0, 1) if problem.bounds[name][i] == limits[i])
    stopped = problem.space.at_bounds(model).items()
    return [name for name, end in stopped if name != "sigma" and end not in natural[name]]


def _why_no_contours(problem: FitProblem, model: Measured, stopped: dict[str, int]) -> str:
    if problem.detected and _kurtosis(problem) < _LEAST_KURTOSIS:
        return "strong gradients stand out no more in these images than in Gaussian noise"
    too_short = "decay" in problem.bounds and model.decay > 1 / _LEAST_LENGTH
    if too_short or not _has_signal(problem, model):
        return "the histogram has no contour signal in the fitted bins"
    if stopped.get("source_width") == 1 and "source_width" not in problem.bounded:
        return "the edges lie in patches too wide for contours; thin them, or shrink the images"
    return ""


def _kurtosis(problem: FitProblem) -> float:
    """The median over the images that have edges; NaN for edge lists."""
    found = [one.kurtosis for one in problem.histogram.sources if one.edges and one.kurtosis > 0]
    return float(np.median(found)) if found else math.nan


def _trades_with_decay(problem: FitProblem, best: Minimum, stopped: dict[str, int]) -> bool:
    """At a small alpha a turn is as good as an end, and only decay + sigma²/2 shows."""
    if stopped.get("alpha") == 0 and "alpha" not in problem.bounded:
        return True
    model = best.model
    other = replace(model, decay=model.decay + 0.75 * model.diffusion)
    halved = descend(problem.misfit, problem.space.holding(model.sigma / 2), other, _LEAST_RISE / 5)
    return halved.cost < (1 + _LEAST_RISE) * best.cost


def _has_signal(problem: FitProblem, model: Measured) -> bool:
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

"""The fit's choices and their defaults. Imports nothing heavy."""

import math
from dataclasses import dataclass

from rototrans.model.parameters import SIGMA_RANGE

BACKGROUNDS = {
    "clustered": "a constant for each angle, and a smooth function of distance",
    "angle": "one constant for each angle",
    "constant": "one constant",
    "none": "none",
}
BOOTSTRAP = 100
LEAST_GROUPS = 5  # of images, for an interval
MAX_BOOTSTRAP = 100_000
MAX_FIT_POINTS = 5_000_000
PAPER_SIGMA = 1.73
BOUNDS = {
    "sigma": SIGMA_RANGE,
    "alpha": (0.1, 2.0),
    "decay": (0.0, 0.5),
    "source_width": (0.5, 6.0),  # in steps of the grid
    "source_angle": (0.08, math.pi),  # from the blur of the bins to no direction at all
    "stray_share": (0.0, 0.9),
    "twin_share": (0.0, 1.0),
}
DETECTOR = ("stray_share", "twin_share")
PROBLEM_OPTIONS = (
    *("protocol", "background", "inner_radius", "outer_radius", "mask", "weights", "detected"),
    *("fixed", "free", "bounds", "method", "boundary", "tol", "family"),
)
"""The keywords of `FitProblem` that say what to fit."""
HEADLINE = ("correlation_length", "sigma", "alpha")


@dataclass(frozen=True)
class Protocol:
    """What a fit does unless it is told otherwise.

    Attributes:
        inner_radius: In px, for an edge filter 1 px wide. Nearer edges share their pixels.
        turns: The least and the greatest |theta| of the slices that are fitted.
        sigma_step: Above 0, every multiple of it is tried and nothing between them.
        literal: Turns are Gaussian, all bins weigh the same, and a sweep's fields are compared with
            the histogram as they are.
    """

    method: str
    background: str
    inner_radius: float
    turns: tuple[float, float]
    sigma_step: float
    literal: bool


PROTOCOLS = {
    "default": Protocol("spectral", "clustered", 6.0, (0.0, math.pi / 2), 0.0, False),
    "paper": Protocol("fem", "none", 0.0, (1e-6, math.inf), 0.01, True),
}
DEFAULT_PROTOCOL = "default"

# The values of `Fit.status`.
ESTIMATE = "estimate"
LENGTH_ONLY = "correlation length only"
NO_SIGNAL = "no contour signal"
AT_BOUND = "minimum at the end of the range"
FIXED = "fixed"
DETERMINED = (ESTIMATE, FIXED)
HAS_MODEL = (*DETERMINED, LENGTH_ONLY)

RESULT_FILES = {
    "histogram": "histogram.nc",
    "edges": "edges.png",
    "fit": "fit.nc",
    "json": "fit.json",
    "control": "control.nc",
    "mesh": "mesh.png",
    "model": "model.nc",
    "report": "report.html",
}

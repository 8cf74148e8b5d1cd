"""The fit's choices and their defaults. Imports nothing heavy."""

import math
from dataclasses import dataclass

from rototrans.model.parameters import SIGMA_RANGE

BACKGROUNDS = ("angle", "constant", "none")
BOOTSTRAP = 200
LEAST_GROUPS = 5  # of images, for an interval
MAX_BOOTSTRAP = 100_000
MAX_FIT_POINTS = 5_000_000
BOUNDS = {
    "sigma": SIGMA_RANGE,
    "decay": (0.0, 0.5),
    "source_width": (0.5, 6.0),  # in steps of the grid
    # From the blur of 32 angle bins; other grids add the difference. noise.py may raise the end.
    "source_angle": (0.08, 0.2),
}
UNITS = dict(zip(BOUNDS, ("rad/√px", "1/px", "px", "rad"), strict=True))


@dataclass(frozen=True)
class Protocol:
    """What a fit does unless it is told otherwise.

    Attributes:
        inner_radius: In px, for an edge filter 1 px wide. Nearer edges share their pixels.
        widest_turn: Slices with 0 < |theta| < widest_turn are fitted.
        sigma_step: Above 0, every multiple of it is tried and nothing between them.
        both_edges: The second edge of a pair has the angular error of the first. If not, a sweep's
            fields are compared with the histogram as they are.
    """

    method: str
    background: str
    inner_radius: float
    widest_turn: float
    sigma_step: float
    both_edges: bool


PROTOCOLS = {
    "default": Protocol("spectral", "angle", 6.0, math.pi / 2, 0.0, True),
    "paper": Protocol("fem", "none", 0.0, math.inf, 0.01, False),
}
DEFAULT_PROTOCOL = "default"

# The values of `Fit.status`.
ESTIMATE = "estimate"
NO_SIGNAL = "no contour signal"
AT_BOUND = "minimum at the end of the range"
FIXED = "fixed"

RESULT_FILES = {
    "histogram": "histogram.nc",
    "fit": "fit.nc",
    "json": "fit.json",
    "model": "model.nc",
    "report": "report.html",
}

"""The fit's choices and their defaults. Imports nothing heavy."""

import math
from dataclasses import asdict, dataclass

from rototrans.model.errors import require_positive
from rototrans.model.parameters import SIGMA_RANGE, Model

BACKGROUNDS = ("angle", "constant", "none")
BOOTSTRAP = 200
LEAST_GROUPS = 5  # of images, for an interval
MAX_BOOTSTRAP = 100_000
MAX_FIT_POINTS = 5_000_000
BOUNDS = {
    "sigma": SIGMA_RANGE,
    "decay": (0.0, 0.5),
    "source_width": (0.5, 6.0),  # in steps of the grid
    # For 32 angles; other grids add the difference in their bins' blur. Clean contours need no
    # more, and a wider error would stand in for the curvature of short ones.
    "source_angle": (0.06, 0.2),
    "reversed_share": (0.0, 1.0),
}
UNITS = dict(zip(BOUNDS, ("rad/√px", "1/px", "px", "rad", ""), strict=True))


@dataclass(frozen=True)
class PairModel(Model):
    """The model of pairs of edges: field(θ) + reversed_share × field(θ + π).

    A thin line has an edge of the opposite polarity on its other side. Without polarity the share
    is 1.
    """

    reversed_share: float = 0.0

    def __post_init__(self) -> None:
        share = require_positive("reversed_share", self.reversed_share, or_zero=True)
        vars(self).update(asdict(self.equation), reversed_share=share)

    @property
    def equation(self) -> Model:
        return Model(self.sigma, self.decay, self.source_width, self.source_angle)


@dataclass(frozen=True)
class Protocol:
    """What a fit does unless it is told otherwise.

    Attributes:
        inner_radius: In px.
        widest_turn: Slices with 0 < |theta| < widest_turn are fitted.
        sigma_step: Above 0, every multiple of it is tried and nothing between them.
    """

    method: str
    background: str
    inner_radius: float
    widest_turn: float
    sigma_step: float


PROTOCOLS = {
    "default": Protocol("spectral", "angle", 4.0, math.pi / 2, 0.0),
    "paper": Protocol("fem", "none", 0.0, math.inf, 0.01),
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

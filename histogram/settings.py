"""The options that decide a histogram, with their defaults. Imports nothing heavy."""

import math
from dataclasses import dataclass

from rototrans.model.parameters import ANGLES, RADIUS
from rototrans.runtime.errors import (
    InputError,
    LimitError,
    require_choice,
    require_count,
    require_positive,
)

DEFAULT_QUANTILE = 0.9
PIXEL_CENTRE = 0.5  # real positions fill [0, width], and whole ones number the pixels from 0
LINES = ("dark", "bright")
FILTER_WIDTHS = (0.3, 100.0)
MAX_SUPPORT = 1001
MAX_RADIUS = 500  # px
MAX_CELLS = 150_000_000  # of the 4-D histogram


@dataclass(frozen=True)
class Settings:
    """How edges are found and counted.

    Attributes:
        filter_width: Standard deviation of the Gaussian whose derivatives are taken, in px.
        support: The filter's side, an odd number of px. By default it reaches three widths out.
        quantile: Pixels whose gradient is above this quantile of their image's are edges.
        threshold: In place of `quantile`: the least gradient, in units of white per px.
        log: Filter the logarithm of the intensity; `threshold` is then in 1/px.
        thin: Keep only the pixels at which the gradient peaks across the edge.
        polarity: If off, each edge counts at both θ and θ + π.
        radius: The longest offset, in px.
        angles: The number of angles in a full turn; even.
        lines: "dark" or "bright": find the centres of such lines in place of edges. The filters
            match lines about 2 to 8 times `filter_width` wide, and `threshold` is a contrast.
        pairs: Which pairs count: "all", or those on the "same" curve or on "different" ones.
    """

    filter_width: float = 1.0
    support: int | None = None
    quantile: float | None = None
    threshold: float | None = None
    log: bool = False
    thin: bool = False
    polarity: bool = True
    radius: int = RADIUS
    angles: int = ANGLES
    lines: str | None = None
    pairs: str = "all"

    def __post_init__(self) -> None:
        width = require_positive("filter_width", self.filter_width)
        if not FILTER_WIDTHS[0] <= width <= FILTER_WIDTHS[1]:
            raise InputError(
                "filter_width must be {} to {} px; got {}".format(*FILTER_WIDTHS, width)
            )
        support = 2 * math.ceil(3 * width) + 1 if self.support is None else self.support
        support = require_count("support", support, 3)
        if support % 2 == 0 or support > MAX_SUPPORT:
            raise InputError(f"support must be odd, and at most {MAX_SUPPORT}; got {support}")
        radius = require_count("radius", self.radius)
        if radius > MAX_RADIUS:
            raise LimitError(f"radius {radius} is over the limit of {MAX_RADIUS} px")
        angles = require_count("angles", self.angles, 2)
        if angles % 2:
            raise InputError(f"angles must be even, so that π is among them; got {angles}")
        checked = {"filter_width": width, "support": support, "radius": radius, "angles": angles}
        for name in ("log", "thin", "polarity"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} must be True or False; got {getattr(self, name)!r}")
            checked[name] = bool(getattr(self, name))
        if self.lines is not None:
            require_choice("lines", self.lines, LINES)
            checked["thin"] = True
        for name, value in (checked | self._rule()).items():
            object.__setattr__(self, name, value)
        if self.cells > MAX_CELLS:
            raise LimitError(
                f"radius {radius} with {angles} angles needs {self.cells:,} counters, over the "
                f"limit of {MAX_CELLS:,}; lower one of them"
            )

    def _rule(self) -> dict[str, float]:
        if self.threshold is not None:
            if self.quantile is not None:
                raise InputError("give a quantile or an absolute threshold, not both")
            return {"threshold": require_positive("threshold", self.threshold, or_zero=True)}
        quantile = DEFAULT_QUANTILE if self.quantile is None else self.quantile
        if require_positive("quantile", quantile, or_zero=True) >= 1:
            raise InputError(f"quantile must be below 1 (0.9 keeps a tenth); got {quantile}")
        return {"quantile": float(quantile)}

    @property
    def cells(self) -> int:
        """The size of the 4-D histogram."""
        return ((2 * self.radius + 1) * self.angles) ** 2

    @property
    def reach(self) -> int:
        """How far the filter reaches from its centre, in px."""
        assert self.support is not None
        return self.support // 2

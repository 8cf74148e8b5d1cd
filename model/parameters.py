"""The equation's parameters and the defaults that go with them. Imports nothing heavy."""

from dataclasses import dataclass, fields

from rototrans.model.errors import require_positive

METHODS = ("fem", "spectral")
BOUNDARIES = ("neumann", "open")
DEFAULT_METHOD = METHODS[0]
DEFAULT_BOUNDARY = BOUNDARIES[0]
DEFAULT_TOL = 0.01
SIGMA_RANGE = (0.01, 10.0)
RADIUS = 32  # px, of the paper's grid
ANGLES = 32
STEP = 1.0  # px


@dataclass(frozen=True)
class Model:
    """decay p ± X1 p - (sigma²/2) ∂²p/∂θ² = delta/2, with + forward and - backward.

    X1 = cos θ ∂/∂x + sin θ ∂/∂y, and the source, wrapped in θ, is
    delta = exp(-(x² + y²)/w² - θ²/a²) / (π^1.5 w² a).

    Attributes:
        sigma: Diffusion of the direction, in rad/√px.
        decay: Rate at which contours end, in 1/px: the inverse of their mean length.
        source_width: w, in px.
        source_angle: a, in rad.
    """

    sigma: float = 0.1
    decay: float = 0.0
    source_width: float = 1.0
    source_angle: float = 0.2

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value = require_positive(name, getattr(self, name), or_zero=name == "decay")
            object.__setattr__(self, name, value)

    @property
    def diffusion(self) -> float:
        """D = sigma²/2, in rad²/px."""
        return self.sigma**2 / 2

    @property
    def persistence_length(self) -> float:
        """The length, in px, over which the mean of cos(θ - θ₀) falls to 1/e."""
        return 1 / self.diffusion

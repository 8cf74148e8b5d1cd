"""The equation's parameters and the defaults that go with them. Imports nothing heavy."""

import math
from dataclasses import dataclass, fields, replace
from numbers import Real

from rototrans.model.operator import Operator
from rototrans.runtime.errors import InputError, LimitError, require_positive

METHODS = ("fem", "spectral")
BOUNDARIES = ("neumann", "open")
DEFAULT_METHOD = METHODS[0]
DEFAULT_BOUNDARY = BOUNDARIES[0]
DEFAULT_TOL = 0.01
DEFAULT_DEGREE = 4  # of the finite elements, and the highest
SIGMA_RANGE = (0.01, 10.0)
RADIUS = 32  # px, of the paper's grid
ANGLES = 32
STEP = 1.0  # px
MAGNITUDES = (1e-30, 1e30)  # of a parameter that is not 0; their products must stay finite
_NEVER_ZERO = ("sigma", "source_width", "source_angle", "alpha")


@dataclass(frozen=True)
class Model:
    """A p = delta/2 forward, and the same with the adjoint of A backward, where

        A = decay + speed X1 + curvature ∂θ + (sigma²/2) (-∂θ²)^(alpha/2)
            - tangent_diffusion X1² - normal_diffusion X3².

    X1 = cos θ ∂x + sin θ ∂y and X3 = -sin θ ∂x + cos θ ∂y. The source, wrapped in θ, is
    delta = exp(-(x² + y²)/w² - θ²/a²) / (π^1.5 w² a).

    Attributes:
        sigma: How quickly the direction wanders, in rad/√px.
        decay: Rate at which contours end, in 1/px: the inverse of their mean length.
        source_width: w, in px.
        source_angle: a, in rad.
        alpha: Above 0 and at most 2. At 2 the turns are small and Gaussian, as in Mumford's model.
            The lower it is, the more a contour runs straight and turns at corners.
        curvature: A steady turn, anticlockwise, in rad/px.
        speed: Of travel along the contour; with 0 the contour only diffuses.
        tangent_diffusion: Diffusion along the contour, in px.
        normal_diffusion: Diffusion across it, in px.
    """

    sigma: float = 0.1
    decay: float = 0.0
    source_width: float = 1.0
    source_angle: float = 0.2
    alpha: float = 2.0
    curvature: float = 0.0
    speed: float = 1.0
    tangent_diffusion: float = 0.0
    normal_diffusion: float = 0.0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if name != "curvature":
                require_positive(name, value, or_zero=name not in _NEVER_ZERO)
            elif not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(f"curvature must be a finite number; got {value}")
            if value and not MAGNITUDES[0] <= abs(value) <= MAGNITUDES[1]:
                raise LimitError(
                    f"{name} is {value:g}, and its size is limited to {MAGNITUDES[0]:g} to "
                    f"{MAGNITUDES[1]:g}; check its unit"
                )
            object.__setattr__(self, name, float(value))
        if self.alpha > 2:
            raise InputError(f"alpha must be greater than 0 and at most 2; got {self.alpha}")

    @property
    def diffusion(self) -> float:
        """D = sigma²/2, in rad²/px."""
        return self.sigma**2 / 2

    @property
    def persistence_length(self) -> float:
        """The length, in px, over which random turns bring the mean of cos(θ - θ₀) to 1/e."""
        return 1 / self.diffusion

    @property
    def correlation_length(self) -> float:
        """1 / (decay + D), in px: the same, where an end counts as a turn to any direction."""
        return 1 / (self.decay + self.diffusion)

    @property
    def operator(self) -> Operator:
        """The left-hand side of the forward equation."""
        return Operator(**{field.name: getattr(self, field.name) for field in fields(Operator)})

    def in_units_of(self, length: float) -> Model:
        """The same contours, with `length` px as the unit of length."""
        return replace(
            self,
            sigma=self.sigma * math.sqrt(length),
            decay=self.decay * length,
            source_width=self.source_width / length,
            curvature=self.curvature * length,
            tangent_diffusion=self.tangent_diffusion / length,
            normal_diffusion=self.normal_diffusion / length,
        )

    def refuse(self, caller: str, *names: str) -> None:
        """Raise unless each of the parameters `names` has its default."""
        for name in names:
            if (value := getattr(self, name)) != (default := getattr(Model, name)):
                raise InputError(
                    f"{caller} cannot take {name} = {value:g}; leave it at {default:g}"
                )

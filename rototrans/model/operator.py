"""The operator of the equation, stated once. Imports nothing heavy.

    A p = decay p + velocity·∇p - div(spreading ∇p) + D (-∂²/∂θ²)^(α/2) p

The weak form, the spectral solver's matrices, the mesh prediction and the fit all read the terms
from `Operator`. Its methods use plain arithmetic, so they take floats, arrays or UFL alike.
"""

import math
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Operator:
    """decay + speed X1 + curvature ∂θ + diffusion (-∂θ²)^(alpha/2) - tangent X1² - normal X3².

    X1 = cos θ ∂x + sin θ ∂y runs along the contour, and X3 = -sin θ ∂x + cos θ ∂y across it. Every
    term commutes with the rotations and translations of the plane.
    """

    decay: float
    speed: float
    curvature: float
    diffusion: float
    alpha: float
    tangent_diffusion: float
    normal_diffusion: float

    def velocity(self, cos: Any, sin: Any) -> list[Any]:
        """The drift's (x, y, θ) components, at the angle with this cosine and sine."""
        return [self.speed * cos, self.speed * sin, self.curvature]

    def spreading(self, cos: Any, sin: Any) -> list[list[Any]]:
        """The diffusion tensor in (x, y), at the angle with this cosine and sine."""
        along, across = self.tangent_diffusion, self.normal_diffusion
        mixed = (along - across) * cos * sin
        return [
            [along * cos**2 + across * sin**2, mixed],
            [mixed, along * sin**2 + across * cos**2],
        ]

    def turning(self, m: Any) -> Any:
        """The rate at which random turns damp the harmonic exp(i m θ)."""
        return self.diffusion * abs(m) ** self.alpha

    def rate(self, m: Any) -> Any:
        """A on exp(i m θ), a function that is the same all over the plane. Complex."""
        return self.decay + self.turning(m) + 1j * m * self.velocity(1.0, 0.0)[2]

    @property
    def adjoint(self) -> Operator:
        """The operator of the backward equation."""
        return replace(self, speed=-self.speed, curvature=-self.curvature)

    @property
    def lasting(self) -> Operator:
        """The same with no decay."""
        return replace(self, decay=0.0)

    @property
    def mirror_symmetric(self) -> bool:
        """Whether A commutes with (x, y, θ) → (x, -y, -θ).

        Then (-x, -y, θ) and (x, y, θ + π) each turn A into its adjoint. (-x, y, -θ) always does.
        """
        return self.curvature == 0

    @property
    def local(self) -> bool:
        """Whether the turns are Brownian, so that A is a differential operator."""
        return self.alpha == 2

    @property
    def widest_spreading(self) -> float:
        """The larger of the two diffusions in the plane, in px."""
        return max(self.tangent_diffusion, self.normal_diffusion)

    @property
    def diffusivity(self) -> float:
        """In px: with no decay, the paths end up spreading over the plane as by this diffusion."""
        flight = self.speed**2 * (1 / self.lasting.rate(1)).real
        return (flight + self.tangent_diffusion + self.normal_diffusion) / 2

    def crossing_time(self, distance: float) -> float:
        """About how long a path takes to get `distance` px from its start, if it does not end."""
        if not self.diffusivity:
            return math.inf
        flight = distance / (abs(self.speed) + 4 * self.widest_spreading / distance)
        return flight + distance**2 / (4 * self.diffusivity)

    def reach(self, depth: float) -> float:
        """The distance, in px, over which the stationary field falls by exp(-depth).

        The rate is decay / speed for straight paths, and √(2 D decay) / speed once they have become
        a diffusion. Curvature only shortens the reach.
        """
        if self.decay == 0:
            return math.inf
        flight = abs(self.speed) / math.sqrt(self.decay * (self.decay + 2 * self.turning(1)))
        return depth * (flight + math.sqrt(flight**2 + 4 * self.widest_spreading / self.decay)) / 2

    def travel(self, time: float, depth: float) -> float:
        """The distance, in px, that all but exp(-depth) of the paths stay within for `time`."""
        flight = abs(self.speed) * min(time, math.sqrt(2 * depth * time / self.turning(1)))
        return flight + math.sqrt(4 * depth * self.widest_spreading * time)

"""The weak form of  c p + b·∇p - div(K ∇p) = f,  whose terms are those of `fem/terms.py`:

    ∫ (c p + b·∇p) v + K ∇p·∇v + (c p + b·∇p - div(K ∇p)) τ b·∇v  =  ∫ f (v + τ b·∇v)

The parts with τ are streamline upwinding (SUPG). Neumann walls add a diffusion along the walls to
K. Open walls add a boundary term, which imposes p = 0 where paths could come in.
"""

from dataclasses import astuple, dataclass, fields, replace

import dolfinx
import numpy as np
import ufl

from rototrans.fem.terms import Expr, Term, model_terms, positive_part, user_terms, wall_terms
from rototrans.meshes.box import Box
from rototrans.model.operator import Operator

NOTHING = Operator(*[0.0] * len(fields(Operator)))
_PENALTY = 10.0  # times degree², on diffusion through an open wall


@dataclass(frozen=True)
class Equation:
    """An operator with a user's `term`, between the walls of a box.

    The operator is already that of the direction; `backward` says to transpose the term too.
    """

    operator: Operator
    box: Box
    boundary: str
    term: Term | None = None
    backward: bool = False


@dataclass(frozen=True)
class Part:
    """What one matrix holds of an equation, whose upwinding they all share.

    Attributes:
        operator: Its own, read as one with Brownian turns.
        rest: Whether it has the equation's walls and the user's term.
        upwinded: Whether it is tested with v + τ b·∇v, and not with v.
    """

    operator: Operator
    rest: bool = False
    upwinded: bool = True


MASS, TURNING = Part(replace(NOTHING, decay=1.0)), Part(replace(NOTHING, diffusion=1.0))


class Forms:
    """The forms on `space`. Their numbers are constants, so compiled code serves every model."""

    def __init__(self, space: dolfinx.fem.FunctionSpace, term: Term | None, backward: bool) -> None:
        self.space, self.degree = space, space.ufl_element().degree
        self.rule = 2 * self.degree + 2  # with less, cos θ on a thick layer leaves a false drift
        mesh, size = space.mesh.ufl_domain(), len(fields(Operator))
        self._numbers = dolfinx.fem.Constant(space.mesh, np.zeros(2 * size + 8))
        numbers = list(self._numbers)
        own, whole = Operator(*numbers[:size]), Operator(*numbers[size : 2 * size])
        rest, upwinded, neumann, layer, *corners = numbers[2 * size :]

        added = user_terms(term, space)
        added = added.adjoint(mesh) if backward else added
        added += wall_terms(corners[:2], corners[2:], layer, mesh).times(neumann)
        self.terms = model_terms(own, mesh) + added.times(rest)

        steady, self._metric = model_terms(replace(whole, diffusion=0), mesh) + added, _metric(mesh)
        crossing = (2 * self.degree) ** 2 * ufl.dot(steady.drift, self._metric * steady.drift)
        finest = self.degree**4 / 2 * self._metric  # the squared frequencies that a cell holds
        spreading = ufl.inner(steady.diffusion, finest) + whole.turning(ufl.sqrt(finest[2, 2]))
        tau = 1 / ufl.sqrt(crossing + spreading**2 + steady.reaction**2)
        self.upwind = upwinded * tau * steady.drift

    def set(self, equation: Equation, part: Part) -> Forms:
        """Give the constants their values."""
        switches = part.rest, part.upwinded, equation.boundary == "neumann"
        walls = equation.box.layer, *np.ravel(equation.box.walls)
        self._numbers.value[:] = (
            *astuple(part.operator),
            *astuple(equation.operator),
            *switches,
            *walls,
        )
        return self

    def factors(self, p: Expr) -> tuple[Expr, Expr]:
        """(s, F) of the cells' bilinear form, ∫ s v + F·∇v."""
        transport = self.terms.reaction * p + ufl.dot(self.terms.drift, ufl.grad(p))
        flux = self.terms.diffusion * ufl.grad(p)
        return transport, flux + (transport - ufl.div(flux)) * self.upwind

    def cells(self) -> ufl.Form:
        """The bilinear form over the cells."""
        (scalar, flux), v = (
            self.factors(ufl.TrialFunction(self.space)),
            ufl.TestFunction(self.space),
        )
        return (scalar * v + ufl.dot(flux, ufl.grad(v))) * ufl.dx(degree=self.rule)

    def open_walls(self) -> ufl.Form:
        """What open walls add to it: nothing drifts in, and what diffuses to a wall is absorbed."""
        p, v = ufl.TrialFunction(self.space), ufl.TestFunction(self.space)
        facet = ufl.FacetNormal(self.space.mesh)
        normal = ufl.as_vector([facet[0], facet[1], 0])  # the theta faces are no walls
        conormal = self.terms.diffusion * normal
        penalty = _PENALTY * self.degree**2 * ufl.sqrt(ufl.dot(facet, self._metric * facet))
        held = positive_part(-ufl.dot(self.terms.drift, normal)) + penalty * ufl.dot(
            conormal, normal
        )
        return (held * p - ufl.dot(conormal, ufl.grad(p))) * v * ufl.ds(degree=2 * self.degree)

    def load(self, f: Expr) -> ufl.Form:
        """The linear form of the source f."""
        v = ufl.TestFunction(self.space)
        return f * (v + ufl.dot(self.upwind, ufl.grad(v))) * ufl.dx


def _metric(mesh: ufl.Mesh) -> Expr:
    """Σ ∇λ ⊗ ∇λ over a cell's barycentric coordinates: about 1/h² in each direction."""
    gradients = [ufl.JacobianInverse(mesh)[i, :] for i in range(3)]
    gradients.append(gradients[0] + gradients[1] + gradients[2])
    return sum(ufl.outer(gradient, gradient) for gradient in gradients)

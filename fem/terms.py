"""The terms of a second-order operator in UFL: the model's, the walls', and a user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import ufl
from ufl.algorithms import expand_derivatives, extract_arguments
from ufl.algorithms.check_arities import ArityMismatch, check_integrand_arity

from rototrans.meshes.box import MARGIN
from rototrans.model.operator import Operator
from rototrans.runtime.errors import InputError

WALL_VISCOSITY = 4.0  # px, at a wall whose layer is MARGIN px wide
WALL_DIFFUSION = 0.005  # rad²/px there. At small sigma the angles would barely couple without it.

Expr = Any
"""A UFL expression."""
Term = Callable[[Expr, Expr], Expr]
"""A user's addition to the operator: an expression in p and in the coordinates (x, y, theta)."""


@dataclass(frozen=True)
class Terms:
    """reaction p + drift·∇p - div(diffusion ∇p), with ∇ = (∂x, ∂y, ∂θ)."""

    reaction: Expr
    drift: Expr
    diffusion: Expr

    def __add__(self, other: Terms) -> Terms:
        return Terms(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def times(self, factor: Expr) -> Terms:
        return Terms(*(factor * part for part in vars(self).values()))

    def adjoint(self, mesh: ufl.Mesh) -> Terms:
        return Terms(self.reaction - _divergence(self.drift, mesh), -self.drift, self.diffusion)


def model_terms(operator: Operator, mesh: ufl.Mesh) -> Terms:
    """Those of `operator`, if its turns are Brownian."""
    theta = ufl.SpatialCoordinate(mesh)[2]
    cos, sin = ufl.cos(theta), ufl.sin(theta)
    in_plane = [[*row, 0] for row in operator.spreading(cos, sin)]
    diffusion = ufl.as_matrix([*in_plane, [0, 0, operator.diffusion]])
    return Terms(operator.decay, ufl.as_vector(operator.velocity(cos, sin)), diffusion)


def wall_terms(low: Expr, high: Expr, width: Expr, mesh: ufl.Mesh) -> Terms:
    """A diffusion that rises across a layer along the walls, and makes ∂p/∂n = 0 natural there."""
    x = ufl.SpatialCoordinate(mesh)
    depths = (
        positive_part(1 - ufl.min_value(x[i] - low[i], high[i] - x[i]) / width) for i in (0, 1)
    )
    clear_x, clear_y = (1 - depth**2 for depth in depths)
    ramp = 1 - clear_x * clear_y
    viscosity, turning = WALL_VISCOSITY * width / MARGIN, WALL_DIFFUSION * MARGIN / width
    return Terms(0, ufl.zero(3), ramp * ufl.diag(ufl.as_vector([viscosity, viscosity, turning])))


def user_terms(term: Term | None, space: ufl.FunctionSpace) -> Terms:
    """Take `term` apart, so that it can be upwinded, integrated by parts and transposed."""
    if term is None:
        return Terms(0, ufl.zero(3), ufl.zero(3, 3))
    mesh, p = space.ufl_domain(), ufl.TrialFunction(space)
    whole = _checked(term(p, ufl.SpatialCoordinate(mesh)), p)
    parts = p, ufl.grad(p), ufl.grad(ufl.grad(p))

    def factor(order: int, unit: Any) -> Expr:
        values = {part: ufl.zero(*part.ufl_shape) for part in parts}
        return ufl.replace(whole, values | {parts[order]: ufl.as_tensor(unit) if order else unit})

    axes = np.eye(3)
    pairs = ((np.outer(a, b) + np.outer(b, a)) / 2 for a, b in product(axes, axes))
    second = [-factor(2, pair.tolist()) for pair in pairs]
    diffusion = ufl.as_matrix([second[:3], second[3:6], second[6:]])
    slopes = [
        factor(1, a.tolist()) + _divergence(diffusion[i, :], mesh) for i, a in enumerate(axes)
    ]
    return Terms(factor(0, 1.0), ufl.as_vector(slopes), diffusion)


def positive_part(value: Expr) -> Expr:
    return ufl.max_value(value, 0)


def _divergence(vector: Expr, mesh: ufl.Mesh) -> Expr:
    """UFL cannot differentiate what names no mesh, though the answer is 0."""
    return ufl.div(vector) if ufl.domain.extract_domains(vector) else 0


def _checked(value: Any, p: ufl.Argument) -> Expr:
    wanted = "term must return a scalar UFL expression that is linear in p, such as 0.1 * p.dx(2)"
    if not isinstance(value, ufl.core.expr.Expr) or value.ufl_shape or value.ufl_free_indices:
        raise InputError(f"{wanted}, with no dx; got {type(value).__name__}")
    whole = expand_derivatives(value)
    try:
        check_integrand_arity(whole, (p,) if extract_arguments(whole) or whole != 0 else ())
    except ArityMismatch:
        raise InputError(f"{wanted}; a part that has no p belongs in source") from None
    if ufl.grad(ufl.grad(ufl.grad(p))) in set(ufl.corealg.traversal.unique_pre_traversal(whole)):
        raise InputError("term has a third derivative of p; the elements take up to the second")
    return whole

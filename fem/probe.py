"""Constant operators that resemble an equation with a user's term, to place its mesh and walls."""

from dataclasses import replace

import basix
import dolfinx
import numpy as np
import ufl
from scipy.spatial import Delaunay

from rototrans.fem import compiler
from rototrans.fem.forms import Equation
from rototrans.fem.spaces import corners_of, lagrange, to_dolfinx, within
from rototrans.fem.terms import user_terms
from rototrans.meshes.columns import stack
from rototrans.model.operator import Operator
from rototrans.runtime.errors import InputError

_FARTHEST = 6.0  # the probe's radius over the region's
_NEGLIGIBLE = 1e-3  # a decay that ends so few paths as they cross the region is none


def equivalent_operators(equation: Equation) -> tuple[Operator, Operator]:
    """The one that is typical of the box's region, and the one that reaches furthest beyond it."""
    operator, box = equation.operator, equation.box
    near = far = operator
    if equation.term is not None:
        points, values = _sampled(equation)
        inside, (decay, transposed) = box.beyond(points) == 0, values[:2] + operator.decay
        if np.min(values[4:7].T + np.array(_diffusions(operator))) < -1e-12:
            raise InputError("term makes a diffusion negative, so the equation has no solution")
        if equation.boundary == "neumann" and decay.any() != transposed.any():
            raise InputError(
                "with no decay, term's drift must have no divergence between Neumann walls; "
                'give a decay, or use boundary="open"'
            )
        near = _with(operator, np.median(values[:, inside], axis=1))
        far = _with(
            operator, [values[0, ~inside].min(), 0, *np.median(values[2:, ~inside], axis=1)]
        )
        if far.decay * min(far.crossing_time(box.radius), 1e30) < _NEGLIGIBLE:
            far = far.lasting
    if not (near.decay or near.diffusivity):
        raise InputError(
            "with speed 0, no diffusion in the plane and decay 0, nothing leaves the source and "
            "there is no stationary field; raise one of them"
        )
    return near, far


def _diffusions(operator: Operator) -> tuple[float, float, float]:
    return operator.tangent_diffusion, operator.normal_diffusion, operator.diffusion


def _with(operator: Operator, added: np.ndarray | list[float]) -> Operator:
    decay, _, speed, curvature, along, across, turning = map(float, added)
    return replace(
        operator,
        decay=max(operator.decay + decay, 0),
        speed=operator.speed + speed,
        curvature=operator.curvature + curvature,
        tangent_diffusion=max(operator.tangent_diffusion + along, 0),
        normal_diffusion=max(operator.normal_diffusion + across, 0),
        diffusion=max(operator.diffusion + turning, operator.diffusion / 100),
    )


def _sampled(equation: Equation) -> tuple[np.ndarray, np.ndarray]:
    """Points, and there the term's decay, its adjoint's, its drifts and its diffusions."""
    box, axis = equation.box, np.r_[-_FARTHEST, -3, -1.5, np.linspace(-1, 1, 7), 1.5, 3, _FARTHEST]
    plane = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    triangles, plane = (
        Delaunay(plane).simplices,
        (box.high + box.low + plane * (box.high - box.low)) / 2,
    )
    borders = np.tile(np.linspace(-np.pi, np.pi, 4), len(plane))
    mesh = to_dolfinx(stack(plane, triangles, np.full(len(plane), 3), borders, False))
    terms = user_terms(equation.term, dolfinx.fem.functionspace(mesh, lagrange(4)))
    terms, other = (terms, terms.adjoint(mesh))[:: -1 if equation.backward else 1]
    theta = ufl.SpatialCoordinate(mesh)[2]
    cos, sin = ufl.cos(theta), ufl.sin(theta)
    along, across, turn = map(ufl.as_vector, ([cos, sin, 0], [-sin, cos, 0], [0, 0, 1]))
    drifts = (ufl.dot(terms.drift, way) for way in (along, turn))
    diffusions = (ufl.dot(way, terms.diffusion * way) for way in (along, across, turn))
    reference = basix.make_quadrature(basix.CellType.tetrahedron, 5)[0]
    row = ufl.as_vector([terms.reaction, other.reaction, *drifts, *diffusions, theta])
    corners = corners_of(mesh)
    values = compiler.expression(row, reference).eval(mesh, np.arange(len(corners), dtype=np.int32))
    if not np.isfinite(values).all():
        raise InputError("term is not finite everywhere; it must hold beyond the grid too")
    return within(corners, reference).reshape(-1, 3), values.reshape(-1, 8).T[:-1]

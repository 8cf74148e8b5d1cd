"""The weak form of  decay p + b·∇p - div(K ∇p) = f,  with b = ±(cos θ, sin θ, 0).

K = diag(0, 0, D) wherever the grid is, so that this is the true equation there. With Neumann
walls K gains a spatial part in the margin, which makes ∂p/∂n = 0 the natural condition. With open
walls a boundary term imposes p = 0 where b points inward. Streamline upwinding (SUPG) adds
τ (residual) b·∇v in each cell.
"""

import ufl

from rototrans.meshes.box import MARGIN

WALL_VISCOSITY = 4.0  # px, at a wall MARGIN px out
WALL_DIFFUSION = 0.005  # rad²/px there. At small sigma the angles would barely couple without it.

_CORNERS = ("x_low", "x_high", "y_low", "y_high")
SCALARS = ("diffusion", "frozen_diffusion", "decay", "direction", "neumann", "margin", *_CORNERS)


class Coefficients:
    """The equation's coefficients on a mesh, in terms of one constant for each of SCALARS."""

    def __init__(self, mesh: ufl.Mesh, degree: int) -> None:
        self.constant = ufl.Constant(mesh, shape=(len(SCALARS),))
        value = dict(zip(SCALARS, self.constant, strict=True))
        x, y, theta = ufl.SpatialCoordinate(mesh)
        self.drift = value["direction"] * ufl.as_vector([ufl.cos(theta), ufl.sin(theta), 0])
        self.decay = value["decay"]

        width = value["margin"]
        depth_x = positive_part(ufl.max_value(value["x_low"] - x, x - value["x_high"])) / width
        depth_y = positive_part(ufl.max_value(value["y_low"] - y, y - value["y_high"])) / width
        clear_x, clear_y = (positive_part(1 - depth**2) for depth in (depth_x, depth_y))
        ramp = value["neumann"] * (1 - clear_x * clear_y)
        viscosity = WALL_VISCOSITY * ramp * width / MARGIN
        turning = WALL_DIFFUSION * ramp * MARGIN / width
        self.diffusion = ufl.diag(
            ufl.as_vector([viscosity, viscosity, value["diffusion"] + turning])
        )

        # τ takes its own D, so that the matrix is affine in the true one.
        frozen = ufl.diag(
            ufl.as_vector([viscosity, viscosity, value["frozen_diffusion"] + turning])
        )
        metric = cell_metric(mesh)
        crossing = (2 * degree) ** 2 * ufl.dot(self.drift, metric * self.drift)
        spreading = degree**4 / 2 * ufl.inner(frozen, metric)
        self.tau = 1 / ufl.sqrt(crossing + spreading**2 + self.decay**2)


def positive_part(value: ufl.core.expr.Expr) -> ufl.core.expr.Expr:
    return ufl.max_value(value, 0)


def cell_metric(mesh: ufl.Mesh) -> ufl.core.expr.Expr:
    """Σ ∇λ ⊗ ∇λ over a cell's barycentric coordinates: about 1/h² in each direction."""
    gradients = [ufl.JacobianInverse(mesh)[i, :] for i in range(3)]
    gradients.append(gradients[0] + gradients[1] + gradients[2])
    return sum(ufl.outer(gradient, gradient) for gradient in gradients)


def interior(p: ufl.Argument, c: Coefficients) -> tuple[ufl.core.expr.Expr, ufl.core.expr.Expr]:
    """(s, F) of the bilinear form ∫ s v + F·∇v dx."""
    transport = c.decay * p + ufl.dot(c.drift, ufl.grad(p))
    flux = c.diffusion * ufl.grad(p)
    return transport, flux + c.tau * (transport - ufl.div(flux)) * c.drift


def inflow(p: ufl.Argument, v: ufl.Argument, c: Coefficients, degree: int) -> ufl.Form:
    """What open walls add to the bilinear form."""
    normal = ufl.FacetNormal(v.ufl_function_space().ufl_domain())
    return positive_part(-ufl.dot(c.drift, normal)) * p * v * ufl.ds(degree=2 * degree)


def load(f: ufl.core.expr.Expr, v: ufl.Argument, c: Coefficients) -> ufl.Form:
    """The linear form of the source f."""
    return f * (v + c.tau * ufl.dot(c.drift, ufl.grad(v))) * ufl.dx

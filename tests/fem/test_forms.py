"""The discretisation, against solutions and assemblies that owe it nothing."""

from contextlib import ExitStack
from dataclasses import replace

import dolfinx
import numpy as np
import pytest
import ufl
from mpi4py import MPI
from scipy.sparse.linalg import spsolve
from scipy.spatial import Delaunay

import rototrans as rt
from rototrans.fem.assembly import Assembler, assembled
from rototrans.fem.forms import Equation, Forms, Part
from rototrans.fem.sampling import Sampler, polynomials
from rototrans.fem.spaces import PeriodicSpace, to_dolfinx
from rototrans.meshes.box import Box
from rototrans.meshes.columns import stack
from rototrans.meshes.tetrahedra import fold
from rototrans.solvers.forcing import Forcing
from rototrans.solvers.problem import as_it_stands
from rototrans.solvers.request import Request
from rototrans.solvers.systems import System

BOX = Box.around(np.array([[-1.0, -1], [1, 1]]), margin=1)
MODEL = rt.Model(0.5, 0.3, curvature=0.2, speed=0.8, tangent_diffusion=0.1, normal_diffusion=0.03)
POINTS = np.random.default_rng(0).uniform(-1, 1, (4000, 3)) * (2, 2, np.pi)
WIDE, SMALL = rt.Model(0.6, 0.3, 2, 0.6), rt.Grid.centred(6, 16)


def uniform_space(n, degree):
    plane = np.stack(np.meshgrid(*[np.linspace(-2, 2, n + 1)] * 2), axis=-1).reshape(-1, 2)
    borders = np.tile(np.linspace(-np.pi, np.pi, n + 1), len(plane))
    mesh = stack(plane, Delaunay(plane).simplices, np.full(len(plane), n), borders, False)
    return PeriodicSpace(to_dolfinx(mesh), degree, False)


def term(p, x):
    """A decay, a drift and a diffusion that all vary, the last not in divergence form."""
    wind = 0.1 * x[0] * p.dx(0) + 0.2 * ufl.sin(x[2]) * p.dx(2)
    return 0.1 * x[1] ** 2 * p + wind - (0.05 + 0.01 * x[0]) * p.dx(0).dx(0)


def manufactured(points):
    """It is 0 on the walls, and has no symmetry in theta."""
    x, y, theta = points.T
    return np.cos(np.pi * x / 4) * np.cos(np.pi * y / 4) * (2 + np.sin(theta - 0.7))


def its_source(points):
    """The model's operator and `term`, by finite differences."""
    x, y, theta = points.T

    def derivatives(*direction, h=1e-4):
        step = h * np.column_stack(np.broadcast_arrays(*direction))
        ahead, behind = manufactured(points + step), manufactured(points - step)
        return (ahead - behind) / (2 * h), (ahead + behind - 2 * p) / h**2

    p, cos, sin = manufactured(points), np.cos(theta), np.sin(theta)
    along, across = derivatives(cos, sin, 0), derivatives(-sin, cos, 0)
    turn, right = derivatives(0, 0, 1), derivatives(1, 0, 0)
    model = (
        0.3 * p + 0.8 * along[0] + 0.2 * turn[0] - turn[1] / 8 - 0.1 * along[1] - 0.03 * across[1]
    )
    added = 0.1 * y**2 * p + 0.1 * x * right[0] + 0.2 * sin * turn[0] - (0.05 + 0.01 * x) * right[1]
    return model + added


@pytest.mark.parametrize(("degree", "finest"), [(1, 0.1), (2, 5e-3), (3, 5e-4), (4, 4e-5)])
def test_a_manufactured_solution_converges_at_the_expected_order(degree, finest, distance):
    problem = as_it_stands(
        Request(MODEL, SMALL, "open", 0.01, term=term), "forward", None, BOX, False
    )
    problem, errors = (
        replace(problem, forcing=Forcing(its_source, np.zeros((1, 4)), 1, 1, 1, False)),
        [],
    )
    for n in (4, 7):
        with ExitStack() as cleanup:
            system = System(problem, space := uniform_space(n, degree), MPI.COMM_SELF, cleanup)
            unknowns = system.solve(system.load, 0)
        found = Sampler(space.corners, POINTS).values(polynomials(space, [unknowns]))
        errors.append(distance(found, manufactured(POINTS)))
    assert np.log(errors[0] / errors[1]) / np.log(7 / 4) > degree + 0.5  # SUPG's order
    assert errors[1] < finest


def from_data(p, x):
    decay = dolfinx.fem.Function(dolfinx.fem.functionspace(p.ufl_function_space().mesh, ("P", 1)))
    decay.interpolate(lambda at: 0.1 + at[0] ** 2)
    return decay * p


@pytest.mark.parametrize("added", [None, from_data])
def test_the_factored_assembly_equals_dolfinxs_own(added):
    space, equation = uniform_space(3, 3), Equation(MODEL.operator, BOX, "neumann", added)
    ours = Assembler(space, equation, MPI.COMM_SELF).matrix(part := Part(MODEL.operator, rest=True))
    theirs = assembled(Forms(space.plain, added, False).set(equation, part).cells(), space)
    assert abs(ours - theirs).max() < 1e-11 < abs(ours).max() / 1e10


@pytest.mark.parametrize(("alpha", "allowed"), [(2, 1e-8), (1, 0.01)])
def test_a_user_who_solves_the_weak_form_gets_the_solution(alpha, allowed, distance):
    solution = rt.solve(
        replace(WIDE, alpha=alpha),
        grid=SMALL,
        tol=0.1,
        degree=3,
        source=lambda x, y, _: np.exp(-(x**2 + y**2) / 9),
    )
    form = solution.fem.weak_form()
    assert isinstance(form.a, ufl.Form) and (len(form.blocks) == 1) == (alpha == 2)
    values = form.glue @ spsolve(form.matrix.tocsc(), form.load)[: form.glue.shape[1]]
    assert distance(values, solution.fem.evaluate(form.space.tabulate_dof_coordinates())) < allowed


def test_the_backward_field_of_a_term_is_the_adjoints():
    """What a forward field from f gives g, the backward field from g gives f."""

    def wind(p, x):
        return 0.3 * ufl.tanh(x[0] / 3) * p.dx(0) - (0.3 + 0.2 * ufl.sin(x[1] / 3)) * p.dx(1).dx(1)

    def blob(x0):
        return lambda x, y, theta: np.exp(np.cos(theta) - ((x - x0) ** 2 + (y - x0 / 2) ** 2) / 4)

    grid = rt.Grid.centred(8, 16)
    f, g = (rt.solve(WIDE, grid=grid, source=blob(x0), term=wind, tol=0.02) for x0 in (-2, 2))
    sent, received = f.forward.values.ravel(), g.backward.values.ravel()
    assert sent @ blob(2)(*grid.points.T) == pytest.approx(
        received @ blob(-2)(*grid.points.T), rel=0.01
    )


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (lambda p, x: p * p, "linear in p"),
        (lambda p, x: p + x[0], "belongs in source"),
        (lambda p, x: 0.1, "UFL expression"),
        (lambda p, x: p * ufl.dx, "no dx"),
        (lambda p, x: ufl.grad(p), "scalar"),
        (lambda p, x: p.dx(0).dx(0).dx(1), "third derivative"),
        (lambda p, x: p.dx(0).dx(0), "diffusion negative"),
        (lambda p, x: x[0] * p.dx(0), "divergence"),
        ("0.1 * p", "function of p and x"),
    ],
)
def test_a_bad_term_is_refused_with_the_cause(bad, cause):
    with pytest.raises(rt.InputError, match=cause):
        rt.solve(term=bad)


@pytest.mark.parametrize("boundary", ["neumann", "open"])
def test_the_backward_field_equals_the_backward_equation_really_solved(boundary, distance):
    request = {"grid": rt.Grid.centred(8, 16), "boundary": boundary, "margin": 6}
    model = rt.Model(0.4, 0, 1.5, 0.4, curvature=0.1)
    by_symmetry, solved = rt.solve(model, **request), rt.solve(model, source=[0, 0, 0], **request)
    assert solved.fem.history[0].cells > solved.fem.cells  # two meshes
    assert distance(by_symmetry.backward, solved.backward) < 0.015
    assert distance(by_symmetry.forward, solved.backward) > 0.5


def test_mass_balances_with_open_walls():
    solution = rt.solve(rt.Model(0.3, decay=0.03), boundary="open", margin=16, tol=0.02)
    p, mesh = solution.fem.function, solution.fem.mesh
    theta, normal = ufl.SpatialCoordinate(mesh)[2], ufl.FacetNormal(mesh)
    leaving = ufl.max_value(ufl.cos(theta) * normal[0] + ufl.sin(theta) * normal[1], 0)
    decayed, outflow = (
        dolfinx.fem.assemble_scalar(dolfinx.fem.form(form))
        for form in (0.03 * p * ufl.dx, leaving * p * ufl.ds(degree=8))
    )
    assert outflow > 0.04
    assert decayed + outflow == pytest.approx(0.5, rel=1e-3)


def test_sampling_reproduces_a_polynomial_and_has_the_right_transpose():
    space = uniform_space(3, 4)

    def quartic(points):
        return (points @ (0.3, -0.2, 0) + 1) ** 4 + points[:, 0] * points[:, 2] ** 2

    points = fold(np.vstack([POINTS, space.mesh.geometry.x]), half=False)  # nodes lie in many cells
    sampler, unknowns = Sampler(space.corners, points), np.empty(space.size)
    unknowns[space.numbers] = quartic(space.plain.tabulate_dof_coordinates())
    (values,) = sampler.values(polynomials(space, [unknowns]))
    np.testing.assert_allclose(values, quartic(points), atol=1e-9)
    weights = np.random.default_rng(1).normal(size=len(points))
    assert sampler.transposed(space, weights) @ unknowns == pytest.approx(weights @ values)

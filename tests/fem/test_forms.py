"""The discretisation, against solutions and assemblies that owe it nothing."""

from contextlib import ExitStack
from dataclasses import replace

import dolfinx
import numpy as np
import pytest
import ufl
from mpi4py import MPI
from scipy.spatial import Delaunay

import rototrans as rt
from rototrans.fem import assembly, forms
from rototrans.fem.sampling import Sampler
from rototrans.fem.spaces import distribute, lagrange, periodic_space
from rototrans.meshes.box import Box
from rototrans.meshes.tetrahedra import extrude, fold
from rototrans.runtime.progress import silent
from rototrans.solvers.adaptive import Budget, adapt
from rototrans.solvers.discrete import Discrete
from rototrans.solvers.forcing import Source
from rototrans.solvers.problem import Problem

BOX = Box.around(np.array([[-1.0, -1], [1, 1]]), margin=1)
MODEL = rt.Model(sigma=0.5, decay=0.3)
POINTS = np.random.default_rng(0).uniform(-1, 1, (4000, 3)) * (2, 2, np.pi)


def uniform_mesh(n):
    plane = np.stack(np.meshgrid(*[np.linspace(-2, 2, n + 1)] * 2), axis=-1).reshape(-1, 2)
    levels = np.linspace(-np.pi, np.pi, n + 1)
    return distribute(extrude(plane, Delaunay(plane).simplices, levels, False), MPI.COMM_SELF)


def manufactured(points):
    """It is 0 on the walls, and has no symmetry in theta."""
    x, y, theta = points.T
    return np.cos(np.pi * x / 4) * np.cos(np.pi * y / 4) * (2 + np.sin(theta - 0.7))


def its_source(points, h=1e-4):
    ahead = h * np.column_stack([np.cos(points[:, 2]), np.sin(points[:, 2]), 0 * points[:, 2]])
    p, turn = manufactured, np.array([0, 0, h])
    drift = (p(points + ahead) - p(points - ahead)) / (2 * h)
    curvature = (p(points + turn) - 2 * p(points) + p(points - turn)) / h**2
    return MODEL.decay * p(points) + drift - MODEL.diffusion * curvature


@pytest.mark.parametrize(("degree", "finest"), [(3, 5e-4), (4, 4e-5)])
def test_a_manufactured_solution_converges_at_the_expected_order(degree, finest, distance):
    source = Source(its_source, np.zeros((1, 4)), 1, 1)
    problem, errors = Problem(MODEL, rt.Grid(), "open", BOX, (source,), half=False), []
    for n in (4, 7):
        with ExitStack() as cleanup:
            discrete = Discrete(problem, mesh := uniform_mesh(n), degree, cleanup)
            unknowns = discrete.factors.solve(discrete.loads[0])
        found = Sampler(mesh, POINTS).values(discrete.space, unknowns)
        errors.append(distance(found, manufactured(POINTS)))
    assert np.log(errors[0] / errors[1]) / np.log(7 / 4) > degree + 0.5  # SUPG's order
    assert errors[1] < finest


def test_the_factored_assembly_equals_dolfinxs_own():
    space = periodic_space(mesh := uniform_mesh(3), 3, half=False)
    assembler = assembly.Assembler(space, MODEL, BOX, "neumann", 1)
    ours = assembler.matrix(MODEL.diffusion).convert("dense").getDenseArray()
    coefficients = forms.Coefficients(mesh.ufl_domain(), 3)
    scalar, flux = forms.interior(ufl.TrialFunction(space), coefficients)
    v = ufl.TestFunction(space)
    form = (scalar * v + ufl.dot(flux, ufl.grad(v))) * ufl.dx(degree=6)
    form = ufl.replace(form, {coefficients.constant: assembler._constant(MODEL.diffusion)})
    theirs = dolfinx.fem.assemble_matrix(dolfinx.fem.form(form)).to_dense()
    np.testing.assert_allclose(ours, theirs, atol=1e-11)


@pytest.mark.parametrize("boundary", ["neumann", "open"])
def test_the_backward_field_equals_the_backward_equation_really_solved(boundary, distance):
    model, grid = rt.Model(0.4), rt.Grid.centred(8)
    by_symmetry = rt.solve(model, grid=grid, boundary=boundary, margin=6)
    problem = replace(Problem.pose(model, grid, boundary, None, 6), direction=-1)
    # The first mesh is predicted for the wrong side, so the indicators must find the beam.
    attempt = adapt(problem, np.array([0.4]), 0.01, Budget(4e9), MPI.COMM_SELF, silent)
    solved = attempt.views[0].table[0] @ attempt.views[0].fields
    assert distance(by_symmetry.backward, solved) < 0.015
    assert distance(by_symmetry.forward, solved) > 0.5


def test_mass_balances_with_open_walls():
    solution = rt.solve(rt.Model(0.3, decay=0.03), boundary="open", tol=0.02)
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
    space = dolfinx.fem.functionspace(mesh := uniform_mesh(3), lagrange(4))

    def quartic(points):
        return (points @ (0.3, -0.2, 0.1) + 1) ** 4

    points = fold(np.vstack([POINTS, mesh.geometry.x]), half=False)  # nodes lie in many cells
    sampler, unknowns = Sampler(mesh, points), quartic(space.tabulate_dof_coordinates())
    np.testing.assert_allclose(
        values := sampler.values(space, unknowns), quartic(points), atol=1e-9
    )
    weights = np.random.default_rng(1).normal(size=len(points))
    assert sampler.transposed(space, weights) @ unknowns == pytest.approx(weights @ values)

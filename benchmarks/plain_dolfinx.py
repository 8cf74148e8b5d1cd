"""The baseline: the script that a DOLFINx user would write, with nothing from rototrans.

P3 SUPG on a graded, periodic Gmsh mesh; two MUMPS solves; the stock point search. It has Neumann
walls through the same viscous margin, and a decay, so that the exact solution can judge it.
"""

import dolfinx
import gmsh
import numpy as np
import ufl
from dolfinx import fem, geometry
from dolfinx.fem.petsc import assemble_matrix, assemble_vector
from mpi4py import MPI
from petsc4py import PETSc
from scipy.sparse import csr_array
from scipy.spatial import KDTree

WALL, EDGE = 48.0, 32.0


def graded_mesh(smallest, growth, scale):
    """Cells of size smallest + growth × distance, with theta drawn at `scale` px/rad."""
    gmsh.initialize(readConfigFiles=False)
    gmsh.option.setNumber("General.Terminal", 0)
    gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
    height = 2 * np.pi * scale
    gmsh.model.occ.addBox(-WALL, -WALL, -height / 2, 2 * WALL, 2 * WALL, height)
    gmsh.model.occ.synchronize()
    shift = np.eye(4)
    shift[2, 3] = height
    gmsh.model.mesh.setPeriodic(2, [6], [5], shift.ravel())
    size = f"Min({smallest} + {growth} * Sqrt(x^2 + y^2 + z^2), {height / 2})"
    gmsh.model.mesh.field.setString(gmsh.model.mesh.field.add("MathEval"), "F", size)
    gmsh.model.mesh.field.setAsBackgroundMesh(1)
    gmsh.model.addPhysicalGroup(3, [1])
    gmsh.model.mesh.generate(3)
    mesh = dolfinx.io.gmsh.model_to_mesh(gmsh.model, MPI.COMM_SELF, 0).mesh
    gmsh.finalize()
    mesh.geometry.x[:, 2] /= scale
    return mesh


def prolongation(space):
    """The matrix that copies the unknowns at theta = -π to theta = π."""
    points = space.tabulate_dof_coordinates()
    top, bottom = points[:, 2] > np.pi - 1e-8, np.flatnonzero(points[:, 2] < 1e-8 - np.pi)
    column = np.cumsum(~top) - 1
    column[top] = column[bottom[KDTree(points[bottom, :2]).query(points[top, :2])[1]]]
    copy = csr_array((np.ones(len(top)), (np.arange(len(top)), column)))
    csr = (copy.indptr.astype(PETSc.IntType), copy.indices.astype(PETSc.IntType), copy.data)
    return PETSc.Mat().createAIJ(copy.shape, csr=csr, comm=MPI.COMM_SELF)


def solve(sigma, decay, smallest, growth, scale):
    """The forward and the backward function."""
    mesh = graded_mesh(smallest, growth, scale)
    space = fem.functionspace(mesh, ("Lagrange", 3))
    copy = prolongation(space)
    p, v, (x, y, theta) = (
        ufl.TrialFunction(space),
        ufl.TestFunction(space),
        ufl.SpatialCoordinate(mesh),
    )
    diffusion, rate, sign = (fem.Constant(mesh, c) for c in (sigma**2 / 2, decay, 1.0))
    drift = sign * ufl.as_vector([ufl.cos(theta), ufl.sin(theta), 0])
    viscosity = 4 * (ufl.max_value(ufl.max_value(abs(x), abs(y)) - EDGE, 0) / (WALL - EDGE)) ** 2
    flux = ufl.as_vector([viscosity * p.dx(0), viscosity * p.dx(1), diffusion * p.dx(2)])
    h = ufl.CellDiameter(mesh) / 3
    tau = 1 / (4 / h + 12 * (diffusion * fem.Constant(mesh, float(scale**2)) + viscosity) / h**2)
    transport, upwind = rate * p + ufl.dot(drift, ufl.grad(p)), tau * ufl.dot(drift, ufl.grad(v))
    source = ufl.exp(-(x**2) - y**2 - (theta / 0.2) ** 2) / (2 * np.pi**1.5 * 0.2)
    a = transport * v + ufl.dot(flux, ufl.grad(v)) + (transport - ufl.div(flux)) * upwind
    a, b = fem.form(a * ufl.dx(degree=6)), fem.form(source * (v + upwind) * ufl.dx(degree=9))
    solutions = []
    for sign.value in (1.0, -1.0):
        matrix, load = assemble_matrix(a), assemble_vector(b)
        matrix.assemble()
        unknowns, right = copy.createVecs()[0], copy.createVecs()[0]
        copy.multTranspose(load, right)
        ksp = PETSc.KSP().create(MPI.COMM_SELF)
        ksp.setOperators(matrix.ptap(copy))
        ksp.setType("preonly")
        ksp.getPC().setType("lu")
        ksp.getPC().setFactorSolverType("mumps")
        ksp.solve(right, unknowns)
        ksp.destroy()
        solutions.append(fem.Function(space))
        copy.mult(unknowns, solutions[-1].x.petsc_vec)
    return solutions


def sample(solutions, points):
    """Each function at rows (x, y, theta), after one search."""
    mesh = solutions[0].function_space.mesh
    candidates = geometry.compute_collisions_points(geometry.bb_tree(mesh, 3, padding=1e-8), points)
    colliding = geometry.compute_colliding_cells(mesh, candidates, points)
    cells = colliding.array[colliding.offsets[:-1]]
    return [solution.eval(points, cells)[:, 0] for solution in solutions]

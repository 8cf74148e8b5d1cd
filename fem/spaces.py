"""Lagrange spaces that are continuous round the circle, and functions in them as plain arrays."""

import copy
from functools import cache

import basix.ufl
import dolfinx
import numpy as np
import ufl
from mpi4py import MPI
from scipy.sparse import csr_array

from rototrans.meshes.tetrahedra import Tetrahedra, on_seam, twins
from rototrans.runtime.errors import SolverError
from rototrans.runtime.parallel import Comm


@cache
def lagrange(degree: int, shape: tuple[int, ...] | None = None) -> basix.ufl._ElementBase:
    return basix.ufl.element("Lagrange", "tetrahedron", degree, shape=shape)


def to_dolfinx(mesh: Tetrahedra, comm: Comm = MPI.COMM_SELF) -> dolfinx.mesh.Mesh:
    """A mesh that every rank holds, shared out over `comm`. Collective."""
    rows = slice(None if comm.rank == 0 else 0)
    domain = ufl.Mesh(lagrange(1, (3,)))
    return dolfinx.mesh.create_mesh(comm, mesh.cells[rows], domain, mesh.nodes[rows])


def corners_of(mesh: dolfinx.mesh.Mesh) -> np.ndarray:
    """Indexed [cell, corner, coordinate], in DOLFINx's order."""
    return mesh.geometry.x[mesh.geometry.dofmaps[0]]


def within(corners: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Points of the reference cell in each cell, indexed [cell, point, coordinate]."""
    return corners[:, :1] + reference @ (corners[:, 1:] - corners[:, :1])


class PeriodicSpace:
    """The Lagrange space in which glued points of the theta faces share one unknown.

    Every rank holds the whole mesh and whole vectors, which are small beside a matrix's factors.

    Attributes:
        plain: DOLFINx's space, with nothing glued.
        numbers: The unknown that each of its degrees of freedom belongs to.
        dofs: The unknowns of each cell.
    """

    def __init__(self, mesh: dolfinx.mesh.Mesh, degree: int, half: bool) -> None:
        self.mesh, self.degree, self.corners = mesh, degree, corners_of(mesh)
        self.plain = dolfinx.fem.functionspace(mesh, lagrange(degree))
        points = np.empty((self.plain.dofmap.index_map.size_local, 3))
        points[self.plain.dofmap.list] = within(self.corners, lagrange(degree).basix_element.points)
        seam = np.flatnonzero(on_seam(points, half))
        if ((twin := twins(points[seam], half)) < 0).any():
            raise SolverError("the mesh's theta faces do not match, so it cannot be made periodic")
        kept = np.arange(len(points))
        kept[seam] = np.minimum(seam, seam[twin])
        self.numbers = (np.cumsum(kept == np.arange(len(kept))) - 1)[kept].astype(np.int32)
        self.dofs, self.size = self.numbers[self.plain.dofmap.list], int(self.numbers.max()) + 1

    @property
    def glue(self) -> csr_array:
        """The matrix that takes unknowns to the degrees of freedom of `plain`."""
        count = len(self.numbers)
        return csr_array((np.ones(count), self.numbers, np.arange(count + 1)))

    def in_columns(self) -> tuple[PeriodicSpace, np.ndarray]:
        """The larger space that may jump between columns, and each of its unknowns' origin here.

        An equation with derivatives in theta alone falls apart on it into one for each column.
        Mirror images count as one column, and so does a whole mesh that is not made of columns.
        """
        plane = np.sort(self.corners[..., 0] + 1j * np.abs(self.corners[..., 1]), axis=1)
        stacked = (np.diff(plane, axis=1) == 0).any(axis=1).all()
        if stacked:  # so that one corner of the four repeats
            repeat = (np.diff(plane, axis=1) == 0).argmax(axis=1)
            plane = np.take_along_axis(plane, np.arange(3) + (np.arange(3) > repeat[:, None]), 1)
        columns = np.unique(stacked * plane.view(float), axis=0, return_inverse=True)[1]
        keys, dofs = np.unique(columns[:, None] * self.size + self.dofs, return_inverse=True)
        larger = copy.copy(self)
        larger.dofs, larger.size = dofs.astype(np.int32), len(keys)
        return larger, keys % self.size

    def summed(self, parts: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The vector that these `cells`' rows of `parts` add up to."""
        return np.bincount(self.dofs[cells].ravel(), parts.ravel(), self.size)

"""Finite-element functions at many points, without a tree search.

The points are sorted into a lattice of buckets, and each cell visits the buckets under it. A
function is then a polynomial in each cell's reference coordinates.
"""

from functools import cache

import dolfinx
import numpy as np
from mpi4py import MPI

from rototrans.fem.spaces import lagrange, with_ghosts
from rototrans.runtime.errors import InputError
from rototrans.runtime.jit import kernel

_SLACK = 1e-6  # in reference coordinates: a point this near a cell is in it


class Sampler:
    """The linear map S from unknowns to values at `points`, the same on all ranks. Collective."""

    def __init__(self, mesh: dolfinx.mesh.Mesh, points: np.ndarray) -> None:
        self.comm = mesh.comm
        corners = mesh.geometry.x[mesh.geometry.dofmaps[0]]
        inverses = np.linalg.inv(corners[:, 1:] - corners[:, :1])
        self.cells, self.reference = _locate(corners, inverses, np.ascontiguousarray(points))
        finder = np.where(self.cells >= 0, self.comm.rank, -1).astype(np.int32)
        self.comm.Allreduce(MPI.IN_PLACE, finder, MPI.MAX)
        if finder.min() < 0:
            x, y, _ = points[finder.argmin()]
            raise InputError(f"the point x = {x:g}, y = {y:g} lies outside the mesh")
        self.cells[finder != self.comm.rank] = -1

    def values(self, space: dolfinx.fem.FunctionSpace, unknowns: np.ndarray) -> np.ndarray:
        """S u, from this rank's part of u."""
        degree = space.ufl_element().degree
        polynomials = with_ghosts(space, unknowns)[space.dofmap.list] @ _to_monomials(degree)
        values = _evaluate(self.cells, self.reference, polynomials, degree)
        self.comm.Allreduce(MPI.IN_PLACE, values)
        return values

    def transposed(self, space: dolfinx.fem.FunctionSpace, values: np.ndarray) -> np.ndarray:
        """This rank's part of Sᵀ values."""
        degree, dofs = space.ufl_element().degree, space.dofmap.list
        moments = np.zeros(dofs.shape)
        _accumulate(self.cells, self.reference, values, degree, moments)
        vector = dolfinx.la.vector(space.dofmap.index_map)
        np.add.at(vector.array, dofs, moments @ _to_monomials(degree).T)
        vector.scatter_reverse(dolfinx.la.InsertMode.add)
        return vector.array[: space.dofmap.index_map.size_local].copy()


@cache
def _to_monomials(degree: int) -> np.ndarray:
    """Row i holds the monomial coefficients of the i-th basis function."""
    nodes = lagrange(degree).basix_element.points
    vandermonde = np.zeros((len(nodes), len(nodes)))
    _accumulate(np.arange(len(nodes)), nodes.copy(), np.ones(len(nodes)), degree, vandermonde)
    return np.linalg.inv(vandermonde).T


@kernel(fastmath=True)
def _evaluate(
    cells: np.ndarray, reference: np.ndarray, polynomials: np.ndarray, degree: int
) -> np.ndarray:
    """Horner's rule, through the monomials of `_accumulate` in reverse."""
    values = np.zeros(len(cells))
    for point, cell in enumerate(cells):
        if cell >= 0:
            term, total = polynomials.shape[1], 0.0
            for i in range(degree, -1, -1):
                plane = 0.0
                for j in range(degree - i, -1, -1):
                    line = 0.0
                    for _ in range(degree - i - j + 1):
                        term -= 1
                        line = line * reference[point, 2] + polynomials[cell, term]
                    plane = plane * reference[point, 1] + line
                total = total * reference[point, 0] + plane
            values[point] = total
    return values


@kernel(fastmath=True)
def _accumulate(
    cells: np.ndarray, reference: np.ndarray, values: np.ndarray, degree: int, moments: np.ndarray
) -> None:
    """Add value × X^i Y^j Z^k of each point to its cell's row."""
    for point, cell in enumerate(cells):
        if cell >= 0:
            term, plane = 0, values[point]
            for i in range(degree + 1):
                line = plane
                for j in range(degree - i + 1):
                    monomial = line
                    for _ in range(degree - i - j + 1):
                        moments[cell, term] += monomial
                        monomial *= reference[point, 2]
                        term += 1
                    line *= reference[point, 1]
                plane *= reference[point, 0]


@kernel()
def _locate(
    corners: np.ndarray, inverses: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's cell, or -1, and its coordinates in that cell."""
    side = int(np.cbrt(len(points) / 4)) + 1
    low, scale = np.empty(3), np.empty(3)
    for axis in range(3):
        low[axis] = points[:, axis].min()
        scale[axis] = side / (points[:, axis].max() - low[axis] + _SLACK)

    def bucket(value: float, axis: int) -> int:
        return int(min(max((value - low[axis]) * scale[axis], 0.0), side - 1.0))

    # Each bucket is a linked list, from which a point is taken once its cell is known.
    first, following = np.full((side, side, side), -1), np.empty(len(points), np.int64)
    for point in range(len(points)):
        home = bucket(points[point, 0], 0), bucket(points[point, 1], 1), bucket(points[point, 2], 2)
        following[point], first[home] = first[home], point

    cells, reference = np.full(len(points), -1), np.empty((len(points), 3))
    start, stop = np.empty(3, np.int64), np.empty(3, np.int64)
    for cell in range(len(corners)):
        for axis in range(3):
            start[axis] = bucket(corners[cell, :, axis].min() - _SLACK, axis)
            stop[axis] = bucket(corners[cell, :, axis].max() + _SLACK, axis) + 1
        origin, inverse = corners[cell, 0], inverses[cell]
        for i in range(start[0], stop[0]):
            for j in range(start[1], stop[1]):
                for k in range(start[2], stop[2]):
                    previous, point = -1, first[i, j, k]
                    while point >= 0:
                        x, y = points[point, 0] - origin[0], points[point, 1] - origin[1]
                        z = points[point, 2] - origin[2]
                        a = x * inverse[0, 0] + y * inverse[1, 0] + z * inverse[2, 0]
                        b = x * inverse[0, 1] + y * inverse[1, 1] + z * inverse[2, 1]
                        c = x * inverse[0, 2] + y * inverse[1, 2] + z * inverse[2, 2]
                        if min(a, b, c, 1 - a - b - c) < -_SLACK:
                            previous = point
                        else:
                            cells[point] = cell
                            reference[point, 0], reference[point, 1], reference[point, 2] = a, b, c
                            if previous < 0:
                                first[i, j, k] = following[point]
                            else:
                                following[previous] = following[point]
                        point = following[point]
    return cells, reference

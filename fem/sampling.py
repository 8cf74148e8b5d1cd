"""Finite-element functions at many points, without a tree search.

The points are sorted into a lattice of buckets, and each cell visits the buckets under it. A
function is then a polynomial in each cell's reference coordinates.
"""

from functools import cache

import numpy as np

from rototrans.fem.spaces import PeriodicSpace, lagrange
from rototrans.runtime.errors import InputError
from rototrans.runtime.jit import kernel

_SLACK = 1e-6  # in reference coordinates: a point this near a cell is in it


class Sampler:
    """The linear map S from a function on cells with these `corners` to its values at `points`."""

    def __init__(self, corners: np.ndarray, points: np.ndarray) -> None:
        inverses = np.linalg.inv(corners[:, 1:] - corners[:, :1])
        self.cells, self.reference = _locate(corners, inverses, np.ascontiguousarray(points))
        if self.cells.min() < 0:
            x, y, _ = points[self.cells.argmin()]
            raise InputError(f"the point x = {x:g}, y = {y:g} lies outside the mesh")

    def values(self, polynomials: np.ndarray) -> np.ndarray:
        """S u, indexed [function, point], for `polynomials` of one or more functions u."""
        degree = int(np.cbrt(6 * polynomials.shape[2])) - 1
        return _evaluate(self.cells, self.reference, polynomials, degree)

    def transposed(self, space: PeriodicSpace, values: np.ndarray) -> np.ndarray:
        """Sᵀ values."""
        moments = np.zeros(space.dofs.shape)
        _accumulate(self.cells, self.reference, values, space.degree, moments)
        return space.summed(moments @ _to_monomials(space.degree).T)


def polynomials(space: PeriodicSpace, functions: np.ndarray) -> np.ndarray:
    """Rows of unknowns as coefficients, indexed [cell, function, monomial]."""
    return np.stack([row[space.dofs] @ _to_monomials(space.degree) for row in functions], axis=1)


@cache
def _to_monomials(degree: int) -> np.ndarray:
    """Row i holds the monomial coefficients of the i-th basis function."""
    nodes = lagrange(degree).basix_element.points
    vandermonde = np.zeros((len(nodes), len(nodes)))
    _accumulate(np.arange(len(nodes)), nodes.copy(), np.ones(len(nodes)), degree, vandermonde)
    return np.linalg.inv(vandermonde).T


@kernel(fastmath=True, inline="always")
def _monomials(x: float, y: float, z: float, degree: int, terms: np.ndarray) -> None:
    """x^i y^j z^k for i + j + k ≤ degree."""
    term, plane = 0, 1.0
    for i in range(degree + 1):
        line = plane
        for j in range(degree - i + 1):
            monomial = line
            for _ in range(degree - i - j + 1):
                terms[term] = monomial
                monomial *= z
                term += 1
            line *= y
        plane *= x


@kernel(fastmath=True)
def _evaluate(
    cells: np.ndarray, reference: np.ndarray, polynomials: np.ndarray, degree: int
) -> np.ndarray:
    values, terms = np.empty((polynomials.shape[1], len(cells))), np.empty(polynomials.shape[2])
    for point, cell in enumerate(cells):
        _monomials(reference[point, 0], reference[point, 1], reference[point, 2], degree, terms)
        for function in range(len(values)):
            total = 0.0
            for term in range(len(terms)):
                total += terms[term] * polynomials[cell, function, term]
            values[function, point] = total
    return values


@kernel(fastmath=True)
def _accumulate(
    cells: np.ndarray, reference: np.ndarray, values: np.ndarray, degree: int, moments: np.ndarray
) -> None:
    """Add value × the monomials of each point to its cell's row."""
    terms = np.empty(moments.shape[1])
    for point, cell in enumerate(cells):
        _monomials(reference[point, 0], reference[point, 1], reference[point, 2], degree, terms)
        for term in range(len(terms)):
            moments[cell, term] += values[point] * terms[term]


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

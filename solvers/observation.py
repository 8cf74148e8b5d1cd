"""Finite-element solutions as the grid sees them, and the error that it sees in them."""

from collections.abc import Iterator

import numpy as np
import scipy

from rototrans.fem.sampling import Sampler
from rototrans.fem.spaces import PeriodicSpace
from rototrans.model.grid import Grid
from rototrans.runtime.parallel import Comm, together
from rototrans.solvers.problem import Placement

_FLOOR = 8  # a node is near the anchor within the grid's side over this
_CHUNK = 2**20  # points at a time


class Observer:
    """The linear map S from a solution to its placement's field on the grid. Collective."""

    def __init__(
        self, corners: np.ndarray, placement: Placement, grid: Grid, half: bool, comm: Comm
    ) -> None:
        self.grid, self._corners, self._placement, self._half, self._comm = (
            grid,
            corners,
            placement,
            half,
            comm,
        )
        nodes = np.arange(np.prod(grid.shape)).reshape(grid.shape)
        if half and placement.unmoved and grid.symmetric:  # mirror images have the same value
            nodes = np.minimum(nodes, nodes[:, ::-1, grid.opposite_angles])
        distinct = nodes.ravel() == np.arange(nodes.size)
        self._spread = (np.cumsum(distinct) - 1)[nodes.ravel()]
        self._points = grid.points[distinct]

    def values(self, functions: list[np.ndarray]) -> np.ndarray:
        """S u, indexed [function, node], for groups of `polynomials`."""
        values = np.zeros((sum(group.shape[1] for group in functions), len(self._points)))
        with together(self._comm):
            for weight, part, sampler in self._samplers():
                values[:, part] += weight * np.vstack(
                    [sampler.values(group) for group in functions]
                )
        return self._summed(values).take(self._spread, axis=1)

    def transposed(self, space: PeriodicSpace, values: np.ndarray) -> np.ndarray:
        """Sᵀ values."""
        values, total = np.bincount(self._spread, values), np.zeros(space.size)
        for weight, part, sampler in self._samplers():
            total += weight * sampler.transposed(space, values[part])
        return self._summed(total)

    def _samplers(self) -> Iterator[tuple[float, slice, Sampler]]:
        """For this rank's share of the points."""
        size = min(_CHUNK, -(-len(self._points) // self._comm.size))
        for start in range(self._comm.rank * size, len(self._points), self._comm.size * size):
            part = slice(start, start + size)
            for weight, points in self._placement.copies(self._points[part], self._half):
                yield weight, part, Sampler(self._corners, points)

    def _summed(self, values: np.ndarray) -> np.ndarray:
        for row in np.atleast_2d(values) if self._comm.size > 1 else ():
            self._comm.Allreduce(row.copy(), row)
        return values


class GridField:
    """One direction on the grid: `table @ basis`, with a row of `table` for each of a study's.

    Attributes:
        floors: For each row, the constant that was taken off the finite-element function.
        differences: For each row, the relative l2 difference between the two degrees.
        norms: For each row, the field's l2 norm.
        densities: For each row, the constant whose addition would be an error of 100%.
    """

    def __init__(
        self,
        observer: Observer,
        values: np.ndarray,
        table: np.ndarray,
        other: np.ndarray,
        floating: bool,
    ) -> None:
        self.observer, (count, size) = observer, table.shape
        # The first function is the constant 1; then the answer's basis, and the other degree's.
        self._values = np.vstack([np.ones(values.shape[1]), values])
        self._answer = np.hstack([np.zeros((count, 1)), table, 0 * other])
        self._change = np.hstack([np.zeros((count, 1)), table, -other])
        self._anchor = self._lowest() if floating else None
        if floating:
            for rows in (self._answer, self._change):
                rows[:, 0] = -(rows @ self._values[:, self._anchor])
        self.table, self.basis = self._answer[:, : size + 1], self._values[: size + 1]
        self.floors = -self._answer[:, 0]
        self._floor_doubts = 0.0 if self._anchor is None else self._scatter_near_floor(self._anchor)
        self.weigh(1.0)

    def weigh(self, factor: np.ndarray | float) -> None:
        """Count the error in the field times `factor`."""
        self._metric, weighed = np.square(factor), self._values * factor
        gram = weighed @ weighed.T
        change, norm = (np.sum(rows @ gram * rows, axis=1) for rows in (self._change, self._answer))
        change += self._floor_doubts * gram[0, 0]
        self.differences, self.norms = np.sqrt(np.abs(change) / norm), np.sqrt(norm)
        self.densities = np.sqrt(norm / gram[0, 0])

    def relative_to(self, norms: np.ndarray) -> None:
        """Count the error against these norms."""
        ratios, self.norms = self.norms / norms, norms
        self.differences, self.densities = self.differences * ratios, self.densities / ratios

    def error_weights(self, row: int) -> np.ndarray:
        """The weights on the grid whose product with a difference of solutions gives |e|²."""
        weights = self._change[row] @ self._values * self._metric
        if self._anchor is not None:
            weights[self._anchor] -= weights.sum()
        return weights

    def _scatter_near_floor(self, anchor: int) -> np.ndarray:
        """The mean square difference round the anchor. At that one node it may be 0 by luck."""
        shape = self.observer.grid.shape
        *place, theta = map(int, np.unravel_index(anchor, shape))
        x, y = (
            slice(max(at - n // _FLOOR, 0), at + n // _FLOOR + 1)
            for at, n in zip(place, shape, strict=False)
        )
        values = self._values.reshape(-1, *shape)[:, x, y, theta].reshape(len(self._values), -1)
        return np.mean((self._change @ values) ** 2, axis=1)

    def _lowest(self) -> int:
        """The node where the exact solution is lowest.

        The computed minimum will not do: it is a ripple beside the beam, and a ripple of 0.1% of
        the peak, taken off every node, is an error of several percent. So each node is first
        raised by the error near it. Over a span of sigmas one node serves, so that the result is
        smooth in sigma; the node moves only along a floor that is all but flat.
        """
        middle = len(self._answer) // 2
        change = self._change[middle] @ self._values
        doubt = np.abs(change - change.mean()).reshape(self.observer.grid.shape)
        doubt = scipy.ndimage.maximum_filter(doubt, (5, 5, 3), mode=("nearest", "nearest", "wrap"))
        return int(np.argmin(self._answer[middle] @ self._values + 2 * doubt.ravel()))

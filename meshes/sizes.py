"""Size fields: how long a cell's edges should be at each point."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numba
import numpy as np

from rototrans.meshes.tetrahedra import MIRROR, fold
from rototrans.runtime.jit import c_function, kernel

_HEADER = 3  # numbers before the seeds in a packed field


@dataclass(frozen=True, eq=False)
class SizeField:
    """size(p) = min over seeds of (its size + `growth` × its distance from p), and `largest`.

    Lengths are measured after (x, y, theta) is multiplied by `stretch`. Gmsh makes regular cells
    in those coordinates, which become long and thin in the true ones.

    With `levels`, the sizes are for a plane mesh that is drawn out between those angles, and
    theta's stretch is 0.
    """

    seeds: np.ndarray
    sizes: np.ndarray
    stretch: np.ndarray
    largest: float
    growth: float
    levels: np.ndarray | None = None

    def packed(self, half: bool) -> np.ndarray:
        """What `size_callback` reads: count, largest size and growth; then x, y, theta, size."""
        seeds = fold(self.seeds, half)
        # A seed near a theta face is felt on the other side of it too.
        turn = np.array([0, 0, 2 * np.pi])
        across = [seeds * MIRROR, seeds * MIRROR + turn] if half else [seeds - turn, seeds + turn]
        seeds, sizes = np.vstack([seeds, *across]), np.tile(self.sizes, 3)
        outside = np.maximum((0 if half else -np.pi) - seeds[:, 2], seeds[:, 2] - np.pi).clip(0)
        felt = sizes + self.growth * outside * self.stretch[2] < self.largest
        rows = np.column_stack([seeds[felt] * self.stretch, sizes[felt]])
        return np.concatenate([[len(rows), self.largest, self.growth], rows.T.ravel()])

    @property
    def fewest_cells(self) -> float:
        """A lower bound on the cells of a mesh, if the field is thinned."""
        return len(self.seeds) / 8

    def at(self, points: np.ndarray, half: bool) -> np.ndarray:
        """The size at rows (x, y, theta)."""
        return _sizes(points * self.stretch, self.packed(half))

    def thinned(self) -> SizeField:
        """Nearly the same field, with only the smallest of seeds that crowd one another."""
        order = np.argsort(self.sizes, kind="stable")
        octave = np.floor(np.log2(self.sizes[order]))[:, None]
        voxels = np.hstack([octave, np.round(self.seeds[order] * self.stretch / 2**octave)])
        keep = order[np.unique(voxels, axis=0, return_index=True)[1]]
        return replace(self, seeds=self.seeds[keep], sizes=self.sizes[keep])


@kernel(fastmath=True)
def _size(x: float, y: float, z: float, packed: np.ndarray) -> float:
    count, best, growth = int(packed[0]), packed[1], packed[2]
    rows = packed[_HEADER:].reshape(4, count)
    for i in range(count):
        distance = np.sqrt((rows[0, i] - x) ** 2 + (rows[1, i] - y) ** 2 + (rows[2, i] - z) ** 2)
        best = min(best, rows[3, i] + growth * distance)
    return best


@kernel()
def _sizes(points: np.ndarray, packed: np.ndarray) -> np.ndarray:
    return np.array([_size(x, y, z, packed) for x, y, z in points])


def _callback(dim: int, tag: int, x: float, y: float, z: float, size: float, data: Any) -> float:
    return _size(x, y, z, numba.carray(data, _HEADER + 4 * int(data[0])))


@cache
def size_callback() -> Any:
    """The size field as a C function with the signature of Gmsh's size callback."""
    real = numba.float64
    signature = real(numba.intc, numba.intc, real, real, real, real, numba.types.CPointer(real))
    return c_function(signature, _callback)

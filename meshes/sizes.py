"""Size fields: how wide and how thick the cells should be at each point."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numba
import numpy as np

from rototrans.meshes.tetrahedra import MIRROR
from rototrans.model.group import wrap_angle
from rototrans.runtime.jit import c_function, kernel

_HEADER = 2  # numbers before the seeds in a packed field
_WHOLE_PLANE = 0.87  # times the growth, where no outline through the source keeps Gmsh in step
_MOST_ANGLES = 2**16  # at which the thickness is tabulated round one column


@dataclass(frozen=True, eq=False)
class SizeField:
    """Seeds (x, y, theta) that each ask for a width in the plane and a thickness in theta.

    A seed's demand grows by `growth` times the distance from it, and the least demand counts.

    Attributes:
        widths: In px, after x is multiplied by `stretch`. Gmsh makes regular triangles in those
            coordinates, which become long and thin in the true ones.
        thicknesses, thickest: In rad.
        turn_growth: Takes the place of `growth` along theta.
    """

    seeds: np.ndarray
    widths: np.ndarray
    thicknesses: np.ndarray
    stretch: float
    thickest: float
    growth: float
    turn_growth: float

    def packed(self, half: bool) -> np.ndarray:
        """What `width_callback` reads: their count and the growth; then seeds' x, y, widths."""
        scale = (self.stretch, 1)
        plane = self.seeds[:, :2] * scale
        if half:  # only y ≥ 0 is meshed
            plane[:, 1] = np.abs(plane[:, 1])
        growth = self.growth * (1 if half else _WHOLE_PLANE)
        keep = _least_in_voxels(plane / _octave(self.widths)[:, None], self.widths)
        return np.concatenate([[len(keep), growth], plane[keep].T.ravel(), self.widths[keep]])

    def levels(self, plane: np.ndarray, half: bool) -> tuple[np.ndarray, np.ndarray]:
        """The number of layers above each of the rows (x, y), and all their borders end to end."""
        seeds, copies = (
            (np.vstack([self.seeds, self.seeds * MIRROR]), 2) if half else (self.seeds, 1)
        )
        count = int(np.clip(8 * np.pi / self.thicknesses.min(), 128, _MOST_ANGLES)) // 2 * 2
        places = np.rint((wrap_angle(seeds[:, 2]) / np.pi + 1) * count / 2).astype(np.int64) % count
        demands = np.tile(self.widths, copies), np.tile(self.thicknesses, copies)
        scale, rules = (
            (self.stretch, 1),
            (self.growth, self.turn_growth, self.thickest, count, half),
        )
        return _levels(plane * scale, seeds[:, :2] * scale, places, *demands, *rules)

    @property
    def fewest_cells(self) -> float:
        """A lower bound on the cells of a mesh, if the field is thinned."""
        return len(self.seeds) / 8

    def thinned(self) -> SizeField:
        """Nearly the same field, with only the narrowest of seeds that crowd one another."""
        width, thickness = _octave(self.widths), _octave(self.thicknesses)
        voxels = self.seeds / np.column_stack([width / self.stretch, width, thickness])
        keep = _least_in_voxels(np.column_stack([voxels, np.log2(thickness)]), self.widths)
        kept = {name: getattr(self, name)[keep] for name in ("seeds", "widths", "thicknesses")}
        return replace(self, **kept)


def _octave(sizes: np.ndarray) -> np.ndarray:
    return 2 ** np.floor(np.log2(sizes))


def _least_in_voxels(places: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The row with the least width, among those of one octave whose places round alike."""
    voxels = np.column_stack([np.rint(places), np.floor(np.log2(widths))])
    order = np.lexsort((widths, *voxels.T))
    return order[np.append(True, np.diff(voxels[order], axis=0).any(axis=1))]


@kernel()
def _levels(
    plane: np.ndarray,
    seeds: np.ndarray,
    places: np.ndarray,
    widths: np.ndarray,
    thicknesses: np.ndarray,
    growth: float,
    turn_growth: float,
    thickest: float,
    count: int,
    half: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Tabulate the thickness at `count` angles round each column, and cut it into equal shares."""
    step, first = 2 * np.pi / count, count // 2 if half else 0
    angles, thickness = step * np.arange(first, count + 1) - np.pi, np.empty(count)
    layers, borders, share = np.empty(len(plane), np.int64), [0.0], np.zeros(len(angles))
    for column in range(len(plane)):
        thickness[:] = thickest
        for i in range(len(seeds)):
            away = np.sqrt(
                (seeds[i, 0] - plane[column, 0]) ** 2 + (seeds[i, 1] - plane[column, 1]) ** 2
            )
            wanted = thicknesses[i] * (1 + growth * away / widths[i])
            thickness[places[i]] = min(thickness[places[i]], wanted)
        for sense in (1, -1):
            last = thickest
            for turn in range(2 * count):
                at = sense * turn % count
                last = thickness[at] = min(thickness[at], last + turn_growth * step)
        for i in range(first, count):
            mean = (thickness[i] + thickness[(i + 1) % count]) / 2
            share[i - first + 1] = share[i - first] + step / mean
        layers[column] = int(share[-1] + 0.8)
        borders.extend(np.interp(np.linspace(0, share[-1], layers[column] + 1), share, angles))
    return layers, np.array(borders[1:])


@kernel(fastmath=True)
def _width(x: float, y: float, packed: np.ndarray) -> float:
    count, growth, best = int(packed[0]), packed[1], 1e300
    rows = packed[_HEADER:].reshape(3, count)
    for i in range(count):
        best = min(
            best, rows[2, i] + growth * np.sqrt((rows[0, i] - x) ** 2 + (rows[1, i] - y) ** 2)
        )
    return best


def seeds_of(packed: np.ndarray) -> np.ndarray:
    """The rows (x, y) of a packed field's seeds."""
    return packed[_HEADER:].reshape(3, -1)[:2].T


@kernel()
def widths_at(places: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """A packed field at rows (x, y)."""
    return np.array([_width(x, y, packed) for x, y in places])


def _callback(dim: int, tag: int, x: float, y: float, z: float, size: float, data: Any) -> float:
    return _width(x, y, numba.carray(data, _HEADER + 3 * int(data[0])))


@cache
def width_callback() -> Any:
    """The width as a C function with the signature of Gmsh's size callback."""
    real = numba.float64
    signature = real(numba.intc, numba.intc, real, real, real, real, numba.types.CPointer(real))
    return c_function(signature, _callback)

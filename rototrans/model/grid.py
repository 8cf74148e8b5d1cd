"""The regular grid over positions and angles on which every field is returned."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from rototrans.model.parameters import ANGLES, RADIUS, STEP
from rototrans.runtime.errors import InputError, LimitError, require_count, require_positive

if TYPE_CHECKING:
    import xarray as xr

DIMS = ("x", "y", "theta")
MAX_GRID_POINTS = 200_000_000
MAX_ANGLES = 4096


def angle_nodes(count: int) -> np.ndarray:
    """`count` equally spaced angles in (-π, π], ascending, with 0 among them."""
    return 2 * np.pi * (np.arange(count) - (count - 1) // 2) / count


@dataclass(frozen=True)
class Grid:
    """Nodes `step` px apart from x[0] to x[1] and from y[0] to y[1], at `angles` angles.

    The default is the paper's: x, y = -32..32 px and theta = -15π/16..π.
    """

    x: tuple[float, float] = (-RADIUS, RADIUS)
    y: tuple[float, float] = (-RADIUS, RADIUS)
    step: float = STEP
    angles: int = ANGLES

    def __post_init__(self) -> None:
        object.__setattr__(self, "step", require_positive("the grid's step", self.step))
        object.__setattr__(self, "angles", require_count("the number of angles", self.angles, 2))
        if self.angles > MAX_ANGLES:
            raise LimitError(
                f"the grid has {self.angles:,} angles, over the limit of {MAX_ANGLES:,}"
            )
        points = float(self.angles)
        for name in "xy":
            span = np.asarray(getattr(self, name), dtype=float)
            if span.shape != (2,) or not np.isfinite(span).all() or span[0] >= span[1]:
                raise InputError(f"the grid's {name} must be (low, high), low < high; got {span}")
            object.__setattr__(self, name, tuple(span.tolist()))
            points *= (span[1] - span[0]) / self.step + 1
        if points > MAX_GRID_POINTS:
            raise LimitError(
                f"the grid has {points:.3g} points, over the limit of {MAX_GRID_POINTS:,}; "
                "use a larger step or fewer angles"
            )

    @classmethod
    def centred(cls, radius: float = RADIUS, angles: int = ANGLES, step: float = STEP) -> Grid:
        """The square grid with a node at the origin that reaches at most `radius` px from it."""
        ratio = require_positive("radius", radius) / require_positive("the grid's step", step)
        reach = step * math.floor(ratio + 1e-9)
        return cls((-reach, reach), (-reach, reach), step, angles)

    @classmethod
    def of(cls, field: xr.DataArray | xr.Dataset) -> Grid:
        """The grid on which `field` lies."""
        x, y = field["x"].values, field["y"].values
        step = (x[-1] - x[0]) / (len(x) - 1)
        return cls((x[0], x[-1]), (y[0], y[-1]), step, field.sizes["theta"])

    @property
    def shape(self) -> tuple[int, int, int]:
        nx, ny = (math.floor((high - low) / self.step + 1e-9) + 1 for low, high in (self.x, self.y))
        return nx, ny, self.angles

    @property
    def axes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes along x and y, in px, and along theta, in rad."""
        nx, ny, _ = self.shape
        x, y = self.x[0] + self.step * np.arange(nx), self.y[0] + self.step * np.arange(ny)
        return x, y, angle_nodes(self.angles)

    @property
    def points(self) -> np.ndarray:
        """Every node as a row (x, y, theta), in the order of a raveled field."""
        return np.stack(np.meshgrid(*self.axes, indexing="ij", copy=False), axis=-1).reshape(-1, 3)

    @property
    def symmetric(self) -> bool:
        """Whether (-x, -y) is a node for every node (x, y)."""
        return all(abs(axis[0] + axis[-1]) < 1e-9 * self.step for axis in self.axes[:2])

    @property
    def opposite_angles(self) -> np.ndarray:
        """For each angle's index, that of minus the angle."""
        return (2 * ((self.angles - 1) // 2) - np.arange(self.angles)) % self.angles

    def reversed(self, values: np.ndarray) -> np.ndarray:
        """values[..., x, y, theta] at (-x, y, -theta): forward to backward, on a symmetric grid."""
        return values[..., ::-1, :, :].take(self.opposite_angles, axis=-1)

    @property
    def cell_volume(self) -> float:
        """px² rad for each node."""
        return self.step**2 * 2 * np.pi / self.angles

    def field(self, values: np.ndarray, name: str) -> xr.DataArray:
        """Label an array of this grid's shape, or of its (x, y) plane."""
        field = _labelled(self, values.ndim).copy(deep=False, data=values)
        field.name = name
        return field


@lru_cache(maxsize=8)  # xarray takes longer to make labels than a sweep to make the values
def _labelled(grid: Grid, ndim: int) -> xr.DataArray:
    import xarray as xr

    dims = DIMS[:ndim]
    coords = {
        dim: (dim, axis, {"units": unit})
        for dim, axis, unit in zip(dims, grid.axes, ("px", "px", "rad"), strict=False)
    }
    return xr.DataArray(np.broadcast_to(0.0, grid.shape[:ndim]), coords, dims)

"""What lies between the contours and their histogram: the errors of the edges."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.sparse import csr_array

from rototrans.model.grid import Grid, angle_nodes
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError

STRAY_ANGLE = 0.4  # rad, as `source_angle`; `benchmarks/fitting.py tune` tries others


@dataclass(frozen=True)
class Measured(Model):
    """A model, as an edge filter sees it.

    Attributes:
        stray_share: The share of edges whose angle has a further error of STRAY_ANGLE, as on the
            flanks of a contour and where two meet. Left out, these errors pass for corners.
        twin_share: The edges that point against their contour, for each that points along it. It
            is 1 for thin lines, which have an edge on each side, and 0 for steps.
    """

    stray_share: float = 0.0
    twin_share: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("stray_share", "twin_share"):
            if getattr(self, name) > 1:
                raise InputError(f"{name} must be from 0 to 1; got {getattr(self, name)}")

    @property
    def model(self) -> Model:
        """The contours alone."""
        return Model(**{field.name: getattr(self, field.name) for field in fields(Model)})

    def strays(self, orders: np.ndarray) -> np.ndarray:
        """The factors that the strays put on these harmonics of an edge's angle."""
        return 1 + self.stray_share * np.expm1(-((orders * STRAY_ANGLE) ** 2) / 4)

    def angle_blur(self, bin_width: float, highest: int) -> np.ndarray:
        """The factors on the harmonics 0, 1, ... of an edge's error: box, Gaussian and strays."""
        box = min(bin_width, self.source_angle * math.sqrt(6))  # a box of width h has a² = h²/6
        spread = max(self.source_angle**2 - box**2 / 6, 1e-12)
        orders = np.arange(min(highest, math.ceil(7 / math.sqrt(spread))) + 1)
        gaussian = np.exp(-(orders**2) * spread / 4)
        return gaussian * np.sinc(orders * box / (2 * np.pi)) * self.strays(orders)


def finer(grid: Grid) -> Grid:
    """The grid that `as_measured` takes its fields on: the blur needs angles between the bins'."""
    return replace(grid, angles=2 * grid.angles)


def as_measured(
    total: np.ndarray, grid: Grid, measured: Measured, boxes: bool, polarity: bool
) -> np.ndarray:
    """The pair density on `grid`, from a solver's total[..., x, y, theta] on `finer(grid)`.

    The solver's source has the first edge's error but for its strays. This adds those, the second
    edge's whole error, and the twins.
    """
    count = total.shape[-1]
    if measured.stray_share:
        total = _with_strays(total, grid, measured)
    blur = measured.angle_blur(boxes * 2 * np.pi / grid.angles, (count - 1) // 2)
    orders = np.arange(len(blur))
    blur = blur * (1 + (measured.twin_share if polarity else 1) * (-1) ** orders)
    turns = np.subtract.outer(angle_nodes(count), angle_nodes(grid.angles))
    return total @ ((2 * np.cos(turns[..., None] * orders) @ blur - blur[0]) / count)


def _with_strays(total: np.ndarray, grid: Grid, measured: Measured) -> np.ndarray:
    """An error in the first edge's angle turns the whole field about the origin."""
    count, (x, y, _) = total.shape[-1], grid.axes
    angles = angle_nodes(count)
    weights = np.exp(-((angles / STRAY_ANGLE) ** 2))
    planes = np.moveaxis(total.reshape(-1, len(x) * len(y), count), 1, 0)
    turned = np.zeros_like(planes)
    for angle, weight in zip(angles, weights / weights.sum(), strict=True):
        if weight > 1e-4:
            points = ((x[:, None] + 1j * y) * np.exp(1j * angle)).ravel()
            moved = _bilinear(points, grid) @ planes.reshape(len(planes), -1)
            steps = round(angle * count / (2 * np.pi))
            turned += weight * np.roll(moved.reshape(planes.shape), -steps, axis=-1)
    return total + measured.stray_share * (np.moveaxis(turned, 0, 1).reshape(total.shape) - total)


def _bilinear(points: np.ndarray, grid: Grid) -> csr_array:
    """From a plane of the grid to the points x + iy; beyond the grid, to its border."""
    nx, ny, _ = grid.shape
    i, u = np.divmod(np.clip((points.real - grid.x[0]) / grid.step, 0, nx - 1 - 1e-9), 1)
    j, v = np.divmod(np.clip((points.imag - grid.y[0]) / grid.step, 0, ny - 1 - 1e-9), 1)
    columns = (i * ny + j).astype(int)[:, None] + [0, 1, ny, ny + 1]
    shares = np.column_stack([(1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v])
    starts = 4 * np.arange(len(points) + 1)
    return csr_array((shares.ravel(), columns.ravel(), starts), shape=(len(points), nx * ny))

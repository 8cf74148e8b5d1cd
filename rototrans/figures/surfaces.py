"""Isosurfaces: the paper's Figures 8 and 9."""

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from skimage.measure import marching_cubes

from rototrans.figures.common import COLOURS, THETA, angle_ticks, label_space
from rototrans.figures.layout import Given, panels
from rototrans.figures.scaled import Gridded, plane_labels, shown, within_quarter_turn
from rototrans.model.grid import DIMS, Grid
from rototrans.runtime.errors import require_positive

LEVEL = 0.02
_MOST_NODES = 100  # along x; a finer grid is thinned, so that the triangles stay few


def isosurfaces(result: Gridded, level: float = LEVEL, *, axes: Given = None) -> Figure:
    """Where the fields pass `level` times the maximum, for |θ| ≤ π/2, and their two shadows.

    The axes are two 3-D ones for a fit and otherwise one, then two for the shadows.
    """
    fields, height = _prepared(result, level)
    if len(fields) == 2:
        figure, row = panels(axes, (2, 2), (10, 7.6), solid=2, height_ratios=(3, 2))
    else:
        figure, row = panels(axes, (1, 3), (13, 4.4), solid=1, gridspec_kw={"wspace": 0.12})
    shadows = dict(zip("yx", row.flat[-2:], strict=True))
    first = next(iter(shown(result).values()))
    grid, labels = Grid.of(first), plane_labels(first)
    for index, (label, field) in enumerate(fields.items()):
        space = row.flat[index]
        vertices, faces = _surface(field, height)
        colours = _lit(vertices[faces] * [1, 1, grid.x[1] / 2], COLOURS[index])
        space.add_collection3d(
            Poly3DCollection(vertices[faces], facecolors=colours, antialiased=False), autolim=False
        )
        label_space(space, label)
        space.set(**labels, xlim=grid.x, ylim=grid.y, proj_type="ortho")
        space.view_init(22, -35)
        for along, shadow in shadows.items():
            plane = field.max(along)
            if plane.sizes["theta"] > 1 and plane.max() > height:
                at = plane[plane.dims[0]], plane["theta"], plane.values.T
                shadow.contourf(*at, [height, np.inf], colors=COLOURS[index], alpha=0.35)
    for shadow, label in zip(shadows.values(), labels.values(), strict=True):
        shadow.set(xlabel=label, ylabel=THETA)
        angle_ticks(shadow.yaxis, np.pi / 2)
    keys = [Patch(color=c, alpha=0.5, label=n) for n, c in zip(fields, COLOURS, strict=False)]
    shadows["y"].legend(handles=keys, loc="upper left", frameon=False)
    return figure


def surface_meshes(result: Gridded) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The vertices (x, y, theta) and triangles of each of the surfaces of `isosurfaces`."""
    fields, height = _prepared(result, LEVEL)
    return {label: _surface(field, height) for label, field in fields.items()}


def _prepared(result: Gridded, level: float) -> tuple[dict[str, xr.DataArray], float]:
    """The fields, and the one height at which all are cut: a share of the first's maximum."""
    fields = {name: within_quarter_turn(field).fillna(0) for name, field in shown(result).items()}
    return fields, require_positive("level", level) * float(next(iter(fields.values())).max())


def _surface(field: xr.DataArray, height: float) -> tuple[np.ndarray, np.ndarray]:
    if not 0 < height < field.max():
        return np.empty((0, 3)), np.empty((0, 3), int)
    stride = -(-field.sizes["x"] // _MOST_NODES)
    closed = np.pad(field.values / height, stride)
    indices, faces, *_ = marching_cubes(closed, 1, step_size=stride)
    axes = [field[dim].values for dim in DIMS]
    return np.column_stack(
        [np.interp(i - stride, range(len(a)), a) for i, a in zip(indices.T, axes, strict=True)]
    ), faces


def _lit(triangles: np.ndarray, colour: str) -> np.ndarray:
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    facing = np.abs(normals @ [0.45, -0.45, 0.77]) / (np.linalg.norm(normals, axis=1) + 1e-12)
    return np.clip(np.outer(0.45 + 0.8 * facing, to_rgb(colour)), 0, 1)

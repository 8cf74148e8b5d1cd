"""Cuts through the finite elements' mesh."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from rototrans.figures.common import THETA, X, Y, angle_ticks
from rototrans.figures.layout import Given, panels
from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.solvers.solution import Solution

# With a tetrahedron's corners sorted by height, the edges that a plane cuts, in order round the
# cut, when it has 1, 2 or 3 corners below it. A triangle repeats its last edge.
_CUT_EDGES = np.array(
    [
        [(0, 1), (0, 2), (0, 3), (0, 3)],
        [(0, 2), (0, 3), (1, 3), (1, 2)],
        [(0, 3), (1, 3), (2, 3), (2, 3)],
    ]
)


def mesh_cut(
    solution: Solution, theta: float = 0.02, x: float = 10.0, *, axes: Given = None
) -> Figure:
    """The mesh of a finite-element solution in a plane of one `theta` and in one of one `x`.

    It shows the grid and a little more, though the walls may stand far out.
    """
    nodes, cells = solution.fem.tetrahedra()
    corners = nodes[cells]
    volumes = Tetrahedra(nodes, cells).volumes
    norm = LogNorm(volumes.min(), volumes.max())
    figure, (row,) = panels(axes, (1, 2), (11, 4.3))
    planes = (
        (2, theta, (X, Y), f"{len(cells):,} tetrahedra, cut at θ = {theta:g} rad"),
        (0, x, (Y, THETA), f"x = {x:g} px"),
    )
    for panel, (axis, height, labels, title) in zip(row, planes, strict=True):
        polygons, crossed = cut(corners, axis, height)
        drawn = PolyCollection(
            list(polygons), array=volumes[crossed], norm=norm, cmap="YlGnBu_r", edgecolors="0.15"
        )
        drawn.set_linewidth(0.3)
        panel.add_collection(drawn)
        panel.margins(0)
        panel.set(xlabel=labels[0], ylabel=labels[1], title=title)
    grid, rim = solution.grid, 0.25 * np.ptp(solution.grid.x)  # the walls may stand far out
    (x0, x1), (y0, y1) = (
        np.clip(np.add(span, (-rim, rim)), nodes[:, i].min(), nodes[:, i].max())
        for i, span in enumerate((grid.x, grid.y))
    )
    row[0].set(xlim=(x0, x1), ylim=(y0, y1))
    row[1].set_xlim(y0, y1)
    row[0].set_aspect("equal")
    angle_ticks(row[1].yaxis)
    figure.colorbar(drawn, ax=row, label="volume of the cell (px² rad)")
    return figure


def cut(corners: np.ndarray, axis: int, height: float) -> tuple[np.ndarray, np.ndarray]:
    """The polygons [cell, 4, 2] in which a plane meets tetrahedra, and which cells it meets."""
    below = np.sum(corners[..., axis] < height, axis=1)
    crossed = np.flatnonzero((below > 0) & (below < 4))
    order = corners[crossed, :, axis].argsort(axis=1)
    ranked = np.take_along_axis(corners[crossed], order[..., None], axis=1)
    ends = ranked[np.arange(len(crossed))[:, None, None], _CUT_EDGES[below[crossed] - 1]]
    low, high = ends[:, :, 0], ends[:, :, 1]
    share = (height - low[..., axis]) / (high - low)[..., axis]
    return np.delete(low + share[..., None] * (high - low), axis, axis=-1), crossed

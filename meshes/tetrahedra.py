"""A mesh as plain arrays, and the identifications that close it into box x circle.

A whole mesh spans theta = -π..π, and its two theta faces are the same plane. A half mesh spans
0..π and stands for a field with f(x, -y, -theta) = f(x, y, theta); each of its theta faces is
glued to itself by y -> -y.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from rototrans.model.group import wrap_angle

MAX_CELLS = 1_000_000
MIRROR = np.array([1.0, -1.0, -1.0])
CLOSE = 1e-6  # points that are nearer than this, in px and rad, are one point


@dataclass(frozen=True, eq=False)
class Tetrahedra:
    """Rows (x, y, theta) of `nodes`, and four node numbers for each of `cells`."""

    nodes: np.ndarray
    cells: np.ndarray
    half: bool = False

    @property
    def signed_volumes(self) -> np.ndarray:
        corners = self.nodes[self.cells]
        return np.linalg.det(corners[:, 1:] - corners[:, :1]) / 6

    @property
    def volumes(self) -> np.ndarray:
        return np.abs(self.signed_volumes)

    def oriented(self) -> Tetrahedra:
        """The same cells, each with its nodes in the order that makes its volume positive."""
        cells = np.where(self.signed_volumes[:, None] > 0, self.cells, self.cells[:, [1, 0, 2, 3]])
        return replace(self, cells=cells)

    def whole(self) -> Tetrahedra:
        """This mesh; or, if it is a half, it and its mirror image."""
        if not self.half:
            return self
        count = len(self.nodes)
        cut = np.abs(self.nodes[:, 2]) < CLOSE
        image = np.empty(count, dtype=np.int64)
        image[cut] = np.flatnonzero(cut)[KDTree(self.nodes[cut]).query(self.nodes[cut] * MIRROR)[1]]
        image[~cut] = count + np.arange(np.sum(~cut))
        nodes = np.vstack([self.nodes, self.nodes[~cut] * MIRROR])
        return Tetrahedra(nodes, np.vstack([self.cells, image[self.cells]]))


def fold(points: np.ndarray, half: bool) -> np.ndarray:
    """The points of the mesh that stand for rows (x, y, theta)."""
    points = np.column_stack([points[:, :2], wrap_angle(points[:, 2])])
    if half:
        points[points[:, 2] < 0] *= MIRROR
    return points


def on_seam(points: np.ndarray, half: bool) -> np.ndarray:
    """Which points lie on a theta face."""
    theta = np.abs(points[:, 2])
    return (theta > np.pi - CLOSE) | (half & (theta < CLOSE))


def twins(seam: np.ndarray, half: bool) -> np.ndarray:
    """For each point of the theta faces, the row of the point it is glued to, or -1 if none."""
    distance, nearest = KDTree(seam).query(seam * ([1, -1, 1] if half else [1, 1, -1]))
    return np.where(distance < 10 * CLOSE, nearest, -1)

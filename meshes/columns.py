"""Tetrahedra in columns above a plane mesh.

Each node of the plane has its own angles, so the cells are thin only where the beam passes. Every
cell lies above one triangle, so the elements hold the plane mesh's functions of (x, y) exactly.
That matters far from the source: the solution barely varies with theta there, and the turning
would magnify any variation that a mesh forced on it.
"""

import numpy as np

from rototrans.meshes.tetrahedra import Tetrahedra


def stack(
    plane: np.ndarray, triangles: np.ndarray, layers: np.ndarray, borders: np.ndarray, half: bool
) -> Tetrahedra:
    """Fill the space above `triangles`, given each node's number of layers and their borders.

    A triangle climbs its column one corner at a time, and each step sweeps out a cell. All take
    their steps in one order, by the layers' middles, so neighbours agree on their common faces.
    """
    nodes = np.column_stack([np.repeat(plane, layers + 1, axis=0), borders])
    feet, steps = np.cumsum(layers + 1) - layers - 1, layers[triangles].ravel()
    # One row for each step: its triangle, the corner that moves, and the node that it leaves.
    triangle, corner = np.divmod(np.repeat(np.arange(len(steps)), steps), 3)
    left = np.arange(steps.sum()) + np.repeat(
        feet[triangles].ravel() + steps - steps.cumsum(), steps
    )
    order = np.lexsort((left, (borders[left] + borders[left + 1]).round(9), triangle))
    triangle, corner, left = triangle[order], corner[order], left[order]
    moved = np.eye(3, dtype=int)[corner]
    climbed = moved.cumsum(axis=0) - moved
    climbed -= climbed[np.searchsorted(triangle, triangle)]
    return Tetrahedra(nodes, np.column_stack([feet[triangles[triangle]] + climbed, left + 1]), half)

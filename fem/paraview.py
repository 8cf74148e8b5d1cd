"""Finite-element functions as .vtu files of Lagrange cells, at their full degree."""

import basix
import dolfinx
import meshio
import numpy as np

from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.runtime.atomic import PathLike, atomic


def lagrange_nodes(mesh: Tetrahedra, degree: int) -> np.ndarray:
    """The evenly spaced nodes of each cell, in VTK's order, indexed [cell, node, coordinate]."""
    even = basix.create_element(
        basix.ElementFamily.P, basix.CellType.tetrahedron, degree, basix.LagrangeVariant.equispaced
    ).points
    order = np.argsort(dolfinx.cpp.io.perm_vtk(dolfinx.mesh.CellType.tetrahedron, len(even)))
    corners = mesh.nodes[mesh.cells]
    return corners[:, :1] + even[order] @ (corners[:, 1:] - corners[:, :1])


def write_vtu(path: PathLike, nodes: np.ndarray, fields: dict[str, np.ndarray]) -> None:
    """Write `fields`, which hold a value for each of `lagrange_nodes`, atomically."""
    cells = np.arange(nodes.size // 3).reshape(nodes.shape[:2])
    content = meshio.Mesh(nodes.reshape(-1, 3), [("VTK_LAGRANGE_TETRAHEDRON", cells)], fields)
    with atomic(path) as draft:
        meshio.vtu.write(draft, content)

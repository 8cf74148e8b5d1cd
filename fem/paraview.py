"""Finite-element functions as .vtu files of Lagrange cells, at their full degree."""

from xml.etree import ElementTree

import basix
import dolfinx
import numpy as np

from rototrans.fem.spaces import within
from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.runtime.atomic import PathLike, atomic


def lagrange_nodes(mesh: Tetrahedra, degree: int) -> np.ndarray:
    """The evenly spaced nodes of each cell, in VTK's order, indexed [cell, node, coordinate]."""
    even = basix.create_element(
        basix.ElementFamily.P, basix.CellType.tetrahedron, degree, basix.LagrangeVariant.equispaced
    ).points
    order = np.argsort(dolfinx.io.utils.cell_perm_vtk(dolfinx.mesh.CellType.tetrahedron, len(even)))
    return within(mesh.nodes[mesh.oriented().cells], even[order])


def write_vtu(path: PathLike, nodes: np.ndarray, fields: dict[str, np.ndarray]) -> None:
    """Write `fields`, which hold a value for each of `lagrange_nodes`, atomically."""
    import meshio

    cells = np.arange(nodes.size // 3).reshape(nodes.shape[:2])
    content = meshio.Mesh(nodes.reshape(-1, 3), [("VTK_LAGRANGE_TETRAHEDRON", cells)], fields)
    with atomic(path) as draft:
        meshio.vtu.write(draft, content)


def write_series(path: PathLike, files: dict[float, str]) -> None:
    """Write the .pvd file that lists a .vtu file for each time, atomically."""
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for time, name in files.items():
        ElementTree.SubElement(collection, "DataSet", timestep=repr(time), file=name)
    with atomic(path) as draft:
        ElementTree.ElementTree(root).write(draft, "utf-8", xml_declaration=True)

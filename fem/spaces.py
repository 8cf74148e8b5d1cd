"""Distributed DOLFINx meshes, and Lagrange spaces on them that are continuous round the circle."""

from functools import cache

import basix.ufl
import dolfinx
import numpy as np
import ufl

from rototrans.meshes.tetrahedra import Tetrahedra, on_seam, twins
from rototrans.runtime.errors import SolverError
from rototrans.runtime.parallel import Comm


@cache
def lagrange(degree: int, shape: tuple[int, ...] | None = None) -> basix.ufl._ElementBase:
    return basix.ufl.element("Lagrange", "tetrahedron", degree, shape=shape)


def distribute(mesh: Tetrahedra, comm: Comm) -> dolfinx.mesh.Mesh:
    """Share out a mesh that every rank holds. Collective."""
    rows = slice(None if comm.rank == 0 else 0)
    domain = ufl.Mesh(lagrange(1, (3,)))
    return dolfinx.mesh.create_mesh(comm, mesh.cells[rows], domain, mesh.nodes[rows])


def periodic_space(mesh: dolfinx.mesh.Mesh, degree: int, half: bool) -> dolfinx.fem.FunctionSpace:
    """The Lagrange space in which glued points of the theta faces share one unknown. Collective.

    Of each pair, the unknown with the lower global number stays. Cells that used the other use it
    instead, as a ghost if another rank owns it.
    """
    comm = mesh.comm
    plain = dolfinx.fem.functionspace(mesh, lagrange(degree))
    index = plain.dofmap.index_map
    numbers = global_numbers(plain)
    points = plain.tabulate_dof_coordinates()[: index.size_local]
    mine = np.flatnonzero(on_seam(points, half))
    seam = np.concatenate(comm.allgather(numbers[mine]))  # ascending
    twin = twins(np.concatenate(comm.allgather(points[mine])), half)
    if (twin < 0).any():
        raise SolverError("the mesh's theta faces do not match, so it cannot be made periodic")
    dropped, kept = seam[seam[twin] < seam], seam[twin][seam[twin] < seam]

    replaced = np.isin(numbers, dropped)
    numbers[replaced] = kept[np.searchsorted(dropped, numbers[replaced])]
    numbers -= np.searchsorted(dropped, numbers)  # close the gaps
    starts = np.array([*comm.allgather(index.local_range[0]), index.size_global])
    starts -= np.searchsorted(dropped, starts)
    first, end = starts[comm.rank : comm.rank + 2]
    owned = (first <= numbers) & (numbers < end)
    ghosts = np.unique(numbers[~owned])
    owners = np.searchsorted(starts, ghosts, side="right").astype(np.int32) - 1
    local = np.where(owned, numbers - first, end - first + np.searchsorted(ghosts, numbers))

    cpp = dolfinx.cpp
    dofmap = cpp.fem.DofMap(
        plain.dofmap.dof_layout,
        cpp.common.IndexMap(comm, end - first, ghosts, owners, 1),
        1,
        cpp.graph.AdjacencyList_int32(local[plain.dofmap.list].astype(np.int32)),
        1,
    )
    space = cpp.fem.FunctionSpace_float64(mesh._cpp_object, plain.element._cpp_object, dofmap)
    return dolfinx.fem.FunctionSpace(mesh, plain.ufl_element(), space)


def global_numbers(space: dolfinx.fem.FunctionSpace) -> np.ndarray:
    """Those of this rank's unknowns, followed by its ghosts'."""
    index = space.dofmap.index_map
    return np.concatenate([np.arange(*index.local_range), index.ghosts])


def with_ghosts(space: dolfinx.fem.FunctionSpace, owned: np.ndarray) -> np.ndarray:
    """This rank's unknowns, followed by those of other ranks that its cells use. Collective."""
    vector = dolfinx.la.vector(space.dofmap.index_map)
    vector.array[: len(owned)] = owned
    vector.scatter_forward()
    return vector.array

"""Gmsh meshes the plane, and columns of tetrahedra above it fill box x circle."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise

import gmsh
import numpy as np
from scipy.spatial import KDTree

from rototrans.meshes.box import Box
from rototrans.meshes.columns import stack
from rototrans.meshes.sizes import SizeField, seeds_of, width_callback, widths_at
from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.runtime.environment import settings_kept
from rototrans.runtime.errors import SolverError

_TRIANGLE = 2  # Gmsh's element type
_MOST_PASSES, _FARTHEST = 10, 0.9  # in widths, from any place to its nearest node
_PROBES = np.vstack([np.eye(3) * w + (1 - w) / 3 for w in (0.4, 0.7, 0.9)])  # barycentric
_LOCK = threading.Lock()  # Gmsh has one global state

# Every option that shapes the mesh, since the user's own Gmsh work may have changed any of them.
_OPTIONS = {
    "General.Terminal": 0,
    "General.NumThreads": 1,
    "General.AbortOnError": 2,
    "Geometry.AutoCoherence": 0,
    "Mesh.Algorithm": 5,  # Delaunay; the frontal method breaks down where sizes grow quickly
    "Mesh.MeshSizeFactor": 1,
    "Mesh.ElementOrder": 1,
    "Mesh.LcIntegrationPrecision": 1e-3,
    "Mesh.MeshOnlyVisible": 0,
    "Mesh.MeshSizeExtendFromBoundary": 0,
    "Mesh.MeshSizeFromCurvature": 0,
    "Mesh.MeshSizeFromPoints": 0,
    "Mesh.MeshSizeMax": 1e22,
    "Mesh.MeshSizeMin": 0,
    "Mesh.RandomSeed": 1,
    "Mesh.RecombineAll": 0,
    "Mesh.Smoothing": 5,
    "Mesh.SubdivisionAlgorithm": 0,
}


def generate(box: Box, sizes: SizeField, half: bool) -> Tetrahedra:
    """Mesh the box out to its walls. A half mesh needs a box that is symmetric about y = 0."""
    (x0, y0), (x1, y1) = box.walls
    outline = np.array([(x0, 0 if half else y0), (x1, 0 if half else y0), (x1, y1), (x0, y1)])
    scale = np.array([sizes.stretch, 1])
    plane, triangles = _plane_mesh(outline * scale, sizes.packed(half))
    plane /= scale
    if half:  # its theta faces are glued to themselves by y -> -y
        above = plane[:, 1] > 0
        image = np.where(above, len(plane) + np.cumsum(above) - 1, np.arange(len(plane)))
        plane = np.vstack([plane, plane[above] * (1, -1)])
        triangles = np.vstack([triangles, image[triangles]])
    return stack(plane, triangles, *sizes.levels(plane, half), half)


def _plane_mesh(outline: np.ndarray, packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and triangles of a rectangle, for the widths of `SizeField.packed`.

    Gmsh looks at the width in a few places, and can miss a narrow demand in a large triangle. So
    places that are left too far from any node are given to it as nodes, and it meshes again.
    """
    anchors = np.empty((0, 2))
    for _ in range(_MOST_PASSES):
        nodes, triangles = _triangulate(outline, packed, anchors)
        places = np.vstack([seeds_of(packed), (_PROBES @ nodes[triangles]).reshape(-1, 2)])
        widths = widths_at(places, packed)
        inside = np.minimum(places - outline[0], outline[2] - places).min(axis=1) > widths / 2
        missed = np.flatnonzero(inside & (KDTree(nodes).query(places)[0] > _FARTHEST * widths))
        if not len(missed := missed[np.argsort(widths[missed], kind="stable")]):
            break
        while len(missed):
            anchors = np.vstack([anchors, places[missed[0]]])
            missed = missed[np.hypot(*(places[missed] - anchors[-1]).T) > widths[missed]]
    return nodes, triangles


def _triangulate(
    outline: np.ndarray, packed: np.ndarray, anchors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    with _LOCK, _own_model():
        geo = gmsh.model.geo
        points = [geo.addPoint(x, y, 0) for x, y in outline]
        sides = [geo.addLine(start, end) for start, end in pairwise([*points, points[0]])]
        surface = geo.addPlaneSurface([geo.addCurveLoop(sides)])
        inner = [geo.addPoint(x, y, 0) for x, y in anchors]
        geo.synchronize()
        gmsh.model.mesh.embed(0, inner, 2, surface)
        # Through the C interface, since a Python callback would cost more than the meshing.
        gmsh.lib.gmshModelMeshSetSizeCallback(
            ctypes.c_void_p(width_callback().address),
            ctypes.c_void_p(packed.ctypes.data),
            ctypes.byref(ctypes.c_int()),
        )
        try:
            gmsh.model.mesh.generate(2)
        except Exception as error:  # Gmsh raises nothing narrower
            raise SolverError(f"Gmsh could not mesh the box: {error}") from None
        tags, coordinates, _ = gmsh.model.mesh.getNodes()
        _, corners = gmsh.model.mesh.getElementsByType(_TRIANGLE)
    used, triangles = np.unique(corners, return_inverse=True)
    order = np.argsort(tags)
    nodes = coordinates.reshape(-1, 3)[order[np.searchsorted(tags, used, sorter=order)]]
    return nodes[:, :2], triangles.reshape(-1, 3)


@contextmanager
def _own_model() -> Iterator[None]:
    """A model of our own, after which Gmsh is as the user left it."""
    with settings_kept(), ExitStack() as undo:
        if gmsh.isInitialized():
            undo.callback(gmsh.model.setCurrent, gmsh.model.getCurrent())
        else:
            gmsh.initialize(readConfigFiles=False, interruptible=False)
            undo.callback(gmsh.finalize)
        for name, value in _OPTIONS.items():
            undo.callback(gmsh.option.setNumber, name, gmsh.option.getNumber(name))
            gmsh.option.setNumber(name, value)
        gmsh.model.add("rototrans")
        undo.callback(gmsh.model.remove)
        yield

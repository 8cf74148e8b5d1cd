"""Gmsh meshes box x circle, with theta faces that match."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise

import gmsh
import numpy as np

from rototrans.meshes.box import Box
from rototrans.meshes.sizes import SizeField, size_callback
from rototrans.meshes.tetrahedra import Tetrahedra, extrude
from rototrans.runtime.errors import SolverError

_TRIANGLE, _TETRAHEDRON = 2, 4  # Gmsh's element types
_LOCK = threading.Lock()  # Gmsh has one global state

# Every option that shapes the mesh, since the user's own Gmsh work may have changed any of them.
_OPTIONS = {
    "General.Terminal": 0,
    "General.NumThreads": 1,
    "General.AbortOnError": 2,
    "Geometry.AutoCoherence": 0,
    "Mesh.Algorithm": 6,
    "Mesh.Algorithm3D": 1,
    "Mesh.ElementOrder": 1,
    "Mesh.LcIntegrationPrecision": 1e-3,
    "Mesh.MeshOnlyVisible": 0,
    "Mesh.MeshSizeExtendFromBoundary": 0,
    "Mesh.MeshSizeFactor": 1,
    "Mesh.MeshSizeFromCurvature": 0,
    "Mesh.MeshSizeFromPoints": 0,
    "Mesh.MeshSizeMax": 1e22,
    "Mesh.MeshSizeMin": 0,
    "Mesh.Optimize": 1,
    "Mesh.OptimizeNetgen": 0,
    "Mesh.OptimizeThreshold": 0.5,
    "Mesh.RandomSeed": 1,
    "Mesh.RecombineAll": 0,
    "Mesh.Smoothing": 5,
    "Mesh.SubdivisionAlgorithm": 0,
}


def generate(box: Box, sizes: SizeField, half: bool) -> Tetrahedra:
    """Mesh the box out to its walls. A half mesh needs a box that is symmetric about y = 0."""
    packed, layered = sizes.packed(half), sizes.levels is not None
    with _LOCK, _own_model():
        _describe(box, sizes.stretch, half, layered)
        # Through the C interface, since a Python callback would cost more than the meshing.
        gmsh.lib.gmshModelMeshSetSizeCallback(
            ctypes.c_void_p(size_callback().address),
            ctypes.c_void_p(packed.ctypes.data),
            ctypes.byref(ctypes.c_int()),
        )
        try:
            gmsh.model.mesh.generate(2 if layered else 3)
        except Exception as error:  # Gmsh raises nothing narrower
            raise SolverError(f"Gmsh could not mesh the box: {error}") from None
        tags, coordinates, _ = gmsh.model.mesh.getNodes()
        _, corners = gmsh.model.mesh.getElementsByType(_TRIANGLE if layered else _TETRAHEDRON)
    used, cells = np.unique(corners, return_inverse=True)
    order = np.argsort(tags)
    nodes = coordinates.reshape(-1, 3)[order[np.searchsorted(tags, used, sorter=order)]]
    if sizes.levels is not None:
        return extrude(nodes[:, :2] / sizes.stretch[:2], cells.reshape(-1, 3), sizes.levels, half)
    return Tetrahedra(nodes / sizes.stretch, cells.reshape(-1, 4), half)


@contextmanager
def _own_model() -> Iterator[None]:
    """A model of our own, after which Gmsh is as the user left it."""
    with ExitStack() as undo:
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


def _describe(box: Box, stretch: np.ndarray, half: bool, flat: bool) -> None:
    """The stretched box, or if `flat` just its floor, and which face is a copy of which."""
    geo = gmsh.model.geo
    (x0, y0), (x1, y1) = (corner * stretch[:2] for corner in box.walls)
    heights = [0.0] if flat else [0.0 if half else -np.pi * stretch[2], np.pi * stretch[2]]
    outline = [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
    if half:
        outline = [(x0, y0), (x1, y0), (x1, 0), (x1, y1), (x0, y1), (x0, 0)]
    rings = [[geo.addPoint(x, y, z) for x, y in outline] for z in heights]
    lines: dict[tuple[int, int], int] = {}
    faces = []

    def face(corners: list[int]) -> int:
        sides = list(pairwise([*corners, corners[0]]))
        for start, end in sides:
            if (start, end) not in lines:
                lines[start, end] = geo.addLine(start, end)
                lines[end, start] = -lines[start, end]
        faces.append(geo.addPlaneSurface([geo.addCurveLoop([lines[side] for side in sides])]))
        return faces[-1]

    copies = []  # (copy, original, the motion from the original to the copy)
    if half:
        for ring, z in zip(rings, heights, strict=True):
            half_turn = np.diag([1.0, -1, -1, 1])
            half_turn[2, 3] = 2 * z
            copies.append((face([*ring[:3], ring[5]]), face(ring[2:]), half_turn))
    elif flat:
        face(rings[0])
    else:
        shift = np.eye(4)
        shift[2, 3] = heights[1] - heights[0]
        copies.append((face(rings[1]), face(rings[0]), shift))
    if not flat:
        bottom, top = rings
        for i in range(len(outline)):
            face([bottom[i - 1], bottom[i], top[i], top[i - 1]])
        geo.addVolume([geo.addSurfaceLoop(faces)])
    geo.synchronize()
    for copy, original, motion in copies:
        gmsh.model.mesh.setPeriodic(2, [copy], [original], motion.ravel())

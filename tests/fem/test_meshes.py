"""Mesh files, ours and users'."""

from contextlib import suppress

import gmsh
import meshio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rototrans as rt
from rototrans.meshes.exchange import read_mesh, write_mesh
from rototrans.meshes.tetrahedra import extrude

MODEL, GRID = rt.Model(0.3, 0.3, 1.5, 0.5), rt.Grid.centred(6, 16)
SQUARE = np.array([[-9.0, -9], [9, -9], [9, 9], [-9, 9]])
TINY = extrude(SQUARE, np.array([[0, 1, 2], [0, 2, 3]]), np.linspace(-np.pi, np.pi, 4), False)


@pytest.fixture(scope="module")
def solution():
    return rt.solve(MODEL, grid=GRID, boundary="open", tol=0.02)


@pytest.fixture(scope="module")
def exact():
    return rt.solve(MODEL, grid=GRID, method="spectral", tol=1e-5)


def users_mesh(path, periodic, low=-8.0):
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        gmsh.model.occ.addBox(low, -8, -np.pi, 12 - low, 16, 2 * np.pi)
        gmsh.model.occ.synchronize()
        shift = np.eye(4)
        shift[2, 3] = 2 * np.pi
        if periodic:
            gmsh.model.mesh.setPeriodic(2, [6], [5], shift.ravel())
        gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
        gmsh.model.mesh.setSizeCallback(
            lambda dim, tag, x, y, z, _: 0.35 + 0.3 * np.sqrt(x * x + y * y + (z - 0.3) ** 2)
        )
        gmsh.model.mesh.generate(3)
        gmsh.write(str(path))
    finally:
        gmsh.finalize()
    return path


@pytest.mark.parametrize("suffix", [".msh", ".xdmf", ".VTU"])
def test_a_written_mesh_is_one_file_that_reads_back(solution, tmp_path, suffix):
    solution.fem.write_mesh(path := tmp_path / f"mesh{suffix}")
    assert list(tmp_path.iterdir()) == [path]
    mesh = read_mesh(path)
    assert len(mesh.cells) == 2 * solution.fem.cells
    assert mesh.signed_volumes.min() > 0
    assert mesh.volumes.sum() == pytest.approx(44 * 44 * 2 * np.pi)


def test_solving_on_our_own_mesh_gives_the_same_field(solution, tmp_path, distance):
    solution.fem.write_mesh(path := tmp_path / "mesh.msh")
    again = rt.solve(MODEL, grid=GRID, boundary="open", mesh=path)
    assert distance(again.total, solution.total) < 1e-4


def test_a_users_lopsided_gmsh_mesh(tmp_path, exact, distance):
    path = users_mesh(tmp_path / "mine.msh", periodic=True)
    found = rt.solve(MODEL, grid=GRID, boundary="open", mesh=path)
    error = max(distance(found.forward, exact.forward), distance(found.backward, exact.backward))
    assert error < found.error_estimate < 0.05


def test_a_mesh_that_misses_the_source_says_so(tmp_path):
    write_mesh(TINY, path := tmp_path / "tiny.msh")
    narrow = rt.Model(0.3, 0.3, 0.05, 0.02)
    with pytest.raises(rt.InputError, match="too coarse"):
        rt.solve(narrow, grid=GRID, mesh=path)


def test_unmatched_theta_faces_are_refused(tmp_path):
    with pytest.raises(rt.InputError, match=r"loose\.msh.*do not match"):
        rt.solve(MODEL, grid=GRID, mesh=users_mesh(tmp_path / "loose.msh", periodic=False))


@pytest.mark.parametrize(
    ("nodes", "cells", "cause"),
    [
        (TINY.nodes * (1, 1, 180 / np.pi), [("tetra", TINY.cells)], "theta in rad"),
        (TINY.nodes, [("triangle", TINY.cells[:, :3])], "no 3-D cells"),
        (TINY.nodes, [("tetra", np.delete(TINY.cells, 8, axis=0))], "do not fill a box"),
        (TINY.nodes * (0.5, 1, 1), [("tetra", TINY.cells)], "must cover x = -6..6"),
    ],
)
def test_unusable_meshes_are_refused_with_the_cause(tmp_path, nodes, cells, cause):
    meshio.Mesh(nodes, cells).write(path := tmp_path / "bad.vtu")
    with pytest.raises(rt.InputError, match=cause):
        rt.solve(MODEL, grid=GRID, mesh=path)


@given(
    st.sampled_from([".msh", ".xdmf", ".vtu"]),
    st.floats(0, 1),
    st.binary(max_size=3),
    st.booleans(),
)
def test_a_damaged_mesh_file_is_refused_or_still_a_box(tmp_path_factory, suffix, at, junk, cut):
    write_mesh(TINY, path := tmp_path_factory.mktemp("mesh") / f"mesh{suffix}")
    data = path.read_bytes()
    at = int(at * len(data))
    path.write_bytes(data[:at] + junk + (b"" if cut else data[at + 1 :]))
    with suppress(rt.InputError):
        assert read_mesh(path).volumes.sum() == pytest.approx(18 * 18 * 2 * np.pi, rel=1e-3)


# Four times the reference coordinates of the nodes of VTK's Lagrange tetrahedron, in its order.
VTK_NODES = (
    "000 400 040 004 100 200 300 310 220 130 030 020 010 001 002 003 301 202 103 031 022 013 "
    "101 201 102 121 112 211 011 012 021 110 120 210 111"
)


@pytest.mark.parametrize("field", ["forward", "backward"])
@pytest.mark.parametrize("source", [None, [1, 0, 1]])
def test_paraview_gets_every_node_at_full_degree(tmp_path, source, field):
    solution = rt.solve(MODEL, grid=GRID, boundary="open", tol=0.05, source=source)
    solution.fem.export(path := tmp_path / "field.vtu", field)
    content = meshio.read(path)
    (block,) = content.cells
    assert block.data.shape == ((2 if source is None else 1) * solution.fem.cells, 35)
    corners = content.points[block.data[:, :4]]
    edges = corners[:, 1:] - corners[:, :1]
    assert np.linalg.det(edges).min() > 0
    powers = np.array([list(map(int, node)) for node in VTK_NODES.split()])
    np.testing.assert_allclose(
        content.points[block.data], corners[:, :1] + powers / 4 @ edges, atol=1e-12
    )
    # Between the nodes too, the cells' quartics are the solution.
    inside = np.array([0.13, 0.31, 0.22])
    weights = np.linalg.solve(
        np.prod((powers / 4) ** powers[:, None], 2), np.prod(inside**powers, 1)
    )
    values = solution.fem.evaluate(corners[:, 0] + inside @ edges, field)
    np.testing.assert_allclose(content.point_data[field][block.data] @ weights, values, atol=1e-9)

"""Mesh files, ours and users'."""

from contextlib import suppress

import dolfinx
import gmsh
import meshio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mpi4py import MPI
from scipy.spatial import Delaunay

import rototrans as rt
from rototrans.meshes.columns import stack
from rototrans.meshes.exchange import read_mesh, write_mesh

MODEL, GRID = rt.Model(0.3, 0.3, 1.5, 0.5), rt.Grid.centred(6, 16)
SQUARE = np.array([[-9.0, -9], [9, -9], [9, 9], [-9, 9]])
TINY = stack(
    SQUARE,
    np.array([[0, 1, 2], [0, 2, 3]]),
    np.full(4, 3),
    np.tile(np.linspace(-np.pi, np.pi, 4), 4),
    False,
)


@pytest.fixture(scope="module")
def solution():
    return rt.solve(MODEL, grid=GRID, boundary="open", margin=16, tol=0.02)


@pytest.fixture(scope="module")
def exact():
    return rt.solve(MODEL, grid=GRID, method="spectral", tol=1e-5)


def users_mesh(path, periodic, low=-8.0, growth=0.3, groups=0, **options):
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
            lambda dim, tag, x, y, z, _: 0.35 + growth * np.sqrt(x * x + y * y + (z - 0.3) ** 2)
        )
        gmsh.model.mesh.generate(3)
        for _ in range(groups):
            gmsh.model.addPhysicalGroup(3, [1])
            gmsh.model.addPhysicalGroup(2, [1])
        for name, value in options.items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        if path.suffix == ".xdmf":
            data = dolfinx.io.gmsh.model_to_mesh(gmsh.model, MPI.COMM_SELF, 0)
            with dolfinx.io.XDMFFile(MPI.COMM_SELF, path, "w") as file:
                file.write_mesh(data.mesh)
                for tags in (data.facet_tags, data.cell_tags):
                    file.write_meshtags(tags, data.mesh.geometry)
        else:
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


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("all.msh", {"groups": 1, "SaveAll": 1}),
        ("binary.msh", {"groups": 1, "SaveAll": 1, "Binary": 1}),
        ("twice.msh", {"groups": 2, "MshFileVersion": 2.2}),
        ("tagged.xdmf", {"groups": 1}),
    ],
)
def test_groups_and_tags_do_not_change_a_mesh(tmp_path, name, options):
    plain = read_mesh(users_mesh(tmp_path / "plain.msh", True, growth=1))
    tagged = read_mesh(users_mesh(tmp_path / name, True, growth=1, **options))
    np.testing.assert_allclose(np.sort(tagged.volumes), np.sort(plain.volumes))


@given(st.integers(0, 10**6))
def test_columns_of_any_layers_fill_the_box_and_share_their_faces(seed):
    rng = np.random.default_rng(seed)
    plane = np.vstack([SQUARE, rng.uniform(-8, 8, (8, 2))])
    layers, cuts = rng.integers(1, 6, len(plane)), np.linspace(-2, 2, 7)  # with ties
    borders = np.concatenate(
        [[-np.pi, *np.sort(rng.choice(cuts, n - 1, False)), np.pi] for n in layers]
    )
    mesh = stack(plane, Delaunay(plane).simplices, layers, borders, False)
    assert mesh.volumes.min() > 0 and mesh.volumes.sum() == pytest.approx(18 * 18 * 2 * np.pi)
    faces = np.sort(mesh.cells[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]]).reshape(-1, 3)
    faces, uses = np.unique(faces, axis=0, return_counts=True)
    outer = (np.abs(mesh.nodes[faces].mean(axis=1)) > (8.999, 8.999, 3.1415)).any(axis=1)
    assert (uses == np.where(outer, 1, 2)).all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # VTK's own
@pytest.mark.parametrize("field", ["forward", "backward"])
def test_vtk_integrates_the_export_to_the_sources_mass_over_the_decay(tmp_path, field):
    from vtkmodules.vtkFiltersParallel import vtkIntegrateAttributes
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

    rt.solve(rt.Model(1, 0.05)).fem.export(path := tmp_path / "field.vtu", field)
    reader, integral = vtkXMLUnstructuredGridReader(), vtkIntegrateAttributes()
    reader.SetFileName(str(path))
    integral.SetInputConnection(reader.GetOutputPort())
    integral.Update()
    # VTK joins the nodes by straight lines, which costs it a few percent.
    assert integral.GetOutput().GetPointData().GetArray(field).GetValue(0) == pytest.approx(
        10, rel=0.06
    )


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
        (TINY.nodes, [("tetra", np.delete(TINY.cells, 4, axis=0))], "do not fill a box"),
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
    assert block.data.shape == (len(solution.fem.tetrahedra(field)[1]), 35)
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
    # A moved source's field is interpolated onto a mesh of its own.
    allowed = 1e-9 if source is None else 0.02 * values.max()
    np.testing.assert_allclose(
        content.point_data[field][block.data] @ weights, values, atol=allowed
    )

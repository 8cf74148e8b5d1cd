"""Options, refusals, the cache and the commands."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rototrans as rt
from rototrans.runtime import cache

QUICK = {"model": rt.Model(3, 0, 3, 0.8), "grid": rt.Grid.centred(8, 8), "tol": 0.05}
SMALL = ["--sigma", 3, "--source-width", 2, "--radius", 8, "--angles", 8, "--tol", 0.05]


@pytest.fixture(scope="module")
def solution():
    return rt.solve(**QUICK)


def test_points_the_function_and_the_grid_agree():
    solution = rt.solve(**QUICK, boundary="open")
    points = solution.grid.points
    for name in ("forward", "backward", "total"):
        found = solution.fem.evaluate(points + np.array([0, 0, 2 * np.pi]), name)
        np.testing.assert_allclose(found, getattr(solution, name).values.ravel(), atol=1e-9)
    function = solution.fem.function
    nodes = function.function_space.tabulate_dof_coordinates()
    np.testing.assert_allclose(function.x.array, solution.fem.evaluate(nodes), atol=1e-9)
    with pytest.raises(rt.InputError, match="outside the walls"):
        solution.fem.evaluate([100, 0, 0])


def test_petsc_options_pass_through(solution, distance):
    other = rt.solve(**QUICK, petsc_options={"-pc_factor_mat_solver_type": "superlu_dist"})
    assert 0 < distance(other.total, solution.total) < 1e-6


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"mat_mumps_icntl_23": 1}, rt.SolverError, "factorisation failed: MUMPS"),
        ({"pc_type": "jacobi", "ksp_type": "preonly"}, rt.SolverError, "does not satisfy"),
        ({"pc_type": "none", "ksp_type": "gmres", "ksp_max_it": 2}, rt.SolverError, "DIVERGED"),
        ({"pc_factor_mat_solver_type": "nothing"}, rt.SolverError, "nothing"),
        ({"pc_tpye": "lu"}, rt.InputError, "pc_tpye"),
    ],
)
def test_a_failed_solver_raises_with_its_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        rt.solve(**QUICK, petsc_options=options)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"tol": 1e-12}, "cells or more"),
        ({"max_memory": 0.01}, "0.01 GB"),
        ({"source": np.random.default_rng(0).uniform(-3e3, 3e3, (20_000, 3))}, "20,000 sources on"),
        ({"source": [1e9, 0, 0]}, "box would be"),
        ({"margin": 1e9}, "box would be"),
        ({"model": rt.Model(decay=1e-25)}, "tiny decay as 0"),
        ({"model": rt.Model(speed=0)}, "nothing leaves"),
        ({"grid": rt.Grid.centred(400), "max_memory": 2}, "the grid's 20,531,232 nodes"),
        ({"degree": 5}, "degree must be 1 to 4"),
        ({"method": "spectral", "term": lambda p, x: p}, "takes no term"),
        ({"method": "spectral", "degree": 2}, "takes no degree"),
        ({"source": np.zeros((100_001, 3))}, "over the limit"),
        ({"tol": 0}, "tol"),
        ({"boundary": "dirichlet"}, "neumann, open"),
        ({"source": [[0, 0]]}, "rows of"),
        ({"source": lambda x, y, theta: 0 * x}, "0 all over"),
        ({"mesh": "absent.msh"}, "no such file"),
        ({"method": "spectral"}, "decay is 0"),
    ],
)
def test_refusals_name_the_cause(arguments, cause):
    with pytest.raises(rt.InputError, match=cause):
        rt.solve(**arguments)


def test_a_grid_that_no_contour_reaches_is_refused():
    with pytest.raises(rt.SolverError, match="too faint"):
        rt.solve(rt.Model(decay=0.05), grid=rt.Grid((5000, 5020), (0, 20)))


@pytest.mark.parametrize("options", [{"pc_type": "ilu", "pc_factor_levels": 2}, {"pc_type": "ilu"}])
def test_an_iterative_solver_replaces_the_direct_one(options, distance):
    request = QUICK | {"model": rt.Model(1, 0.5, 3, 0.8)}
    assert (
        0
        < distance(rt.solve(**request, petsc_options=options).total, rt.solve(**request).total)
        < 1e-6
    )


def test_a_table_of_sources_is_read_from_its_path(tmp_path):
    (path := tmp_path / "points.csv").write_text("X;Y;theta_deg\n1;2;90\n")
    request = {"model": rt.Model(decay=0.3), "method": "spectral", "grid": QUICK["grid"]}
    assert rt.solve(source=path, **request).total.equals(
        rt.solve(source=[1, 2, np.pi / 2], **request).total
    )


def test_a_solve_leaves_the_locale_and_the_environment_alone(script):
    script(
        """
        import locale, subprocess
        import rototrans as rt

        def settings():
            return locale.setlocale(locale.LC_ALL), set(subprocess.check_output("env").split())

        before = settings()
        rt.solve(rt.Model(3, 0, 3, 0.8), tol=0.05)
        assert settings() == before, settings()[1] ^ before[1]
        """,
        env={"LANG": "C.UTF-8"},
    )


def test_a_damaged_compiled_form_is_built_again(script, tmp_path):
    code = """
        import basix, dolfinx, numpy as np, ufl
        from mpi4py import MPI
        from rototrans.fem.compiler import expression

        mesh = dolfinx.mesh.create_unit_interval(MPI.COMM_SELF, 1)
        value = expression(3 * ufl.SpatialCoordinate(mesh)[0], np.array([[0.5]]))
        print(value.eval(mesh, [0]).item())
    """
    env = {"ROTOTRANS_CACHE": str(tmp_path / "cache")}
    assert script(code, env=env) == "1.5\n"
    (library,) = (tmp_path / "cache/forms").glob("*.so")
    for damage in (lambda data: data[:5000], lambda data: bytes(len(data)), lambda data: data):
        library.write_bytes(damage(library.read_bytes()))
        assert script(code, env=env) == "1.5\n"
    assert library.read_bytes().startswith(b"\x7fELF")


def test_a_family_is_cached_by_all_that_it_depends_on(tmp_path, monkeypatch):
    monkeypatch.setenv("ROTOTRANS_CACHE", str(tmp_path))

    def sweep(model=rt.Model(decay=0.3), **changes):  # noqa: B008
        stages = []
        request = {"sigma_range": (0.2, 0.3), "grid": QUICK["grid"], "method": "spectral"} | changes
        family = rt.sweep(model, **request, progress=lambda *step: stages.append(step))
        return family(0.25).total, bool(stages)

    (first, computed), (second, again) = sweep(), sweep(rt.Model(7, 0.3))
    assert computed and not again and first.equals(second)
    (entry,) = (tmp_path / "arrays").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    third, computed = sweep()
    assert computed and first.equals(third)
    assert sweep(rt.Model(decay=0.31))[1] and sweep(rt.Model(decay=0.3, source_angle=0.3))[1]
    assert sweep(tol=0.005)[1] and sweep(grid=rt.Grid.centred(7, 8))[1]
    assert sweep(sigma_range=(0.2, 0.31))[1]


@given(st.floats(0, 0.999), st.integers(1, 255))
def test_a_damaged_cache_entry_is_never_believed(tmp_path_factory, at, flip):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROTOTRANS_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        cache.remember("key", {"a": np.arange(50.0), "b": np.ones(3)})
        (entry,) = (folder / "arrays").iterdir()
        data = bytearray(entry.read_bytes())
        data[int(at * len(data))] ^= flip
        entry.write_bytes(data)
        found = cache.recall("key")
    assert found is None or (found["a"].tolist(), found["b"].tolist()) == ([*range(50)], [1] * 3)


def test_the_mesh_and_solve_commands(shell, tmp_path):
    assert shell("rototrans", "mesh", *SMALL, "-o", "mesh.xdmf").returncode == 0
    (tmp_path / "points.csv").write_text("Sources\nX;Y;Theta\n\n0;0;90\n")
    command = ["--mesh", "mesh.xdmf", "--sources", "points.csv", "--degrees", "--paraview", "p.vtu"]
    done = shell("rototrans", "solve", *SMALL, *command, "-o", "model.nc", ranks=2)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote model.nc") == 1
    assert (tmp_path / "p.vtu").exists()
    forward = rt.load(tmp_path / "model.nc").forward.sum("theta")
    assert forward.sel(x=0, y=1) > forward.sel(x=0, y=-1)
    refused = shell("rototrans", "solve", "-o", "model.nc")
    assert refused.returncode == 1 and "--overwrite" in refused.stderr


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_bad_sigma_is_one_line_on_any_number_of_ranks(shell, tmp_path, ranks):
    done = shell("rototrans", "solve", "--sigma", 0, ranks=ranks)
    assert done.returncode == 1
    assert done.stderr == "error: sigma must be a finite number, greater than 0; got 0.0\n"
    assert not list(tmp_path.iterdir())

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
        ({"pc_type": "jacobi"}, rt.SolverError, "does not satisfy"),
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
        ({"source": np.random.default_rng(0).uniform(-3e3, 3e3, (20_000, 3))}, "cells or more"),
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

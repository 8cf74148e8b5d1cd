"""Every term of the operator by finite elements, against the spectral solver."""

import pickle
from dataclasses import replace
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest

import rototrans as rt

BASE, GRID = rt.Model(0.5, 0.05, 1.5, 0.4), rt.Grid.centred(10, 16)
ALL = {
    "alpha": 0.8,
    "curvature": -0.1,
    "speed": 0.7,
    "tangent_diffusion": 0.5,
    "normal_diffusion": 0.05,
}


def exact(model, grid=GRID, **options):
    """With decay 0, the limit of a small decay less its minimum."""
    near = replace(model, decay=model.decay or 1e-8)
    found = rt.solve(near, method="spectral", tol=2e-4, grid=grid, **options)
    return [
        field - (0 if model.decay else field.min()) for field in (found.forward, found.backward)
    ]


def check(found, fields, distance):
    error = max(distance(found.forward, fields[0]), distance(found.backward, fields[1]))
    assert error / 2 < found.error_estimate <= found.tol and error < found.tol


@pytest.mark.parametrize(
    "terms",
    [
        *({name: value} for name, value in ALL.items()),
        ALL,
        ALL | {"decay": 0},
        {"alpha": 0.1},
        {"alpha": 1.9},
        {"alpha": 0.5, "decay": 0},
        {"speed": 0, "tangent_diffusion": 1},
        {"speed": 0},
        {"speed": 0, "normal_diffusion": 0.5, "alpha": 1.2, "decay": 0},
    ],
    ids=str,
)
def test_each_term_and_all_together(terms, distance):
    model = replace(BASE, **terms)
    check(rt.solve(model, grid=GRID, tol=0.02), exact(model), distance)


@pytest.mark.parametrize(
    ("sigma", "decay", "boundary"),
    [
        (0.33, 0.0015, "neumann"),
        (0.33, 0.0015, "open"),
        (0.19, 0.004, "neumann"),
        (0.6, 0, "neumann"),
        (5.7, 0, "neumann"),
        (20, 0, "neumann"),  # rows whose sizes differ by 1e9
    ],
)
def test_the_default_walls_do_not_show(sigma, decay, boundary, distance):
    model = rt.Model(sigma, decay, 2, 0.33)
    check(rt.solve(model, boundary=boundary), exact(model, rt.Grid()), distance)


def test_a_users_margin_is_kept_though_it_shows(distance):
    model = rt.Model(0.33, 0.0015, 2, 0.33)
    near = rt.solve(model, margin=16)
    assert near.fem.tetrahedra()[0][:, 0].max() == 48
    assert distance(near.forward, exact(model, rt.Grid())[0]) > 0.3


def test_sources_are_reversed_rightly_where_paths_curve(distance):
    model, source = replace(BASE, curvature=0.15), [(-3, 1, 0.5, 1), (2, -2, 2.5, 2)]
    check(
        rt.solve(model, grid=GRID, source=source, tol=0.02), exact(model, source=source), distance
    )


def test_a_users_term_that_the_model_also_has(distance):
    def term(p, x):
        return 0.03 * p + 0.05 * p.dx(2) - 0.2 * (p.dx(0).dx(0) + p.dx(1).dx(1))

    found = rt.solve(replace(BASE, decay=0), grid=GRID, tol=0.02, term=term)
    same = replace(BASE, decay=0.03, curvature=0.05, tangent_diffusion=0.2, normal_diffusion=0.2)
    check(found, exact(same), distance)
    copy = pickle.loads(pickle.dumps(found))
    assert "0.03" in copy.term
    assert copy.fem.evaluate([1, 0, 0]) == pytest.approx(found.forward.sel(x=1, y=0, theta=0))


@pytest.mark.parametrize(("degree", "tol"), [(1, 0.15), (2, 0.03), (3, 0.01)])
def test_lower_degrees(degree, tol, distance):
    found = rt.solve(model := replace(BASE, decay=0.2), grid=GRID, degree=degree, tol=tol)
    check(found, exact(model), distance)
    assert found.fem.function.function_space.ufl_element().degree == degree
    assert found.fem.history[-1][1:3] == (found.fem.unknowns, found.error_estimate)


def test_refinement_mends_a_first_mesh_that_is_too_coarse(monkeypatch, distance):
    from rototrans.meshes import prediction

    monkeypatch.setattr(prediction, "TUNING", replace(prediction.TUNING, width=16))
    found = rt.solve(BASE, grid=GRID)
    first, *_, last = found.fem.history
    assert first.estimate > 0.03 and first.unknowns < last.unknowns and first.seconds < last.seconds
    check(found, exact(BASE), distance)


def test_a_sweep_takes_every_term(distance):
    model = replace(BASE, alpha=1.2, curvature=0.1, decay=0.2)
    family = rt.sweep(model, (0.5, 0.9), grid=GRID, tol=0.03, cache=False)
    check(family(0.6), exact(replace(model, sigma=0.6)), distance)


@pytest.mark.parametrize("terms", [{}, ALL], ids=["Brownian", "all"])
def test_the_density_in_time(terms, distance, tmp_path):
    model, request = (
        replace(BASE, source_width=2, **terms),
        {"grid": GRID, "source": [-2, 1, 0.4, 3]},
    )
    found = rt.evolve(model, [0, 2, 5], tol=0.03, **request)
    for density in found.density:
        truth = rt.travel_density(request["source"], model, float(density.time), grid=GRID)
        assert distance(density, truth) < min(0.03, 2 * found.error_estimate)
    found.save(tmp_path / "found.nc")
    assert rt.load(tmp_path / "found.nc").density.equals(found.density)


def test_the_series_for_paraview(shell, tmp_path):
    options = (
        "--sigma",
        0.5,
        "--decay",
        0.1,
        "--source-width",
        2,
        "--source-angle",
        0.5,
        "--radius",
        8,
    )
    done = shell("rototrans", "evolve", 1, 3, *options, "--tol", 0.05, "--paraview", "v", ranks=2)
    assert done.returncode == 0, done.stderr
    density = rt.load(tmp_path / "transient.nc").density
    listed = ElementTree.parse(tmp_path / "v/density.pvd").findall(".//DataSet")
    assert [float(one.get("timestep")) for one in listed] == [1, 3]
    for one, values in zip(listed, density, strict=True):
        peak = meshio.read(tmp_path / "v" / one.get("file")).point_data["density"].max()
        assert peak == pytest.approx(float(values.max()), rel=0.06)


@pytest.mark.parametrize("times", [[], [2, 1], [1, 1], [-1], [np.nan]])
def test_bad_times_are_refused(times):
    with pytest.raises(rt.InputError, match="time"):
        rt.evolve(BASE, times)

"""Lifting, propagating and projecting."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rototrans as rt

MODELS = {
    "brownian": rt.Model(0.1, 0.05),
    "far-reaching": rt.Model(0.3, 0.002),
    "corners": rt.Model(0.3, 0.017, alpha=0.5),
    "curved": rt.Model(0.2, 0.05, curvature=0.05, tangent_diffusion=1, normal_diffusion=0.1),
    "diffusing": rt.Model(0.2, 0.1, speed=0, tangent_diffusion=3),
}


def point(grid, x, y, theta):
    score = grid.field(np.zeros(grid.shape), "score")
    score.loc[x, y, theta] = 1 / grid.cell_volume
    return score


@pytest.mark.parametrize("name", MODELS)
def test_a_point_by_the_border_gives_the_solvers_field_and_nothing_wraps(name, distance):
    grid = rt.Grid((-5, 30), (-20, 8))
    exact = rt.solve(
        MODELS[name], method="spectral", grid=grid, source=[[26, 5, np.pi / 2]], tol=1e-5
    )
    score = point(grid, 26, 5, np.pi / 2)
    for direction, truth in {
        "forward": exact.forward,
        "backward": exact.backward,
        "sum": exact.forward + exact.backward,
    }.items():
        assert distance(rt.propagate(score, MODELS[name], direction), truth) < 1e-3


def test_a_finer_grid_a_tight_tolerance_and_the_product(distance):
    grid, model = rt.Grid((-8, 8), (-6, 6), step=0.5, angles=45), MODELS["curved"]
    exact = rt.solve(model, method="spectral", grid=grid, tol=1e-9)
    found = rt.propagate(point(grid, 0, 0, 0), model, "product", tol=1e-7)
    assert distance(found, exact.forward * exact.backward) < 1e-7


@pytest.mark.parametrize("model", [MODELS["curved"], rt.Model(0.2, 0.1, 0.2, 0.02, alpha=1)])
def test_it_commutes_with_any_motion(model, distance):
    """A blob that is moved, then propagated, against the exact field of the moved blob."""
    grid, (x0, y0, turn) = rt.Grid.centred(24), (3.3, -1.7, 0.77)
    x, y, theta = np.meshgrid(*grid.axes, indexing="ij")
    blob = np.exp(
        -((x - x0) ** 2 + (y - y0) ** 2) / 16 - np.angle(np.exp(1j * (theta - turn))) ** 2 / 0.64
    )
    wide = replace(
        model,
        source_width=np.hypot(4, model.source_width),
        source_angle=np.hypot(0.8, model.source_angle),
    )
    exact = rt.solve(wide, method="spectral", grid=grid, source=[[x0, y0, turn]], tol=1e-6)
    found = rt.propagate(grid.field(blob / (np.pi**1.5 * 16 * 0.8), "score"), model, "forward")
    assert distance(found, exact.forward) < 1e-3


@pytest.mark.parametrize("name", ["brownian", "curved"])
def test_the_short_cut_for_lines_and_complex_scores_change_nothing(name, stroke, distance):
    score = rt.lift(1 - stroke((30, 40), [(5, 5), (30, 20)]))
    plain = rt.propagate((score * 1j + 1e-9 * score["theta"]).sortby("y", False).T, MODELS[name])
    assert distance(plain.imag, quick := rt.propagate(score, MODELS[name])) < 1e-5
    uneven = score.astype(float) + 1e-9 * score["theta"]
    assert distance(rt.propagate(uneven, MODELS[name]), quick) < 1e-5


def test_crossing_lines_lie_apart_in_the_score(stroke):
    image = 1 - 0.5 * stroke((81, 81), [(0, 40), (80, 40)], [(0, 0), (80, 80)])
    score = rt.propagate(rt.lift(image), rt.Model(0.05, 0.05))
    profile = score.sel(x=40, y=40).isel(theta=slice(15, 31)).values
    assert set(np.argsort(profile)[-2:]) == {0, 4}
    assert profile[2] < 0.7 * profile[[0, 4]].min()


def test_lines_and_edges_give_their_contrast_at_their_direction(stroke):
    lines = rt.lift(0.2 + 0.5 * stroke((61, 81), [(10, 0), (70, 60)], width=6), dark=False)
    assert float(lines.sel(x=40, y=30).idxmax()) == pytest.approx(-3 * np.pi / 4)
    assert rt.project(lines, "max")[30, 40] == pytest.approx(0.5, rel=0.05)
    step = np.repeat([[0.1], [0.4]], 20, axis=0) * np.ones(30)  # brighter below
    edges = rt.lift(step, "edges").sel(x=15, y=20)
    assert float(edges.idxmax()) == 0
    assert float(edges.max()) == pytest.approx(0.3, rel=0.05)
    assert float(edges.sel(theta=np.pi)) == 0


@given(st.integers(2, 40), st.integers(2, 40), st.sampled_from([4, 6, 16, 32]), st.floats(-5, 5))
def test_the_cake_score_gives_the_image_back(height, width, angles, offset):
    image = np.random.default_rng(height).random((height, width)) + offset
    np.testing.assert_allclose(rt.project(rt.lift(image, "cake", angles=angles)), image, atol=1e-5)


def test_the_cake_score_has_a_line_at_its_orientation(stroke):
    score = rt.lift(stroke((61, 81), [(10, 0), (70, 60)]), "cake").real.sel(x=40, y=30)
    assert float(score.idxmax()) % np.pi == pytest.approx(np.pi / 4)
    assert abs(score.sel(theta=np.pi / 2)) < 0.03 * score.max()


def test_refusals():
    score = point(rt.Grid.centred(4), 0, 0, 0)
    for cause, call in {
        "decay is 0": lambda: rt.propagate(score, rt.Model()),
        "must be a Model": lambda: rt.propagate(score, 0.1),
        "DataArray over x, y and theta": lambda: rt.project(score.values),
        "equally spaced": lambda: rt.project(score[..., :20]),
        "one spacing": lambda: rt.propagate(score[::2], MODELS["brownian"]),
        "infinite": lambda: rt.propagate(score + np.inf, MODELS["brownian"]),
        "even": lambda: rt.lift(np.eye(9), angles=7),
        "between 1 px and": lambda: rt.lift(np.eye(9), widths=[2, 50]),
    }.items():
        with pytest.raises(rt.InputError, match=cause):
            call()

"""Completion fields between oriented points."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from invariance import motion_error

import rototrans as rt
from rototrans.completion.elastica import likeliest_curve
from rototrans.completion.stimuli import moved

MODEL = rt.Model(0.2, 0.1, 2, 0.4)
SOURCE, SINK = np.array([[-8.3, 0.2, 0.4]]), np.array([[7.9, 1.1, -0.3]])


def test_the_field_is_the_forward_field_times_the_backward_one(distance):
    result = rt.completion_field(SOURCE, SINK, MODEL)
    options = {"method": "spectral", "tol": 1e-9, "grid": rt.Grid.of(result.field)}
    exact = rt.solve(MODEL, source=SOURCE, **options).forward
    exact = exact * rt.solve(MODEL, source=SINK, **options).backward
    assert result.field.dims == ("x", "y", "theta")
    assert distance(result.field, exact) < result.error_estimate < 1e-3
    assert distance(result.marginal, exact.mean("theta") * 2 * np.pi) < 1e-3


def test_a_faint_field_still_meets_the_tolerance(distance):
    pair = (0, 0, 1), (40, 0, 1), rt.Model(0.15, 0.15, 2, 0.4)
    exact = rt.completion_field(*pair, tol=1e-5).field
    assert distance(rt.completion_field(*pair).field, exact) < 1e-3


@settings(max_examples=5)
@given(st.tuples(st.floats(-3, 3), st.floats(-3, 3), st.floats(-4, 4)))
def test_the_field_follows_a_rigid_motion(motion):
    grid = rt.Grid.centred(20, 48, 0.8)
    before = rt.completion_field(SOURCE, SINK, MODEL, grid=grid)
    after = rt.completion_field(moved(SOURCE, motion), moved(SINK, motion), MODEL, grid=grid)
    assert motion_error(before.field, after.field, motion) < 1e-3
    np.testing.assert_allclose(
        after.curve()[:, :2], moved(before.curve()[:, :2], motion), atol=1e-4
    )


def test_weights_and_several_points_act_linearly(distance):
    sources, sinks = [[-8, 0, 0, 2], [-6, 5, -0.5, 0.5]], [[8, 0, 0, 1], [7, -4, -1, 3]]
    options = {"grid": rt.Grid.centred(12, 16), "tol": 1e-6}
    pairs = sum(
        a[3] * b[3] * rt.completion_field(a[:3], b[:3], MODEL, **options).field
        for a in sources
        for b in sinks
    )
    assert distance(rt.completion_field(sources, sinks, MODEL, **options).field, pairs) < 2e-6


def test_nothing_wraps_round_the_border(distance):
    """The source leaves by the right border; on a torus it would come in at the left."""
    pair = (14, 0, 0), (-14, 0, 0), rt.Model(0.3, 0.05, 2, 0.4)
    small = rt.completion_field(*pair, grid=rt.Grid.centred(16, 16, 2))
    large = rt.completion_field(*pair, grid=rt.Grid.centred(80, 16, 2))
    assert distance(small.field, large.field.sel(x=small.field.x, y=small.field.y)) < 2e-3
    assert small.source_field.sel(x=-16, y=0, theta=0) < 1e-3 * small.source_field.max()


def test_the_default_model_has_no_unit(distance):
    pixels, metres = (
        rt.completion_field(SOURCE * (s, s, 1), SINK * (s, s, 1)).field / s**-2 for s in (1, 1e-6)
    )
    assert distance(metres.values, pixels.values) < 1e-3


def test_the_likeliest_curve_joins_the_points_along_the_ridge():
    result = rt.completion_field((-20, 0, 0.5), (20, 0, -0.5), rt.Model(0.08, 0.02, 0.7, 0.1))
    curve = result.curve()
    np.testing.assert_allclose(curve[[0, -1]], [(-20, 0, 0.5), (20, 0, -0.5)], atol=1e-4)
    for x, y, _ in curve[40:161:30]:
        across = result.marginal.interp(x=x)
        assert float((across * across.y).sum() / across.sum()) == pytest.approx(y, abs=0.25)


def test_a_time_adds_the_density():
    result = rt.completion_field(SOURCE, SINK, MODEL, time=6)
    peak = result.density.sum("theta").argmax(...)
    assert float(result.density.x[peak["x"]]) == pytest.approx(-8.3 + 6 * np.cos(0.4), abs=1.5)


@pytest.mark.parametrize("ranks", [None, 2])
def test_finite_elements_give_the_same_field(script, ranks):
    pytest.importorskip("dolfinx")
    printed = script(
        """
        import numpy as np, rototrans as rt
        pair = (-0.5, 0, 0.3), (0.4, 0.1, -0.2, 2), rt.Model(0.8, 2, 0.2, 0.5)
        exact = rt.completion_field(*pair, tol=1e-5).field
        field = rt.completion_field(*pair, method="fem").field
        print(f"{np.linalg.norm(field - exact) / np.linalg.norm(exact)} ", end="")  # one write
        """,
        ranks=ranks,
    )
    errors = [float(error) for error in printed.split()]
    assert len(errors) == (ranks or 1)
    assert max(errors) < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": [(0, 0)]}, "sources must be one or more rows"),
        ({"sinks": []}, "sinks must be one or more rows"),
        ({"sinks": [(0, np.nan, 0)]}, "not finite"),
        ({"sinks": SOURCE, "model": None}, "no gap"),
        ({"model": rt.Model(0.1)}, "decay is 0"),
        ({"model": 0.1}, "model must be an rt.Model"),
        ({"method": "upwind"}, "method must be one of"),
        ({"time": -1}, "time must be"),
        ({"sinks": (900, 0, 0), "grid": rt.Grid()}, "almost no contour joins"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(rt.RototransError, match=message):
        rt.completion_field(**{"sources": SOURCE, "sinks": SINK, "model": MODEL} | options)


def test_a_low_alpha_turns_the_likeliest_curve_at_a_corner():
    ends = np.array([0, 0, np.pi / 4]), np.array([30, 0, -np.pi / 4])
    arc, nearly, corner = (
        likeliest_curve(*ends, rt.Model(0.1, 0.02, alpha=alpha))[:, 1].max()
        for alpha in (2, 1.99, 0.5)
    )
    assert arc == pytest.approx(6.3, abs=0.2)  # a circle's would be 6.21
    assert nearly == pytest.approx(arc, abs=0.2)
    assert 13 < corner < 15  # the two rays meet at 15, and a piece of 3.4 rounds the corner


@pytest.mark.parametrize("alpha", [2, 1])
def test_the_likeliest_curve_follows_the_models_curvature_and_speed(alpha):
    """Three quarters of a circle of radius speed / curvature = 10."""
    model = rt.Model(0.02, 0.01, alpha=alpha, curvature=0.2, speed=2)
    curve = likeliest_curve(np.array([10, 0, np.pi / 2]), np.array([0, -10, 0]), model)
    np.testing.assert_allclose(np.hypot(*curve[:, :2].T), 10, atol=0.1)


@pytest.mark.parametrize("term", [{"speed": 0}, {"normal_diffusion": 1}, {"tangent_diffusion": 1}])
def test_the_likeliest_curve_refuses_by_name(term):
    with pytest.raises(rt.InputError, match=next(iter(term))):
        likeliest_curve(SOURCE[0], SINK[0], rt.Model(0.1, 0.1, **term))

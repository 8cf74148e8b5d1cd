"""Sigma and alpha along traced curves."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import levy_stable

import rototrans as rt


def traces(sigma, alpha, seed, count=60, steps=400):
    """From SciPy's stable law, with the tracer's error of 0.05 px on each point."""
    rng = np.random.default_rng(seed)
    scale = (sigma**2 / 2) ** (1 / alpha)
    theta = levy_stable.rvs(alpha, 0, scale=scale, size=(count, steps), random_state=rng).cumsum(1)
    points = np.stack([np.cos(theta), np.sin(theta)], axis=-1).cumsum(1)
    return list(points + rng.normal(0, 0.05, points.shape))


def measured(*arguments, **options):
    points = traces(*arguments)
    return rt.turning(points, image=np.arange(len(points)) // 3, **options)


@pytest.mark.parametrize(("sigma", "alpha"), [(0.1, 2), (0.3, 2), (0.2, 1.3), (0.25, 0.6)])
def test_known_walks_lie_within_the_intervals(sigma, alpha):
    found = measured(sigma, alpha, 1)
    assert (found.sigma, found.alpha) == pytest.approx((sigma, alpha), rel=0.15)
    for name, truth in (("sigma", sigma), ("alpha", alpha), ("persistence_length", 2 / sigma**2)):
        assert found.intervals[name][0] <= truth <= found.intervals[name][1]


def test_lengths_are_in_the_unit_and_the_figure_shows_the_measurements():
    found = pickle.loads(pickle.dumps(measured(0.2, 2, 2, pixel_size="3 nm", lags=(5, 20))))
    assert found.persistence_length == pytest.approx(150, rel=0.1)
    assert "over 15 to 60 nm of curve; 95% intervals" in str(found)
    dots, line = rt.figures.turning_curves(found).axes[0].lines[:2]
    assert dots.get_xydata()[-1] == pytest.approx([60, 0.67], abs=0.03)
    np.testing.assert_allclose(line.get_ydata(), dots.get_ydata(), atol=0.01)


def test_two_sets_of_traces_are_compared():
    stiff, again, loose = measured(0.15, 2, 3), measured(0.15, 2, 4), measured(0.2, 1, 5)
    assert not rt.compare(stiff, again).differ
    found = rt.compare(stiff, loose)
    assert found.differing == ("persistence_length", "alpha")
    assert found["alpha"].change == pytest.approx(-1, abs=0.2)


@settings(max_examples=5)
@given(st.floats(0, 6.3), st.sampled_from([1, -1]))
def test_turning_or_mirroring_the_curves_changes_nothing(angle, mirror):
    points = traces(0.2, 1.5, 6, count=4)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * [1, mirror]
    ours, theirs = rt.turning(points), rt.turning([curve @ turn for curve in points])
    assert (theirs.sigma, theirs.alpha) == pytest.approx((ours.sigma, ours.alpha))
    assert "too few images" in str(ours)


@pytest.mark.parametrize(
    ("curve", "options", "message"),
    [
        ([[0, 0], [2, 1]], {}, "too short"),
        ([[0, 0], [200, 10]], {}, "no σ"),
        ([[0, 0], [200, 10]], {"lags": (5, 500)}, "too short"),
        ([[0, 0], [200, 10]], {"lags": (9, 3)}, "low < high"),
        (np.random.default_rng(0).normal(0, 0.5, (900, 2)).cumsum(0), {}, "lose their direction"),
    ],
)
def test_what_cannot_be_measured_is_named(curve, options, message):
    with pytest.raises(rt.InputError, match=message):
        rt.turning([curve], **options)

"""Protocols, masks, weights, fixed parameters, and the residual for other optimisers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares

import rototrans as rt

QUICK = {"bootstrap": 0, "sensitivity": False}


@pytest.fixture(scope="module")
def family(histogram):
    model = rt.Model(decay=0.025, source_width=0.8, source_angle=0.1)
    return rt.sweep(model, (0.05, 1), method="spectral", tol=1e-6, grid=histogram.grid, cache=False)


def test_scipy_finds_the_same_minimum_from_the_residual(histogram, result):
    problem = rt.FitProblem(histogram)
    start, bounds = list(problem.start.values()), np.transpose(list(problem.bounds.values()))
    found = least_squares(problem.residual, start, bounds=bounds, x_scale=np.ptp(bounds, axis=0))
    assert found.x[0] == pytest.approx(result.sigma, rel=2e-3)
    assert np.linalg.norm(found.fun) == pytest.approx(result.relative_error, rel=1e-4)
    by_name = problem.residual(dict(zip(problem.bounds, found.x, strict=True)))
    np.testing.assert_array_equal(by_name, found.fun)


def test_folding_the_bins_equals_plain_weighted_least_squares(histogram, family):
    rng = np.random.default_rng(1)
    weights, mask = rng.random(histogram.grid.shape), rng.random(histogram.grid.shape) < 0.4
    options = {"mask": mask, "weights": weights, "fixed": {"sigma": 0.2}, "family": family}
    options["background"] = "angle"
    found = rt.fit(histogram, **options, **QUICK)
    bins = mask & histogram.density.notnull().values
    turn = np.broadcast_to(np.abs(np.arange(32) - 15), bins.shape)[bins]
    design = np.column_stack([family(0.2).total.values[bins], turn[:, None] == np.arange(17)])
    w = weights[bins]
    best = np.linalg.lstsq(design * w[:, None], histogram.density.values[bins] * w)[0]
    assert (found.status, found.sigma) == ("fixed", 0.2)
    assert found.scale == pytest.approx(best[0])
    np.testing.assert_allclose(found.prediction.values[bins], design @ best, rtol=1e-6)


def test_the_papers_protocol_tries_every_step_with_a_scale_alone(histogram, family):
    found = rt.fit(histogram, protocol="paper", family=family)
    bins = (histogram.density.notnull() & (histogram.density.theta != 0)).values
    data, sigmas, errors = histogram.density.values[bins], np.arange(5, 101) / 100, []
    for sigma in sigmas:
        field = family(sigma).total.values[bins]
        errors.append(np.linalg.norm(field * (field @ data) / (field @ field) - data))
    np.testing.assert_array_equal(found.error_curve["sigma"], sigmas)
    np.testing.assert_allclose(found.error_curve, errors / np.linalg.norm(data), rtol=1e-6)
    assert found.sigma == sigmas[np.argmin(errors)]
    assert not found.background.any()


def test_finite_elements_give_back_the_sigma_of_their_own_solution():
    grid = rt.Grid.centred(8, 16)
    made = rt.read_histogram(rt.solve(rt.Model(0.37), grid=grid, tol=0.02).total.clip(0))
    found = rt.fit(made, protocol="paper", tol=0.05, sensitivity=False)
    assert found.sigma == pytest.approx(0.37, abs=0.015)
    assert (found.settings["method"], found.settings["boundary"]) == ("fem", "neumann")
    assert (len(found.error_curve), found.model.decay) == (1000, 0)


def test_a_sweep_honours_alpha():
    model, rng = rt.Model(0.25, 0.04, 0.8, 0.12, alpha=1), np.random.default_rng(2)
    counted = rt.cooccurrence([rt.simulate_edges(model, rng=rng) for _ in range(12)], radius=10)
    fixed = {"decay": 0.04, "source_width": 0.8, "source_angle": 0.12, "alpha": 1}
    options = {"fixed": fixed, "bounds": {"sigma": (0.2, 0.3)}, "inner_radius": 3, **QUICK}
    elements = rt.fit(counted, method="fem", tol=0.05, **options)
    assert (elements.alpha, elements.settings["method"]) == (1, "fem")
    assert elements.sigma == pytest.approx(rt.fit(counted, **options).sigma, rel=0.04)


def test_the_papers_protocol_keeps_gaussian_turns_and_equal_weights(histogram):
    found = rt.fit(histogram, protocol="paper", method="spectral", **QUICK)
    assert list(found.bounds) == ["sigma", "decay", "source_width", "source_angle"]
    assert set(np.unique(found.weights)) == {0, 1} and not found.mask.sel(theta=0).any()


def test_the_filters_errors_are_fitted_for_images_only(histogram):
    images = rt.cooccurrence([rt.simulate_image(0.1, shape=(99, 99), rng=0)], radius=12)
    assert "stray_share" in rt.FitProblem(images).bounds
    assert "stray_share" not in rt.FitProblem(images, detected=False).bounds
    assert "stray_share" not in rt.FitProblem(histogram).bounds


@pytest.mark.parametrize("polarity", [True, False])
def test_finite_elements_and_the_exact_field_give_one_sigma(scenes, polarity):
    counted = rt.cooccurrence(scenes, radius=14, polarity=polarity)
    fixed = {"decay": 0.025, "source_width": 0.8, "source_angle": 0.12, "alpha": 2}
    options = {"fixed": fixed, "bounds": {"sigma": (0.1, 0.25)}, **QUICK}
    exact, elements = rt.fit(counted, **options), rt.fit(counted, method="fem", **options)
    assert (elements.settings["method"], elements.settings["boundary"]) == ("fem", "neumann")
    assert elements.sigma == pytest.approx(exact.sigma, rel=0.02)


def test_the_inner_radius_follows_the_edge_filter_and_the_grid(scenes):
    for options, expected in (({}, 6), ({"filter_width": 2}, 12), ({"radius": 8}, 4)):
        assert rt.FitProblem(rt.cooccurrence(scenes[:1], **options)).inner_radius == expected


def test_parameters_are_fixed_freed_and_bounded(histogram):
    options = {"fixed": {"source_width": 0.8}, "free": ["decay"], "bounds": {"decay": (0.04, 0.1)}}
    found = rt.fit(histogram, **options, **QUICK)
    assert list(found.bounds) == ["sigma", "decay"]
    assert found.at_bounds == ("decay",)
    assert "; decay is held at a bound;" in found.summary().splitlines()[0]
    assert found.model == rt.Model(found.sigma, found.model.decay, 0.8)
    assert found.model.decay == pytest.approx(0.04)


def test_bins_outside_a_mask_have_no_say(histogram):
    ahead = (histogram.density.x > 4) & (abs(histogram.density.theta) < 1)
    spoilt = histogram.observed.copy()
    spoilt[:, :20] *= 7
    first, second = (
        rt.fit(counted, mask=ahead, weights=1, **QUICK)
        for counted in (histogram, replace(histogram, observed=spoilt))
    )
    assert first.sigma == pytest.approx(second.sigma, rel=1e-4)
    assert first.sigma == pytest.approx(0.15, rel=0.05)


def test_each_variation_is_the_fit_with_that_setting(histogram, result):
    rows = {row.label: row for row in result.sensitivity}
    changes = {"inner radius 4 px": {"inner_radius": 4}, "background none": {"background": "none"}}
    for label, change in changes.items():
        again = rt.fit(histogram, **change, **QUICK)
        assert rows[label].sigma == pytest.approx(again.sigma, rel=5e-3)
        assert rows[label].relative_error == pytest.approx(again.relative_error, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "mine"}, "protocol must be one of"),
        ({"background": "flat"}, "background must be one of"),
        ({"inner_radius": 50}, "bins are left"),
        ({"mask": np.ones((3, 3, 3))}, "mask must lie on"),
        ({"mask": np.full((41, 41), 0.5)}, "True and False"),
        ({"weights": -1.0}, "weights must be finite and 0 or more"),
        ({"fixed": {"tau": 1}}, "one of sigma, alpha"),
        ({"fixed": {"curvature": 0.1}}, "cannot take curvature"),
        ({"fixed": {"speed": 2}}, "cannot take speed"),
        ({"fixed": {"tangent_diffusion": 1}}, "cannot take tangent_diffusion"),
        ({"free": ["normal_diffusion"]}, "cannot take normal_diffusion"),
        ({"fixed": {"twin_share": 2}}, "from 0 to 1"),
        ({"bounds": {"alpha": (1, 3)}}, "at most 2"),
        ({"fixed": {"sigma": 0}}, "sigma must be"),
        ({"fixed": {"source_width": 0.1}}, "cannot be below 0.5"),
        ({"fixed": {"decay": 0}, "background": "none"}, "infinite"),
        ({"fixed": {"decay": 0.1}, "free": ["decay"]}, "both fixed and free"),
        ({"bounds": {"sigma": (1, 0.1)}}, "low < high"),
        ({"bounds": {"decay": (0, 1)}, "free": []}, "not free"),
        ({"method": "fem", "free": ["decay"]}, "sigma alone"),
        ({"bootstrap": 3}, "20 samples or more"),
        ({"bootstrap": 10**9}, "limited to"),
    ],
)
def test_bad_options_are_named(histogram, options, message):
    with pytest.raises(rt.InputError, match=message):
        rt.fit(histogram, **options)


def test_what_is_no_histogram_or_too_large_is_refused(histogram):
    with pytest.raises(rt.InputError, match=r"needs an rt\.Histogram"):
        rt.fit(histogram.density)
    with pytest.raises(rt.LimitError, match="smaller radius"):
        rt.fit(replace(histogram, grid=rt.Grid.centred(400)))


@settings(max_examples=5)
@given(
    st.integers(0, 2**32),
    st.sampled_from(["clustered", "angle", "constant", "none"]),
    st.integers(1, 30),
)
def test_any_histogram_gives_a_result_no_worse_than_its_background(seed, background, power):
    values = np.random.default_rng(seed).random((17, 17, 16)) ** power
    counted = rt.read_histogram(values, axes="x,y,theta", zero_index=7)
    found = rt.fit(counted, background=background, sensitivity=False)
    assert found.relative_error <= found.background_error + 1e-12
    assert found.status == "no contour signal"

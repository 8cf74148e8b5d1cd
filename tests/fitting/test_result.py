"""What a fit reports, and its file."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import rototrans as rt
from rototrans.files.units import PixelSize
from rototrans.fitting.association import (
    cocircularity,
    field_lines,
    integral_curves,
    most_probable_orientation,
)


def test_the_errors_of_a_prediction_whose_miss_is_known(result):
    flat = xr.ones_like(result.density)
    tenth_too_high = replace(result, density=5 * flat, contour=4 * flat, background=1.5 * flat)
    assert tenth_too_high.relative_error == pytest.approx(0.1)
    assert tenth_too_high.rms_over_max == pytest.approx(0.1)

    # Two bins: (3, 2) is seen and (3, 0) predicted, and the second weighs double.
    density, weights, contour = (0 * flat for _ in range(3))
    density[5, 5, :2], weights[5, 5, :2], contour[5, 5, 0] = [3, 2], [1, 2], 3
    two = replace(result, density=density, weights=weights, contour=contour, background=0 * flat)
    assert two.relative_error == pytest.approx(4 / 5)
    assert two.rms_over_max == pytest.approx(0.4714045)


def test_the_estimate_is_the_simulated_model(result):
    assert result.persistence_length == pytest.approx(89, rel=0.1)
    assert result.error_curve.idxmin() == result.sigma
    assert result.error_curve.min() == pytest.approx(result.relative_error)
    assert result.relative_error < result.background_error / 4
    assert result.sigma_interval[0] < result.sigma < result.sigma_interval[1]
    assert result.sigma == pytest.approx(0.15, rel=0.05)
    assert result.samples.sizes["sample"] == 40


def test_text_json_and_notebook_view_agree(result):
    low, high = result.sigma_interval
    first = str(result).splitlines()[0]
    assert first.startswith(f"Correlation length {result.correlation_length:.1f} px (")
    assert (
        f"σ = {result.sigma:.3f} rad/√px ({low:.3f} to {high:.3f}), α = {result.alpha:.2f} ("
        in first
    )
    assert first.endswith("); 95% intervals")
    assert f"σ = {result.sigma:.3f} rad/√px" in result._repr_html_()
    data = json.loads(result.to_json())
    assert data["sigma_interval"] == list(result.sigma_interval)
    assert data["parameters"]["decay"] == result.model.decay
    assert sum(data["mixture"]["share"]) == pytest.approx(1)


@pytest.mark.parametrize(
    "options", [None, {"fixed": {"sigma": 0.1}, "free": [], "sensitivity": False}]
)
def test_a_fit_round_trips_and_opens_in_xarray(result, histogram, tmp_path, options):
    saved = result if options is None else rt.fit(histogram, **options)
    saved.save(tmp_path / "fit.nc")
    loaded = rt.load(tmp_path / "fit.nc")
    assert loaded.to_json() == saved.to_json()
    xr.testing.assert_identical(loaded.to_dataset(), saved.to_dataset())
    plain = xr.load_dataset(tmp_path / "fit.nc")
    assert plain.attrs["sigma"] == saved.sigma
    assert plain["residual"].dims == ("x", "y", "theta")


def test_the_pixel_size_reaches_every_length(result, histogram, tmp_path):
    scaled = replace(histogram, pixel_size=PixelSize(4, "nm"))
    rt.fit(scaled, mixture=True, bootstrap=40).save(tmp_path / "fit.nc")
    found = pickle.loads(pickle.dumps(rt.load(tmp_path / "fit.nc")))
    assert found.model == result.model
    assert found.sigma_interval == pytest.approx(np.divide(result.sigma_interval, 2))
    assert found.correlation_length == pytest.approx(4 * result.correlation_length)
    assert found.sensitivity[0].sigma == pytest.approx(result.sensitivity[0].sigma / 2)
    assert found.sensitivity[0].label == "inner radius 8 nm"
    assert found.error_curve.idxmin() == pytest.approx(found.sigma)
    assert "px" not in str(found) and found.to_dict()["units"]["decay"] == "1/nm"
    stored = xr.load_dataset(tmp_path / "fit.nc").attrs
    assert (stored["decay"], stored["unit"]) == (pytest.approx(result.model.decay / 4), "nm")
    panel = rt.figures.side_by_side(found).axes[0]
    assert (panel.get_xlabel(), panel.get_xlim()) == ("x (nm)", (-82, 82))


def test_with_no_decay_the_fields_arbitrary_level_goes_to_the_background(histogram):
    found = rt.fit(histogram, fixed={"decay": 0}, bootstrap=0, sensitivity=False)
    assert found.contour.min() == 0 and found.background.sel(theta=0).min() > 0
    assert found.relative_error == pytest.approx(found.error_curve.min())


def test_the_rivals_are_the_fits_with_those_values_fixed():
    rng = np.random.default_rng(4)
    scenes = [rt.simulate_edges(rt.Model(0.25, 0.02, alpha=1.2), rng=rng) for _ in range(8)]
    found = rt.fit(counted := rt.cooccurrence(scenes, radius=16), bootstrap=0)
    mumford = rt.fit(counted, fixed={"alpha": 2}, bootstrap=0, sensitivity=False)
    assert found.rivals["mumford"].model.sigma == pytest.approx(mumford.sigma, rel=0.02)
    assert (found.rivals["paper"].model.sigma, found.rivals["paper"].model.alpha) == (1.73, 2)
    assert (
        found.relative_error < mumford.relative_error / 1.3 < found.rivals["paper"].relative_error
    )
    assert found.divergence_on(counted) < mumford.divergence_on(counted) / 1.5


def test_a_fit_from_the_first_release_opens():
    stored = rt.load(Path(__file__).parents[1] / "stored" / "fit.nc")
    assert stored.status == "estimate"
    assert (stored.sigma, *stored.sigma_interval) == pytest.approx(
        (0.19953, 0.19475, 0.20443), abs=1e-5
    )
    assert stored.relative_error == pytest.approx(0.02612, abs=1e-5)
    assert stored.mixture.relative_error == pytest.approx(0.02680, abs=1e-5)
    assert stored.sensitivity[0].label == "inner radius 2 px"
    assert stored.samples.shape == (20, 4)
    assert "α = 2.00 (fixed)" in stored.summary()


def peaked(angle_of):
    grid = rt.Grid.centred(20)
    x, y, theta = np.meshgrid(*grid.axes, indexing="ij")
    return grid.field(np.exp(4 * np.cos(theta - angle_of(x, y))), "density")


def test_cocircularity_is_1_for_circles_and_0_for_parallels():
    assert cocircularity(peaked(lambda x, y: 2 * np.arctan2(y, x))) == pytest.approx(1, abs=1e-4)
    assert abs(cocircularity(peaked(lambda x, y: 0 * x))) < 0.15
    assert abs(cocircularity(peaked(lambda x, y: -2 * np.arctan2(y, x)))) < 0.15


def test_there_is_no_orientation_where_the_field_is_only_error():
    beam = rt.solve(
        rt.Model(0.05, 0.05), method="spectral", tol=1e-5, grid=rt.Grid.centred(20)
    ).total
    orientation = most_probable_orientation(beam)
    assert orientation.sel(x=18, y=0) == pytest.approx(0, abs=0.01)
    assert np.isnan(orientation.sel(x=0, y=18))


def test_the_lines_of_a_cocircular_field_are_the_circles_of_equation_19():
    orientation = most_probable_orientation(peaked(lambda x, y: 2 * np.arctan2(y, x)))
    for x, y in (line[np.hypot(*line.T) > 5].T for line in field_lines(orientation)):
        curvature = 2 * y / (x**2 + y**2)
        assert len(x) > 2 and np.ptp(curvature) < 0.004
    k, t = 0.1, np.linspace(-9, 9, 7)
    circle = np.column_stack([np.sin(k * t) / k, (1 - np.cos(k * t)) / k, k * t])
    np.testing.assert_allclose(integral_curves([k], t)[0], circle, atol=1e-12)

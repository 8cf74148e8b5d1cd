"""Known answers: sigma from simulated scenes, and no sigma from scenes with no contours."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import rototrans as rt

QUICK = {"bootstrap": 0, "sensitivity": False}


@pytest.mark.parametrize(
    ("sigma", "length", "whole", "clutter"),
    [(0.05, 20, False, 0), (0.05, 100, True, 1), (0.4, 20, True, 0), (0.4, 100, False, 2)],
)
def test_sigma_from_independent_edge_lists(walks, sigma, length, whole, clutter):
    rng, scenes = np.random.default_rng(21), []
    for _ in range(40):
        edges = np.hstack(list(walks(sigma, length, rng, 512, 6000)))
        stray = rng.random((3, clutter * edges.shape[1])) * [[511], [511], [2 * np.pi]]
        edges = np.hstack([edges, stray])
        x, y, theta = edges[:, ((edges[:2] >= 0) & (edges[:2] <= 511)).all(axis=0)]
        scenes.append(rt.Edges(*((x.round(), y.round()) if whole else (x, y)), theta, (512, 512)))
    found = rt.fit(rt.cooccurrence(scenes), **QUICK)
    assert found.sigma == pytest.approx(sigma, rel=0.05)
    assert 1 / found.model.decay == pytest.approx(length, rel=0.3)


@pytest.mark.parametrize(
    ("sigma", "alpha", "clusters"), [(0.1, 0.5, 0), (0.3, 0.7, 30), (0.2, 1.4, 30)]
)
def test_sigma_and_alpha_from_stable_walks(sigma, alpha, clusters):
    model, rng = rt.Model(sigma, 0.02, alpha=alpha), np.random.default_rng(20)
    scenes = [rt.simulate_edges(model, clutter=1, clusters=clusters, rng=rng) for _ in range(60)]
    found = rt.fit(rt.cooccurrence(scenes), **QUICK)
    assert (found.status, found.sigma) == ("estimate", pytest.approx(sigma, rel=0.05))
    assert found.alpha == pytest.approx(alpha, abs=0.1)
    assert found.correlation_length == pytest.approx(model.correlation_length, rel=0.08)


def test_where_a_turn_is_as_good_as_an_end_only_the_length_is_given():
    model, rng = rt.Model(0.25, 0.02, alpha=0.03), np.random.default_rng(19)
    scenes = [rt.simulate_edges(model, rng=rng) for _ in range(20)]
    found = rt.fit(rt.cooccurrence(scenes, radius=20), bootstrap=20, sensitivity=False)
    assert found.status == "correlation length only" and np.isnan([found.sigma, found.alpha]).all()
    assert found.correlation_length == pytest.approx(19.5, rel=0.1)
    assert np.isfinite(found.intervals["correlation_length"]).all()
    assert "σ and the decay cannot be told apart" in found.summary().splitlines()[0]


def test_searches_that_stop_early_are_named_in_the_first_line(histogram, monkeypatch):
    monkeypatch.setattr("rototrans.fitting.search._MOST_STEPS", 2)
    first = rt.fit(histogram, bootstrap=20, sensitivity=False).summary().splitlines()[0]
    assert "the search did not converge" in first and "20 searches did not converge" in first


def test_the_pixel_lattice_leaves_no_bias():
    """Plain sampling at the nodes leaves an error of 0.019, and sigma 1.3% too low."""
    rng = np.random.default_rng(28)
    scenes = [rt.simulate_edges(0.1, shape=(1024, 1024), rng=rng) for _ in range(128)]
    counted = rt.cooccurrence(scenes)
    x, y, theta = (counted.density[name] for name in ("x", "y", "theta"))
    bins = (np.hypot(x, y) >= 5) & (theta != 0) & (abs(theta) < 1.5)
    found = rt.fit(counted, mask=bins, weights=1, **QUICK)
    assert found.sigma == pytest.approx(0.1, rel=0.008)
    assert found.relative_error < 0.012


@pytest.mark.parametrize("sigma", [0.05, 0.2, 0.4])
def test_sigma_from_independently_drawn_images(walks, sigma):
    rng, images = np.random.default_rng(22), []
    for _ in range(6):
        canvas = Image.new("L", (1536, 1536))
        for x, y, _ in walks(sigma, 50, rng, 512, 4000):
            ImageDraw.Draw(canvas).line(list(zip(3 * x, 3 * y, strict=True)), fill=255, width=4)
        drawn = gaussian_filter(np.asarray(canvas.reduce(3)) / 255, 0.7)
        images.append(drawn + rng.normal(0, 0.02, drawn.shape))
    assert rt.fit(rt.cooccurrence(images), **QUICK).sigma == pytest.approx(sigma, rel=0.15)


@pytest.mark.parametrize("style", ["step", "line"])
def test_sigma_from_simulated_images(style):
    model, rng = rt.Model(0.1, 0.02, alpha=1), np.random.default_rng(23)
    images = [rt.simulate_image(model, style=style, clutter=0.5, rng=rng) for _ in range(12)]
    found = rt.fit(rt.cooccurrence(images), **QUICK)
    assert (found.sigma, found.alpha) == pytest.approx((0.1, 1), rel=0.2)


def test_noisy_angles_are_not_taken_for_wiggly_contours():
    rng = np.random.default_rng(29)
    counted = rt.cooccurrence([rt.simulate_image(0.05, noise=0.2, rng=rng) for _ in range(8)])
    found = rt.fit(counted, fixed={"alpha": 2}, **QUICK)
    assert found.sigma == pytest.approx(0.05, rel=0.15)
    assert found.caveats == () and found.model.source_angle > 0.25


@pytest.mark.parametrize("options", [{"polarity": False}, {"angles": 16}, {"angles": 8}])
def test_sigma_on_other_histograms(scenes, options):
    found = rt.fit(rt.cooccurrence(scenes, **options), **QUICK)
    assert found.sigma == pytest.approx(0.15, rel=0.05)


def test_sigma_from_an_imported_histogram_that_is_off_centre(histogram):
    imported = rt.read_histogram(histogram.density[:-3, 1:])
    assert rt.fit(imported, **QUICK).sigma == pytest.approx(0.15, rel=0.05)


def test_the_simulator_turns_and_ends_as_it_says():
    edges = rt.simulate_edges(0.2, 25, shape=(2000, 3000), density=0.01, rng=1)
    assert len(edges) == pytest.approx(60_000, rel=0.02)
    step = np.diff(edges.x) + 1j * np.diff(edges.y)
    joined = np.abs(np.abs(step) - 1) < 0.05
    assert 1 / np.mean(~joined) == pytest.approx(25, rel=0.08)
    turns = np.angle(np.exp(1j * np.diff(edges.theta)))[joined]
    assert turns.std() == pytest.approx(0.2, rel=0.02)
    assert np.mean(np.cos(np.angle(step) - edges.theta[1:])[joined]) > 0.99


def test_a_simulated_step_has_the_walks_own_direction():
    options = {"shape": (200, 300), "density": 0.005, "rng": 2}
    truth = rt.simulate_edges(0.05, 100, **options)
    found = rt.detect_edges(rt.simulate_image(0.05, 100, **options), quantile=0.995)
    distance = np.hypot(found.x[:, None] + 0.5 - truth.x, found.y[:, None] + 0.5 - truth.y)
    assert np.median(distance.min(axis=1)) < 0.6
    assert np.median(np.cos(found.theta - truth.theta[distance.argmin(axis=1)])) > 0.99


def test_the_simulator_refuses_at_once():
    with pytest.raises(rt.LimitError, match="smaller"):
        rt.simulate_image(0.1, shape=(10**5, 10**5))
    with pytest.raises(rt.InputError, match="sigma"):
        rt.simulate_edges(0)


@pytest.mark.parametrize(
    "kind", ["random", "parallel", "clustered", "white noise", "blurred", "streaks", "scrambled"]
)
def test_no_contours_give_no_estimate(scenes, kind, tmp_path):
    rng = np.random.default_rng(24)

    def scene(edges):
        x, y = rng.uniform(0, 512, (2, len(edges)))
        noise = rng.standard_normal((256, 256))
        if kind == "scrambled":
            return rt.phase_scrambled(rt.sample_images()[rng.integers(2, 7)], rng)
        return {
            "blurred": gaussian_filter(noise, 3),
            "streaks": gaussian_filter(noise, (1, 12)),
            "random": rt.Edges(x, y, edges.theta, edges.shape),
            "parallel": rt.Edges(x, y, rng.normal(0, 0.3, len(x)), edges.shape),
            "clustered": rt.Edges(edges.x, edges.y, rng.permutation(edges.theta), edges.shape),
            "white noise": rng.random((256, 256)),
        }[kind]

    found = rt.fit(
        rt.cooccurrence([scene(edges) for edges in scenes[:6]], radius=20), sensitivity=False
    )
    assert found.status == "no contour signal"
    assert np.isnan([found.sigma, *found.sigma_interval, found.persistence_length]).all()
    assert found.summary().startswith("No estimate")
    assert found.to_dict()["sigma"] is found.to_dict()["parameters"]["alpha"] is None
    found.save(tmp_path / "fit.nc")
    stored = xr.load_dataset(tmp_path / "fit.nc").attrs
    assert np.isnan([stored[name] for name in ("sigma", "alpha", "correlation_length")]).all()
    assert rt.load(tmp_path / "fit.nc").model == found.model


def test_noise_that_is_a_few_waves_gives_no_estimate_unless_the_test_is_skipped():
    y, x = np.mgrid[:256, :256] * 2 * np.pi / 256
    counted = rt.cooccurrence([np.sin(x + 1) + 0.8 * np.sin(y) + 0.2 * np.sin(x + y)])
    assert counted.sources[0].kurtosis < 2
    assert "Gaussian noise" in rt.fit(counted, **QUICK).reason
    assert "Gaussian noise" not in rt.fit(counted, detected=False, **QUICK).reason


def test_a_minimum_at_the_end_of_the_range_is_no_estimate(histogram):
    found = rt.fit(histogram, bounds={"sigma": (0.25, 1)}, sensitivity=False)
    assert (found.status, found.model.sigma) == ("minimum at the end of the range", 0.25)
    assert np.isnan(found.sigma)
    assert "end of the range 0.25 to 1" in found.summary()


def test_the_bootstrap_equals_full_refits_of_the_same_resamples():
    rng = np.random.default_rng(25)
    unlike = [rt.simulate_edges(sigma, rng=rng) for sigma in np.geomspace(0.05, 0.3, 6)]
    counted = rt.cooccurrence(unlike, radius=16)
    found = rt.fit(counted, bootstrap=20, sensitivity=False, rng=5)
    samples = found.samples.sel(parameter="sigma")
    assert samples.std() > 0.01
    draws = np.random.default_rng(5).multinomial(6, np.full(6, 1 / 6), 20)
    for sample, draw in zip(samples.values[:3], draws, strict=False):
        chosen = np.repeat(range(6), draw)
        again = replace(
            counted, observed=counted.observed[chosen], exposure=counted.exposure[chosen]
        )
        assert sample == pytest.approx(
            rt.fit(again, weights=found.weights, **QUICK).sigma, rel=0.02
        )


def test_intervals_cover_and_sets_of_one_kind_are_rarely_said_to_differ():
    rng = np.random.default_rng(26)

    def fitted(sigma):
        scenes = [rt.simulate_edges(sigma, 30, shape=(200, 200), rng=rng) for _ in range(12)]
        counted = rt.cooccurrence(scenes, radius=12)
        return rt.fit(counted, bootstrap=20, sensitivity=False, fixed={"alpha": 2})

    fits = [fitted(0.2) for _ in range(20)]
    low, high = np.transpose([found.sigma_interval for found in fits])
    assert sum((low < 0.2) & (high > 0.2)) >= 17
    assert 1.5 < np.mean(high - low) / 2 / np.std([found.sigma for found in fits], ddof=1) < 3.3
    assert np.mean([rt.compare(*two).differ for two in itertools.combinations(fits, 2)]) < 0.08
    found = rt.compare(fits[0], fitted(0.1))
    assert (
        "sigma" in found.differing and found["sigma"].interval[0] < 0.5 < found["sigma"].interval[1]
    )


def test_copies_of_the_images_do_not_narrow_the_interval(scenes):
    once, thrice = (
        rt.fit(rt.cooccurrence(scenes[:6] * copies, radius=12), bootstrap=20, sensitivity=False)
        for copies in (1, 3)
    )
    assert thrice.sigma_interval == pytest.approx(once.sigma_interval, rel=1e-3)


def test_too_few_images_give_no_interval_and_say_so(scenes):
    found = rt.fit(rt.cooccurrence(scenes[:4], radius=12), sensitivity=False)
    assert np.isfinite(found.sigma) and np.isnan(found.sigma_interval).all()
    assert "too few images" in found.summary()


def test_a_mixture_finds_both_kinds_of_contour_and_predicts_other_images():
    rng = np.random.default_rng(27)
    seen, unseen = (
        rt.cooccurrence([rt.simulate_edges(s, rng=rng) for s in [0.05, 0.4] * 40], radius=24)
        for _ in range(2)
    )
    single = rt.fit(seen, mixture=True, **QUICK)
    mixture = single.mixture
    shares = mixture.distribution
    assert float(shares.sel(sigma=slice(0.025, 0.1)).sum()) == pytest.approx(0.5, abs=0.07)
    assert float(shares.sel(sigma=slice(0.25, 0.7)).sum()) == pytest.approx(0.5, abs=0.07)
    assert mixture.error_on(unseen) < 0.7 * single.error_on(unseen)
    gain = mixture.relative_error / single.relative_error
    assert f"{gain:.2f} times that of one σ with the same background" in single.summary()

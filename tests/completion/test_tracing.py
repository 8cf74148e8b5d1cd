"""The tracer's probabilities, open curves, chance, and the field along a contour."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rototrans as rt
from rototrans.completion.stimuli import (
    clustered_dots,
    gabor_path,
    moved,
    outline_in_noise,
    shape_in_noise,
)
from rototrans.completion.turns import NODES, link_density, turn_density

ANGLES = 2 * np.pi * np.arange(NODES) / NODES


@pytest.mark.parametrize("terms", [{}, {"alpha": 1}, {"curvature": 0.5, "speed": 1.3}], ids=str)
def test_a_links_density_is_that_of_random_walks(terms):
    walk, rng, count = rt.Model(0.5, 1.5, 0.05, 0.1, **terms), np.random.default_rng(0), 20_000
    noise = rng.normal(size=(4, count))
    z, theta, dt = walk.source_width * (noise[0] + 1j * noise[1]), np.zeros(count), 0.02
    waves, total = np.zeros(3, complex), 0.0
    draw = rng.standard_cauchy if walk.alpha == 1 else lambda n: rng.normal(0, 2**0.5, n)
    for step in range(200):
        z += walk.speed * dt / 2 * np.exp(1j * theta)
        theta += (walk.diffusion * dt) ** (1 / walk.alpha) * draw(count) + walk.curvature * dt
        z += walk.speed * dt / 2 * np.exp(1j * theta)
        near = np.abs(np.abs(z) - 1) < 0.03
        blur = walk.source_angle / 2**0.5 * noise[2:, near]
        leaving, arriving = blur + np.array([0 * theta[near], theta[near]]) - np.angle(z[near])
        weight = np.exp(-walk.decay * dt * step)
        waves += weight * np.exp(3j * np.array([leaving, arriving, arriving - leaving])).sum(axis=1)
        total += weight * near.sum()
    density, (a, c) = link_density(walk) * ANGLES[1] ** 2, np.ix_(ANGLES, ANGLES)
    ours = [np.sum(density * np.exp(3j * angle)) for angle in (a, c, c - a)]
    np.testing.assert_allclose(ours, waves / total, atol=0.015)


def test_successive_turns_of_a_brownian_walk_have_the_correlation_of_its_chords():
    """The chords' turns have the variance 2σ²/3 and the covariance σ²/6, before any blur."""
    density = turn_density(link_density(rt.Model(0.4, 1.5, 0.05, 0.1))) * ANGLES[1]
    turns = np.angle(np.exp(1j * ANGLES))
    np.testing.assert_allclose(density.sum(axis=1), 1)
    assert density[6] @ turns / turns[6] == pytest.approx(0.22, abs=0.04)
    assert density[0] @ turns**2 == pytest.approx(0.115, abs=0.015)


def test_the_model_decides_which_contour_is_found(circle):
    """A wide ring of 40 spots and a tight one of 7, both 10 px apart."""
    spots = np.vstack([circle(40, 63.7), circle(7, 11.5, (150, 0))])
    stiff, supple, lost = (
        rt.closed_contours(spots, rt.Model(s, 0, 0.5, 0.1)) for s in (0.04, 0.25, 3)
    )
    assert [len(contour) for contour in stiff.contours] == [40]
    assert sorted(len(contour) for contour in supple.contours) == [7, 40]
    assert stiff.evidence[0] > supple.evidence.max() + 30 > lost.evidence.max() + 100


def test_corners_cost_less_under_a_low_alpha():
    side = np.column_stack([np.arange(5, 80, 10) - 40, np.full(8, -40), np.zeros(8)])
    square = np.vstack([moved(side, (0, 0, turn * np.pi / 2)) for turn in range(4)])
    smooth, cornered = (rt.closed_contours(square, rt.Model(0.07, alpha=a)) for a in (2, 0.7))
    assert cornered.contours == [list(range(32))]
    assert cornered.evidence[0] > smooth.evidence[0] + 20


def test_a_models_curvature_is_honoured_in_either_direction(circle):
    ring = circle(12, 20)
    flat, left, right = (
        rt.closed_contours(ring, rt.Model(0.03, curvature=k)).evidence[0] for k in (0, 0.05, -0.05)
    )
    assert left == pytest.approx(right, abs=1e-3)
    assert left > flat + 20


def test_a_star_of_oriented_elements_is_traced_through_its_corners():
    star = np.tile([1, 0.5], 5) * np.exp(2j * np.pi * np.arange(10) / 10)
    for seed in range(3):
        found = rt.closed_contours(outline_in_noise(np.c_[star.real, star.imag], rng=seed))
        members = np.array(found.contours[0])
        assert 2 * np.sum(members < 50) / (50 + len(members)) > 0.95


def test_a_gabor_path_is_found_in_order_and_only_if_it_is_aligned():
    for seed in range(4):
        found = rt.open_contours(gabor_path(total=200, rng=seed))
        assert found.count == 1
        on_path = [spot for spot in found.contours[0] if spot < 12]
        assert (np.abs(np.diff(on_path)) == 1).all()
        assert 2 * len(on_path) / (12 + len(found.contours[0])) > 0.85
        assert rt.open_contours(gabor_path(total=200, aligned=False, rng=seed)).count == 0


@settings(max_examples=5)
@given(st.integers(0, 2**32), st.floats(-6, 6))
def test_open_curves_ignore_a_motion_and_a_change_of_unit(seed, power):
    elements = gabor_path(total=100, rng=seed)
    other = moved(elements, (3, -40, seed)) * (10**power, 10**power, 1)
    before, after = rt.open_contours(elements), rt.open_contours(other)
    assert after.contours == before.contours
    np.testing.assert_allclose(after.evidence, before.evidence, atol=1e-4)


def test_open_curves_are_ranked_and_pass_through_each_other():
    long, short = (np.c_[np.arange(n) - n / 2 + 0.5, np.zeros((n, 2))] for n in (16, 10))
    found = rt.open_contours(np.vstack([moved(short, (0, 0, 1.2)), long]))
    assert found.contours == [list(range(10, 26)), list(range(10))]
    np.testing.assert_allclose(found.curves[0][[0, -1]], [(-7.5, 0), (7.5, 0)], atol=1e-9)


@pytest.mark.parametrize("columns", [2, 3])
@pytest.mark.parametrize("bend", [1e-6, 2])
def test_an_open_curve_is_not_closed_through_noise(columns, bend):
    theta = np.linspace(-0.5, 0.5, 12) * bend
    curve = np.c_[0.5 + 0.6 * np.sin(theta) / bend, 0.4 + 0.6 * (1 - np.cos(theta)) / bend, theta]
    for seed in range(3):
        noise = np.random.default_rng(seed).random((60, 3)) * (1, 1, np.pi)
        spots = np.vstack([curve, noise])[:, :columns]
        assert rt.closed_contours(spots).count == 0
        assert set(rt.open_contours(spots).contours[0]) >= set(range(12))


@pytest.mark.parametrize("find", ["closed_contours", "open_contours"])
@pytest.mark.parametrize("clusters", [(10, 10, 0.04), (5, 25, 0.05), (30, 4, 0.02)])
def test_clusters_are_not_contours(find, clusters):
    counts = [getattr(rt, find)(clustered_dots(*clusters, rng=seed)).count for seed in range(3)]
    assert counts == [0, 0, 0]


def test_a_tiny_cutoff_changes_nothing_and_a_large_one_skips_spots():
    spots = shape_in_noise(40, 0, rng=0)
    assert rt.closed_contours(spots, cutoff=1e-4).contours == [list(range(40))]
    assert rt.closed_contours(spots, cutoff=1.5).contours[0] in (
        list(range(0, 40, 2)),
        list(range(1, 40, 2)),
    )


def test_the_field_of_a_link_is_its_completion_field():
    model, grid = rt.Model(0.1, 0.06, 3.84, 0.25), rt.Grid((-40, 72), (-30, 30), 1, 48)
    chain = np.array([(-32, 0, 0.3), (0, 0, -0.3), (32, 0, 0.3), (64, 0, -0.3)])
    found = rt.open_contours(chain, model, grid=grid)
    assert found.contours == [[0, 1, 2, 3]]
    exact = rt.completion_field(chain[1], chain[2], model, grid=grid).marginal.sel(x=16)
    ours = found.marginal.sel(x=16)
    np.testing.assert_allclose(ours / ours.sum(), exact / exact.sum(), atol=0.004)
    assert ours.sum() == pytest.approx(1 / 4, rel=0.1)  # the flow is a spot's saliency


def test_the_field_follows_a_rotation():
    spots, grid = shape_in_noise(20, 10, rng=1), rt.Grid.centred(5, 48, 0.25)
    before, after = (
        rt.closed_contours(moved(spots, (0, 0, turn)), grid=grid).field.values
        for turn in (0, np.pi / 2)
    )
    np.testing.assert_allclose(np.roll(np.rot90(before), 12, 2), after, atol=1e-5 * after.max())

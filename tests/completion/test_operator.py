"""Q and its leading mode, against computations that share no step with them."""

from dataclasses import replace

import numpy as np
import pytest
from upwind import power_method

import rototrans as rt
from rototrans.completion.lattice import blurred_nodes, lattice_propagator
from rototrans.completion.links import angular_blur
from rototrans.completion.modes import spot_propagator
from rototrans.completion.prior import Prior
from rototrans.completion.spots import Spots
from rototrans.completion.stimuli import gabor_path, moved, shape_in_noise, spot_image


def test_the_eigenvalue_of_a_ring_of_edges_is_that_of_random_walks(circle):
    """By symmetry it is the density that one edge sends to all the others, past the cut-off."""
    model, cutoff, edges = rt.Model(0.2, 0.3, 1.5, 0.4), 6, circle(10, 12)
    rng, count = np.random.default_rng(0), 300_000
    # Both ends are blurred by the source: here at the start, and below at the finish.
    widths = np.array([model.source_width, model.source_width, model.source_angle])
    x, y, theta = rng.normal(edges[0], widths / 2**0.5, (count, 3)).T
    z, dt = x + 1j * y, (cutoff + rng.exponential(1 / model.decay, count)) / 25
    for _ in range(25):
        z += dt / 2 * np.exp(1j * theta)
        theta = theta + model.sigma * np.sqrt(dt) * rng.standard_normal(count)
        z += dt / 2 * np.exp(1j * theta)
    density = 0
    for x, y, tangent in edges[1:]:
        slant = np.angle(np.exp(2j * (theta - tangent))) / 2
        density += np.exp(-((abs(z - x - 1j * y) / widths[0]) ** 2) - (slant / widths[2]) ** 2)
    expected = density.mean() / (np.pi**1.5 * widths.prod())
    expected *= np.exp(-model.decay * cutoff) / model.decay
    found = rt.saliency(edges, model, cutoff=cutoff)
    assert found.eigenvalue == pytest.approx(expected, rel=0.02)


def test_links_between_spots_agree_with_the_fft_on_a_lattice():
    prior, rng = Prior(rt.Model(0.2, 0.3, 1.5, 0.4), 9), np.random.default_rng(0)
    nodes = blurred_nodes(np.ones((20, 20)), prior)
    nodes = nodes[rng.choice(len(nodes.xy), 40, replace=False)]
    emitted = rng.normal(size=(40, len(angular_blur(prior.model)), 2)) @ [1, 1j]
    emitted[:, 0] = emitted[:, 0].real
    by_links = spot_propagator(nodes, prior)(emitted)
    by_fft = lattice_propagator(nodes.xy, prior)(emitted)
    assert np.linalg.norm(by_links - by_fft) < 3e-3 * np.linalg.norm(by_fft)


def test_the_power_method_circles_round_the_same_mode():
    """n evenly spaced spots give eigenvalues near λ exp(2πi j/n), so only a whole lap settles."""
    xy = shape_in_noise(20, 0, rng=4)
    found = rt.saliency(xy)
    prior = Prior(found.model, found.cutoff)
    propagator = spot_propagator(Spots(xy, np.ones(20)), prior)
    m = np.arange(len(angular_blur(prior.model)))
    s, growth, lap = np.ones((20, 1), complex) * (m == 0), [], []
    for _ in range(400):
        s = propagator(s)
        growth.append(np.linalg.norm(s))
        s /= growth[-1]
        lap.append(s)
    assert np.ptp(growth[-20:]) > 0.01 * found.eigenvalue
    assert np.exp(np.log(growth[-20:]).mean()) == pytest.approx(found.eigenvalue, rel=1e-4)
    s = np.tensordot(np.cumprod(np.divide(growth[-20:], found.eigenvalue)), lap[-20:], 1)
    share = np.abs(s) ** 2 @ (np.where(m, 2, 1) * (-1.0) ** m)
    np.testing.assert_allclose(found.saliency, share / share.sum(), rtol=1e-3)


def test_the_power_method_with_time_stepping_agrees(circle):
    spots = np.vstack([circle(10, 20, (32, 32))[:, :2], [(30, 34), (6, 8), (58, 55)]])
    image, model = spot_image(spots, (64, 64), 1.5), rt.Model(0.18, 0.2, 2.1, 0.2)
    # The stepped field lacks short × short, which is part of a link unless links pass two cut-offs.
    found = rt.saliency(image, model, cutoff=6.5, grid=rt.Grid((0, 63), (0, 63), 1, 36))
    eigenvalue, field, _ = power_method(image[::-1].T, model, 6.5, 36, tol=1e-3, most=40)
    # Upwind differences blur by about as much as a spot is wide, so the match is rough.
    assert eigenvalue == pytest.approx(found.eigenvalue, rel=0.25)
    assert np.corrcoef(field.ravel(), found.field.values.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("columns", [2, 3])
def test_the_field_holds_the_mean_time_of_a_link(circle, columns):
    """That time is -∂ log λ / ∂ decay, which takes nothing from the code for the field."""
    spots, model = circle(12, 10)[:, :columns], rt.Model(0.25, 1, 0.8)
    found = rt.saliency(spots, model, cutoff=4, grid=rt.Grid.centred(16, 48, 0.4))
    other = rt.saliency(spots, replace(model, decay=1.001), cutoff=4)
    mass = float(found.field.sum()) * rt.Grid.of(found.field).cell_volume
    assert mass == pytest.approx(np.log(found.eigenvalue / other.eigenvalue) / 0.001, rel=0.01)


def test_between_two_spots_every_cut_meets_the_same_flow(circle):
    """One contour in n is on a given link, and none is made or lost on the way."""
    found = rt.saliency(circle(12, 10)[:, :2], grid=rt.Grid.centred(14, 48, 0.25))
    radii = np.arange(6, 14, 0.1)
    for phi in np.linspace(0.2, 0.8, 7) * 2 * np.pi / 12:
        cut = found.field.interp(x=("r", radii * np.cos(phi)), y=("r", radii * np.sin(phi)))
        flow = float((cut * abs(np.sin(cut.theta - phi))).sum()) * 0.1 * 2 * np.pi / 48
        assert flow == pytest.approx(1 / 12, rel=0.05)


@pytest.mark.parametrize(
    "terms",
    [{"alpha": 1.2}, {"speed": 1.5}, {"tangent_diffusion": 0.3, "normal_diffusion": 0.1}],
    ids=str,
)
def test_links_and_the_lattice_agree_on_every_term(terms):
    plain, rng = Prior(rt.Model(0.25, 0.3, 1.5, 0.5), 6), np.random.default_rng(0)
    prior = Prior(replace(plain.model, **terms), 6)
    xy = blurred_nodes(np.ones((16, 16)), prior).xy[::17]
    emitted = rng.normal(size=(len(xy), len(angular_blur(prior.model)))) + 0j
    emitted[::2] = 0  # on the lattice, what a node emits can come back to it
    by_links = spot_propagator(Spots(xy, np.ones(len(xy))), prior)(emitted)[::2]
    by_fft, without = (lattice_propagator(xy, one)(emitted)[::2] for one in (prior, plain))
    assert np.linalg.norm(by_links - by_fft) < 0.01 * np.linalg.norm(by_fft)
    assert np.linalg.norm(without - by_fft) > 0.1 * np.linalg.norm(by_fft)


def test_saliency_finds_the_shape_with_no_model_and_no_tracing():
    for seed in range(3):
        found = rt.saliency(7 * shape_in_noise(20, 80, rng=seed))
        assert np.argsort(-found.saliency)[:20].max() == 19
        assert found.cutoff == pytest.approx(0.88 * 7, rel=0.08)


def test_saliency_ignores_a_motion_and_a_change_of_unit():
    spots = shape_in_noise(20, 40, unevenness=0.2, rng=0)
    before, after = rt.saliency(spots), rt.saliency(1e-5 * moved(spots, (30, -7, 1.1)))
    assert np.abs(after.saliency - before.saliency).max() < 1e-6 * before.saliency.max()
    visits = (before.eigensource * before.eigensink).mean("theta") * 2 * np.pi
    np.testing.assert_allclose(visits, before.saliency, atol=1e-4)


def test_nothing_is_dimmed_so_the_heavier_of_two_rings_takes_all(circle):
    spots = np.vstack([circle(14, 4), circle(14, 4, (20, 0))])[:, :2]
    found = rt.saliency(spots, weights=[1] * 14 + [1.2] * 14)
    assert found.saliency[14:].sum() > 0.999


@pytest.mark.parametrize("unit", [1, 100])
def test_a_given_model_is_used_whatever_its_source(unit):
    model = rt.Model(0.147 / unit**0.5, 0.3 / unit)
    found = rt.saliency(4 * unit * shape_in_noise(20, 20, rng=2), model)
    assert (found.model.sigma, found.model.decay) == (model.sigma, model.decay)
    assert found.model.source_width == max(1, found.cutoff / 15)
    assert np.argsort(-found.saliency)[:20].max() == 19


def test_a_given_cutoff_gets_a_model_that_still_joins_the_spots():
    found = rt.saliency(shape_in_noise(20, 0, rng=2), cutoff=0.4)
    assert 0.95 < found.cutoff + 1 / found.model.decay < 1.1


CLUMP = np.vstack([np.random.default_rng(0).normal(0, 0.01, (5000, 2)), shape_in_noise(rng=0)])


@pytest.mark.parametrize(
    ("spots", "options", "message"),
    [
        (CLUMP, {"model": rt.Model(0.4, 5), "cutoff": 0.8}, "spots crowd within one link"),
        (CLUMP[-60:], {"cutoff": 1e-4}, "a cutoff of 0.0001 is too short"),
        (CLUMP[-60:], {"model": rt.Model(0.1)}, "decay is 0"),
        (CLUMP[-60:], {"model": rt.Model(0.4, 5, curvature=1)}, "cannot take curvature"),
    ],
)
def test_what_the_eigenproblem_cannot_take_is_named(spots, options, message):
    with pytest.raises(rt.InputError, match=message):
        rt.saliency(spots, **options)


def test_the_default_model_settles_on_oriented_spots_with_no_loop():
    for seed in range(4):
        assert rt.saliency(gabor_path(total=200, rng=seed)).saliency[:12].sum() > 0.5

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
from rototrans.completion.stimuli import shape_in_noise, spot_image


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
    found = rt.closed_contours(edges, model, cutoff=cutoff)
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
    found = rt.closed_contours(xy)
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
    found = rt.closed_contours(image, model, cutoff=6.5, grid=rt.Grid((0, 63), (0, 63), 1, 36))
    eigenvalue, field, _ = power_method(image[::-1].T, model, 6.5, 36, tol=1e-3, most=40)
    # Upwind differences blur by about as much as a spot is wide, so the match is rough.
    assert eigenvalue == pytest.approx(found.eigenvalue, rel=0.25)
    assert np.corrcoef(field.ravel(), found.field.values.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("columns", [2, 3])
def test_the_field_holds_the_mean_time_of_a_link(circle, columns):
    """That time is -∂ log λ / ∂ decay, which takes nothing from the code for the field."""
    spots, model = circle(12, 10)[:, :columns], rt.Model(0.25, 1, 0.8)
    found = rt.closed_contours(spots, model, cutoff=4, grid=rt.Grid.centred(16, 48, 0.4))
    other = rt.closed_contours(spots, replace(model, decay=1.001), cutoff=4)
    mass = float(found.field.sum()) * rt.Grid.of(found.field).cell_volume
    assert mass == pytest.approx(np.log(found.eigenvalue / other.eigenvalue) / 0.001, rel=0.01)


def test_between_two_spots_every_cut_meets_the_same_flow(circle):
    """One contour in n is on a given link, and none is made or lost on the way."""
    found = rt.closed_contours(circle(12, 10)[:, :2], grid=rt.Grid.centred(14, 48, 0.25))
    radii = np.arange(6, 14, 0.1)
    for phi in np.linspace(0.2, 0.8, 7) * 2 * np.pi / 12:
        cut = found.field.interp(x=("r", radii * np.cos(phi)), y=("r", radii * np.sin(phi)))
        flow = float((cut * abs(np.sin(cut.theta - phi))).sum()) * 0.1 * 2 * np.pi / 48
        assert flow == pytest.approx(1 / 12, rel=0.05)

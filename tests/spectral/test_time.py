"""The time-dependent equation."""

import numpy as np
import pytest
from scipy.linalg import expm
from upwind import sampled_source

import rototrans as rt
from rototrans.spectral.evolution import Evolution

MODEL = rt.Model(0.3, 0.05, 2, 0.4)


def test_it_starts_as_the_source():
    grid, points = rt.Grid.centred(10, 16), np.array([[0.4, -1.2, 2.9, 3]])
    start = rt.travel_density(points, MODEL, 0, tol=1e-9, grid=grid)
    np.testing.assert_allclose(start, 2 * sampled_source(MODEL, grid, points), atol=1e-9)


@pytest.mark.parametrize("time", [3, 40, 300])
def test_mass_and_mean_follow_their_formulas(time):
    density = rt.travel_density((0, 0, 0), MODEL, time, tol=1e-6)
    mass = float(density.sum()) * rt.Grid.of(density).cell_volume
    assert mass == pytest.approx(np.exp(-MODEL.decay * time), rel=1e-4)
    # E cos θ starts at exp(-a²/4), and falls at the rate D.
    mean = np.exp(-(MODEL.source_angle**2) / 4) * -np.expm1(-MODEL.diffusion * time)
    found = float((density * density.x).sum() / density.sum())
    assert found == pytest.approx(mean / MODEL.diffusion, rel=1e-3)


def test_its_integral_over_time_is_twice_the_stationary_field():
    model, grid = rt.Model(0.4, 0.5, 2, 0.5), rt.Grid.centred(8, 8, 2)
    nodes, weights = np.polynomial.legendre.leggauss(24)
    total = sum(
        10 * weight * rt.travel_density((0, 0, 0), model, 10 * (node + 1), tol=1e-5, grid=grid)
        for node, weight in zip(nodes, weights, strict=True)
    )
    forward = rt.solve(model, method="spectral", tol=1e-6, grid=grid).forward
    assert np.linalg.norm(total - 2 * forward) < 1e-4 * np.linalg.norm(total)


def test_the_interpolated_propagator_is_the_matrix_exponential():
    rng, m = np.random.default_rng(0), np.arange(-9, 10)
    k = rng.uniform(0, 2, 20) * np.exp(2j * np.pi * rng.random(20))
    values = rng.normal(size=(19, 20)) + 1j * rng.normal(size=(19, 20))
    evolved = Evolution(MODEL.operator, 7, 2, 9, depth=20)(k, values, legs=(1, 3))[1]
    for one, before, after in zip(k, values.T, evolved.T, strict=True):
        coupling = 0.5j * (one.conjugate() * np.eye(19, k=-1) + one * np.eye(19, k=1))
        operator = np.diag(MODEL.decay + MODEL.diffusion * m**2) + coupling
        np.testing.assert_allclose(after, expm(-14 * operator) @ before, atol=1e-8)


@pytest.mark.parametrize("time", [-1, np.nan, "soon"])
def test_a_bad_time_is_refused(time):
    with pytest.raises(rt.InputError, match="time must be"):
        rt.travel_density((0, 0, 0), MODEL, time)


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_the_error_is_below_tol(tol):
    model, grid = rt.Model(0.1, 0, 2, 0.3), rt.Grid((-5, 40), (-15, 25), 1.5, 12)
    density, exact = (
        rt.travel_density((0.3, 0.1, 0.2), model, 30, tol=one, grid=grid)
        for one in (tol, tol / 300)
    )
    assert np.linalg.norm(density - exact) < tol * np.linalg.norm(exact)

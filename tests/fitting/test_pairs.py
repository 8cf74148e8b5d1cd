"""The fit's own sum of the pair density, against the spectral solver."""

from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rototrans as rt
from rototrans.fitting.bins import orbits
from rototrans.fitting.measurement import Measured, as_measured
from rototrans.fitting.pair_field import PairField

GRID = rt.Grid.centred(16)
BINS = np.arange(np.prod(GRID.shape))
FIELD = PairField(GRID, BINS, boxes=False)


@pytest.mark.parametrize(
    "values",
    [
        (0.05, 0.01, 0.8, 0.12, True),
        (0.2, 0.001, 1, 0.2, True),
        (0.1, 0.05, 1, 0.2, True),
        (0.4, 0.02, 1.5, 0.1, False),
        (3, 0.01, 1, 0.2, False),
        (0.3, 0.02, 1, 0.15, True, 0.3),
        (0.15, 0.005, 1, 0.2, False, 1.2),
    ],
)
def test_it_is_the_spectral_solution_blurred_once_more_in_theta(values):
    model = rt.Model(*values[:4], *values[5:])
    fine = rt.Grid.centred(16, angles=128)
    total = rt.solve(model, method="spectral", grid=fine, tol=1e-4).total.values
    blur = np.exp(-((np.arange(65) * model.source_angle) ** 2) / 4)
    exact = np.fft.irfft(np.fft.rfft(total) * blur)[..., 3::4]
    exact += (not values[4]) * np.roll(exact, 16, axis=-1)
    found = PairField(GRID, BINS, boxes=False, polarity=values[4])(Measured(**asdict(model)))
    assert np.linalg.norm(found - exact.ravel()) < 3e-3 * np.linalg.norm(exact)


def test_decay_0_is_the_limit_of_small_decay_but_for_a_constant():
    none, little = FIELD(Measured(0.3, 0)), FIELD(Measured(0.3, 1e-5))
    assert np.std(none - little) < 1e-3 * np.std(none)


def test_strays_and_twins_equal_turning_the_solvers_field(distance):
    measured = Measured(0.2, 0.03, 2, 0.25, 0.8, stray_share=0.4, twin_share=0.6)
    fine = rt.solve(measured.model, method="spectral", grid=rt.Grid.centred(16, 64), tol=1e-4)
    turned = as_measured(fine.total.values, GRID, measured, boxes=False, polarity=True)
    disc = np.hypot(*GRID.points.T[:2]) < 15
    assert distance(FIELD(measured)[disc], turned.ravel()[disc]) < 0.02
    assert distance(FIELD(Measured(**asdict(measured.model)))[disc], turned.ravel()[disc]) > 0.3


@given(
    st.floats(0.01, 10),
    st.floats(1e-9, 0.5),
    st.floats(0.5, 6),
    st.floats(0.06, 1),
    st.floats(0.1, 2),
)
def test_it_is_finite_and_has_the_symmetries_by_which_bins_are_folded(sigma, decay, w, a, alpha):
    field = FIELD(Measured(sigma, decay, w, a, alpha))
    assert np.isfinite(field).all()
    np.testing.assert_allclose(field, field[orbits(GRID).ravel()], atol=1e-9 * field.max())

"""The oriented filters, against direct correlation and drawn lines."""

import numpy as np
import pytest
from scipy import ndimage

from rototrans.model.ridge_filters import FilterBank, filled, strongest_lines


def left_of(theta, size=81):
    y, x = np.mgrid[:size, :size] - size // 2
    return y * np.cos(theta) - x * np.sin(theta)


@pytest.mark.parametrize("edges", [False, True])
def test_responses_are_correlations_with_mirrored_borders(edges):
    image = np.random.default_rng(0).random((37, 50))
    bank = FilterBank((1, 3), angles=5, edges=edges)
    for theta, planes in zip(bank.thetas, bank.responses(image), strict=True):
        for width, plane in zip(bank.widths, planes, strict=True):
            direct = ndimage.correlate(image, bank.taps(width, theta))
            np.testing.assert_allclose(plane, direct, atol=2e-6)


@pytest.mark.parametrize("theta", [0.05, 0.5, 1.3, 2.0, 3.1])
def test_a_bar_gives_its_contrast_and_orientation(theta):
    bar = 0.3 * np.clip(3.5 - abs(left_of(theta)), 0, 1)
    strength, found = strongest_lines(bar, FilterBank((3, 6, 12)))
    assert strength[40, 40] == pytest.approx(0.3, rel=0.05)
    assert found[40, 40] == pytest.approx(theta, abs=0.01)


def test_a_step_that_is_brighter_on_the_right_gives_its_height():
    bank = FilterBank((6,), angles=4, edges=True)
    step = 0.4 * np.clip(0.5 - left_of(np.pi / 4), 0, 1)
    assert list(bank.responses(step))[1][0, 40, 40] == pytest.approx(0.4, rel=0.03)


def test_filling_keeps_what_is_seen_and_adds_no_line():
    ramp = np.tile(np.linspace(1, 2, 101), (90, 1))
    hidden = np.hypot(*(np.mgrid[:90, :101] - 45)) < 20
    whole = filled(np.where(hidden, np.nan, ramp), hidden)
    np.testing.assert_allclose(whole[~hidden], ramp[~hidden], rtol=1e-6)
    assert strongest_lines(whole, FilterBank((2, 4)))[0][:, 15:-15].max() < 0.02

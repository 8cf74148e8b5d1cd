"""The displays hold what was asked for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import rototrans as rt
from rototrans.completion.stimuli import shape_in_noise


@given(noise=st.integers(0, 150), seed=st.integers(0, 99))
def test_all_the_noise_is_there_and_keeps_its_distance(noise, seed):
    spots = shape_in_noise(20, noise, rng=seed)
    assert spots.shape == (20 + noise, 2)
    assert (cdist(spots[20:], spots) < 0.5).sum() == noise  # each from itself alone
    assert (abs(spots[20:]) <= 5).all()


@pytest.mark.parametrize("noise", [295, 580])
def test_noise_that_does_not_fit_is_refused(noise):
    with pytest.raises(rt.InputError, match="spots of noise"):
        shape_in_noise(20, noise, rng=0)

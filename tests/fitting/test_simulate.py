"""The simulator, against the laws that its walks must follow."""

import numpy as np
import pytest

import rototrans as rt
from rototrans.fitting.simulate import simulate_walks

LARGE = {"shape": (3000, 3000), "rng": 3}


def changes(walks, lag):
    """Rows (along, across, turn) over `lag` px, in the frame of the first point."""
    start, end = (np.vstack([w[part] for w in walks]) for part in (slice(-lag), slice(lag, None)))
    move = ((end - start)[:, :2] @ [1, 1j]) * np.exp(-1j * start[:, 2])
    return move.real, move.imag, (end - start)[:, 2]


@pytest.mark.parametrize(
    ("alpha", "expected"), [(0.05, 0.8445), (0.5, 0.7580), (1, 0.6188), (2, 0.2369)]
)
def test_turns_follow_the_stable_law(alpha, expected):
    _, _, turn = changes(simulate_walks(rt.Model(0.2, 0.01, alpha=alpha), **LARGE), 8)
    assert np.cos(turn).mean() == pytest.approx(0.8521, abs=0.008)
    assert np.cos(3 * turn).mean() == pytest.approx(expected, abs=0.012)


def test_curvature_speed_and_both_diffusions_are_drawn():
    _, across, turn = changes(simulate_walks(rt.Model(1e-4, curvature=0.05), **LARGE), 10)
    assert (turn.mean(), across.mean()) == pytest.approx((0.5, 2.448), rel=0.01)
    model = rt.Model(1e-4, speed=0.5, tangent_diffusion=0.2, normal_diffusion=0.05)
    along, across, _ = changes(simulate_walks(model, **LARGE), 10)
    assert (along.mean(), along.var(), across.var()) == pytest.approx((5, 4, 1), rel=0.04)


def test_blur_gives_each_edge_the_sources_errors():
    model = rt.Model(0.1, 0.02, source_width=2, source_angle=0.3)
    exact, blurred = (rt.simulate_edges(model, blur=blur, rng=1) for blur in (False, True))
    assert np.median(np.abs(blurred.x - exact.x)) == pytest.approx(0.674, rel=0.05)
    assert np.sin(blurred.theta - exact.theta).std() == pytest.approx(0.208, rel=0.05)


def test_clusters_crowd_edges_whatever_their_angle():
    for clusters, expected in ((0, 1), (20, 4.9)):
        edges = rt.simulate_edges(0.1, 1, shape=(1500, 1500), clutter=1, clusters=clusters, rng=2)
        near = rt.cooccurrence([edges], radius=8).correlation.sel(x=0, y=[-6, 6])
        assert float(near.mean()) == pytest.approx(expected, rel=0.15)


def test_a_decay_and_a_mean_length_are_not_both_taken():
    with pytest.raises(rt.InputError, match="one of the two"):
        rt.simulate_edges(rt.Model(decay=0.1), 30)

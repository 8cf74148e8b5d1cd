"""Closed contours among points and edges."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rototrans as rt
from rototrans.completion.stimuli import moved, shape_in_noise

SEEDS = st.integers(0, 2**32)


def on_curve(found):
    return np.mean(np.argsort(-found.saliency)[:20] < 20)


@pytest.mark.parametrize(("noise", "share"), [(40, 0.98), (80, 0.95)])
def test_the_most_salient_spots_are_on_the_curve(noise, share):
    rng, scores = np.random.default_rng(noise), []
    for _ in range(8):
        order = rng.permutation(20 + noise)
        spots = shape_in_noise(20, noise, rng=rng)[order] * 10 ** rng.uniform(-4, 4)
        scores.append(np.mean(order[np.argsort(-rt.closed_contours(spots).saliency)[:20]] < 20))
    assert np.mean(scores) >= share


def test_unevenly_spaced_spots_are_found_too():
    displays = (shape_in_noise(20, 40, unevenness=0.25, rng=seed) for seed in range(8))
    assert np.mean([on_curve(rt.closed_contours(spots)) for spots in displays]) >= 0.95


@pytest.mark.parametrize("seed", [8, 32, 45])
def test_a_faint_loop_does_not_swallow_the_noise_round_it(seed):
    found = rt.closed_contours(shape_in_noise(20, 80, unevenness=0.2, rng=seed))
    assert found.contours == [list(range(20))]


@settings(max_examples=12)
@given(SEEDS, st.sampled_from(["shape", "noise", "edges", "dense"]), st.floats(-9, 9))
def test_nothing_changes_under_a_motion_and_a_change_of_unit(seed, kind, power):
    rng = np.random.default_rng(seed)
    spots = {
        "shape": lambda: shape_in_noise(20, 40, unevenness=0.2, rng=rng),
        "noise": lambda: rng.uniform(0, 9, (60, 2)),
        "edges": lambda: rng.uniform(0, 9, (60, 3)),
        "dense": lambda: shape_in_noise(170, 20, rng=rng),
    }[kind]()
    motion = rng.uniform(-50, 50, 3)
    other = moved(spots, motion)
    other[:, :2] *= 10**power
    before, after = rt.closed_contours(spots), rt.closed_contours(other)
    assert after.contours == before.contours
    assert np.abs(after.saliency - before.saliency).max() < 1e-6 * before.saliency.max()
    lag = (after.orientation - before.orientation - motion[2])[before.contours[0]]
    assert np.abs(np.sin(lag)).max() < 1e-6


def test_the_result_describes_a_circle(circle):
    ring = circle(16, 5, (2, -1))
    found = rt.closed_contours(np.vstack([ring[:, :2], (2, -1)]))
    assert found.contours == [list(range(16))]
    assert found.significant.all()
    np.testing.assert_allclose(found.saliency, [1 / 16] * 16 + [0], atol=1e-6)
    assert np.abs(np.sin(found.orientation[:16] - ring[:, 2])).max() < 1e-6
    (curve,) = found.curves
    np.testing.assert_allclose(np.hypot(*(curve - (2, -1)).T), 5, rtol=1e-3)
    np.testing.assert_allclose(curve[0], curve[-1])
    visits = (found.eigensource * found.eigensink).mean("theta") * 2 * np.pi
    np.testing.assert_allclose(visits, found.saliency, atol=1e-5)
    assert found.field.min() >= 0


def test_orientations_choose_between_readings(circle):
    """Two equal rings; the edges of the second point at its centre."""
    edges = np.vstack([circle(14, 4), circle(14, 4, (12, 0)) + np.array([0, 0, np.pi / 2])])
    found = rt.closed_contours(edges)
    assert found.contours[0] == list(range(14))
    assert found.saliency[:14].min() > 2 * found.saliency[14:].max()


def test_shapes_come_one_after_another_most_salient_first(circle):
    rng = np.random.default_rng(0)
    rings = [circle(30, 3, (2, 9)), circle(24, 4), circle(14, 2, (9, 1))]
    spots = np.vstack([ring[:, :2] for ring in rings] + [rng.uniform(-5, 12, (50, 2))])
    found = rt.closed_contours(spots)
    assert sorted(found.contours) == [list(range(*ends)) for ends in ((30,), (30, 54), (54, 68))]
    means = [found.saliency[contour].mean() for contour in found.contours]
    assert means == sorted(means, reverse=True)
    assert found.saliency[:68].sum() > 0.9
    assert all(
        found.marginal.interp(x=x, y=y) > 0.2 * found.marginal.max() for x, y in spots[:68:9]
    )
    assert rt.closed_contours(spots, max_contours=2).contours == found.contours[:2]


@pytest.mark.parametrize("other", [(16, 2), (24, 4, (4.3, 0.2))], ids=["nested", "crossing"])
def test_neighbouring_shapes_stay_apart(circle, other):
    spots = np.vstack([circle(24, 4), circle(*other)])[:, :2]
    contours = sorted(rt.closed_contours(spots).contours)
    assert contours == [list(range(24)), list(range(24, len(spots)))]


def test_noise_alone_is_not_significant():
    for seed in range(5):
        found = rt.closed_contours(np.random.default_rng(seed).random((60, 2)))
        assert found.significant.tolist() == [False]


@pytest.mark.parametrize("jitter", [0, 1e-9, 1e-3, 0.02])
def test_a_heap_of_duplicates_does_not_take_over(jitter):
    spots, rng = shape_in_noise(20, 30, rng=1), np.random.default_rng(0)
    heap = spots[[35] * 30 + [40, 41, 42]] + rng.normal(0, jitter, (33, 2))
    found = rt.closed_contours(np.vstack([spots, heap]))
    assert found.contours == [list(range(20))]
    assert on_curve(found) == 1


def test_duplicates_share_a_saliency_and_weight_0_removes_a_spot():
    spots = shape_in_noise(20, 20, rng=2)
    plain = rt.closed_contours(spots[:-1])
    twice = rt.closed_contours(np.vstack([spots, spots]), weights=np.arange(80) % 40 < 39)
    np.testing.assert_allclose(twice.saliency, np.tile([*plain.saliency, 0], 2), atol=1e-9)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=12))
def test_a_few_points_give_a_result_or_a_reason(points):
    if np.linalg.matrix_rank(np.subtract(points, points[0])) < 2:
        with pytest.raises(rt.InputError, match=r"at least 3 distinct spots|along a line"):
            rt.closed_contours(points)
    else:
        found = rt.closed_contours(points)
        assert found.saliency.min() >= 0
        assert len(set(found.contours[0])) == len(found.contours[0]) >= 3


TRIANGLE = [(0, 0), (1, 0), (0, 1)]


@pytest.mark.parametrize(
    ("spots", "options", "message"),
    [
        ([], {}, "at least 3 distinct spots; got 0"),
        ([(0, 0), (1, 1), (0, 0)], {}, "at least 3 distinct spots; got 2"),
        ([*TRIANGLE, (np.inf, 0)], {}, "row 3 holds a value that is not finite"),
        ("spots.csv", {}, "spots.csv: cannot read it"),
        ([["a", "b"]], {}, "spots must be rows"),
        (np.ones((2, 30)), {}, "transpose it"),
        (np.zeros((100_001, 2)), {}, "over the limit of 100,000"),
        (TRIANGLE, {"weights": [1, 1]}, "one for each spot"),
        (TRIANGLE, {"weights": [1, 1, -1]}, "0 or more"),
        (TRIANGLE, {"model": rt.Model(speed=0)}, "speed = 0"),
        (TRIANGLE, {"model": 0.1}, "model must be an rt.Model"),
        (TRIANGLE, {"cutoff": 0}, "cutoff must be"),
        (TRIANGLE, {"cutoff": 2}, "past the cutoff of 2"),
        (TRIANGLE, {"lattice": True}, "applies to a spot image"),
        (TRIANGLE, {"grid": rt.Grid(angles=7)}, "even number of angles"),
    ],
)
def test_bad_input_is_named(spots, options, message):
    with pytest.raises(rt.InputError, match=message):
        rt.closed_contours(spots, **options)

"""Closing the gaps of drawn lines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import rototrans as rt
from rototrans.lines.pairing import Green

EIGHT = np.ones((3, 3))


@pytest.mark.parametrize("alpha", [2, 1])
def test_the_weight_of_a_link_is_the_solvers_field(alpha):
    model = rt.Model(0.15, 0.05, 1.0, 0.25, alpha)
    grid = rt.Grid((14, 15), (7, 8), angles=128)
    both_ends = rt.Model(0.15, 0.05, 2**0.5, 0.25, alpha)
    exact = rt.solve(
        both_ends, method="spectral", source=[[0, 0, 0.4]], tol=1e-4, grid=grid
    ).forward
    exact, gap = exact.sel(x=15, y=8), np.array([15 + 8j])
    arrivals = exact["theta"].values - np.angle(gap)
    found = Green(model, 40.0)(gap, np.array([0.4]), np.zeros(1), arrivals, np.zeros(1))[0]
    blurred = ndimage.gaussian_filter1d(exact, 0.25 / 2**0.5 * 128 / (2 * np.pi), mode="wrap")
    np.testing.assert_allclose(found, 2 * 0.05 * blurred, atol=0.02 * found.max())


@pytest.mark.parametrize("width", [1.2, 3, 7, 20])
def test_a_dashed_circle_is_closed_along_its_arc_at_its_width(width, ring):
    radius = 30 + 8 * width
    ink, angle = ring(round(2.5 * radius), radius, width)
    whole = ink > 0.5
    found = rt.close_gaps(whole & (angle % (np.pi / 4) > 0.3))
    assert len(found.links) == 8
    assert not found.links["to_side"].any()
    assert ndimage.label(~found.image)[1] == 2
    np.testing.assert_allclose(found.links["length"], 0.3 * radius, atol=2.5)
    np.testing.assert_allclose(found.links["width"], width, rtol=0.1, atol=0.3)
    for curve in found.curves:
        off = np.hypot(*(curve - (len(ink) - 1) / 2).T) - radius
        assert abs(off).max() < 0.9 + 0.06 * width


@pytest.mark.parametrize("turn", np.arange(0.1, 3, 0.4))
def test_a_slanting_cut_does_not_bend_the_link(turn, stroke):
    reach = 70 * np.array([np.cos(turn), np.sin(turn)])
    whole = stroke((161, 161), [80 - reach, 80 + reach], width=8) > 0.5
    y, x = np.indices(whole.shape) - 80
    cut = abs(x * np.cos(turn + 0.7) - y * np.sin(turn + 0.7)) < 9
    found = rt.close_gaps(whole & ~cut)
    assert len(found.links) == 1
    assert np.count_nonzero(found.image != whole) < 0.15 * np.count_nonzero(whole & cut)


def test_a_lost_crossing_is_crossed_again(stroke):
    whole = stroke((101, 101), [(0, 30), (100, 70)], [(20, 100), (80, 0)]) > 0.5
    found = rt.close_gaps(whole & (np.hypot(*np.indices(whole.shape) - 50) > 10))
    assert len(found.links) == 2
    np.testing.assert_allclose(found.links["length"], 20, atol=2)
    assert whole[found.added].mean() > 0.85


def test_an_end_joins_the_side_of_a_line(stroke):
    found = rt.close_gaps(stroke((90, 100), [(0, 20), (99, 20)], [(50, 30), (50, 89)]) > 0.5)
    (link,) = found.links.itertuples()
    assert link.to_side
    assert (link.x0, link.y0, link.x1, link.y1) == pytest.approx((50, 30.5, 50, 21.5), abs=0.6)
    assert ndimage.label(found.image)[1] == 1


def test_true_ends_are_left_alone(stroke):
    comb = [[(x, 20), (x, 80)] for x in range(15, 100, 10)]
    assert rt.close_gaps(stroke((100, 110), *comb) > 0.5).links.empty
    rng = np.random.default_rng(0)
    middles = np.mgrid[30:400:50, 30:400:50].reshape(2, -1).T + rng.uniform(-6, 6, (64, 2))
    halves = 14 * np.exp(1j * rng.uniform(0, np.pi, 64)).view(float).reshape(-1, 2)
    sticks = stroke((410, 410), *zip(middles - halves, middles + halves, strict=True)) > 0.5
    assert len(rt.close_gaps(sticks).links) <= 2


def test_max_gap_probability_and_the_model_limit_the_links(stroke):
    mask = (
        stroke((40, 200), [(0, 20), (50, 20)], [(60, 20), (110, 20)], [(135, 20), (199, 20)]) > 0.5
    )
    links = rt.close_gaps(mask).links
    np.testing.assert_allclose(links["length"], [11, 26], atol=0.5)
    for options in (
        {"max_gap": 24},
        {"probability": links["probability"].mean()},
        {"model": rt.Model(0.1, 0.6)},
    ):
        np.testing.assert_allclose(rt.close_gaps(mask, **options).links["length"], [11], atol=0.5)
    assert len(rt.close_gaps(mask, max_gap=27).links) == 2


def test_every_form_of_one_drawing_gives_one_result(stroke, tmp_path):
    ink = stroke((50, 90), [(0, 10), (35, 22)], [(50, 27), (89, 40)])
    mask = ink > 0.55
    rt.write_image(tmp_path / "black_on_white.png", ~mask)
    expected = rt.close_gaps(mask)
    assert len(expected.links) == 1
    for found in (
        rt.close_gaps(tmp_path / "black_on_white.png"),
        rt.close_gaps(mask * np.uint8(255)),
        rt.close_gaps(0.9 - 0.8 * ink, 0.46),
        rt.close_gaps(~mask, dark=True),
        rt.close_gaps(np.where(mask, 0, np.nan)),
    ):
        np.testing.assert_array_equal(found.image, expected.image)
    for cause, arguments in {
        "give a threshold": {"mask": ink},
        "white counts as 1": {"mask": np.uint8(255 * ink), "threshold": 128},
        "close_gaps cannot take curvature": {
            "mask": mask,
            "model": rt.Model(decay=0.1, curvature=1),
        },
    }.items():
        with pytest.raises(rt.InputError, match=cause):
            rt.close_gaps(**arguments)


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.integers(0, 1))
def test_links_only_add_and_never_leave_a_new_piece(height, width, share, grow):
    mask = np.random.default_rng(width).random((height, width)) < share**3
    mask = ndimage.binary_dilation(mask) if grow else mask
    found = rt.close_gaps(mask)
    assert (found.image >= mask).all()
    assert ndimage.label(found.image, EIGHT)[1] <= ndimage.label(mask, EIGHT)[1]
    assert found.links["probability"].between(0, 1).all()
    again = rt.Mended.from_dataset(found.to_dataset())
    assert again.links.equals(found.links)
    assert len(again.curves) == len(found.curves)

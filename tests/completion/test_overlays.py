"""What the pictures of fields and contours show."""

import numpy as np
import pytest

import rototrans as rt
from rototrans.completion.stimuli import shape_in_noise


def opacity(axes, x, y):
    layer = axes.images[-1]
    left, right, bottom, top = layer.get_extent()
    rows, columns, _ = (pixels := layer.get_array()).shape
    return pixels[
        int((y - bottom) / (top - bottom) * rows), int((x - left) / (right - left) * columns), 3
    ]


def test_a_long_gap_shows_beside_a_short_one_and_arrows_cover_neither():
    sources, sinks = [(0, 0, 0), (0, 40, 0)], [(10, 0, 0), (120, 40, 0)]
    result = rt.completion_field(sources, sinks, rt.Model(0.05, 0.1))
    assert result.marginal.interp(x=60, y=40) < 1e-4 * result.marginal.max()
    (axes,) = rt.figures.completion_overlay(result).axes
    assert opacity(axes, 5, 0) > 0.8
    assert opacity(axes, 60, 40) > 0.8
    assert opacity(axes, 60, 0) < 0.2
    arrows = {tuple(arrow.get_offsets()[:, 0]): arrow.pivot for arrow in axes.collections}
    assert arrows == {(0, 0): "tip", (10, 120): "tail"}


def test_a_model_with_no_likeliest_curve_is_still_drawn():
    result = rt.completion_field((0, 0, 0), (20, 0, 0), rt.Model(0.1, 0.1, normal_diffusion=0.1))
    (axes,) = rt.figures.completion_overlay(result).axes
    assert opacity(axes, 10, 0) > 0.8
    assert not axes.lines


@pytest.mark.parametrize("kind", ["closed", "open"])
def test_a_picture_of_noise_says_that_nothing_was_found(kind):
    noise = np.random.default_rng(0).random((100, 100))
    found = getattr(rt, f"{kind}_contours")(noise)
    (axes,) = rt.figures.contours_overlay(found, noise).axes
    assert axes.get_title().startswith(f"No {kind} contour found")
    assert not axes.lines
    assert not axes.images[-1].get_array()[..., 3].any()


def test_a_contour_is_drawn_with_its_field():
    spots = shape_in_noise(20, 20, rng=0)
    (axes,) = rt.figures.contours_overlay(rt.closed_contours(spots)).axes
    assert axes.get_title() == "1 closed contour among 40 points"
    np.testing.assert_allclose(axes.lines[0].get_xydata()[:-1:10], spots[:20], atol=1e-9)
    assert min(opacity(axes, *middle) for middle in (spots[:19] + spots[1:20]) / 2) > 0.8
    assert opacity(axes, 0, 0) == 0

"""Enhancing drawn lines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import rototrans as rt
from rototrans.lines import tiles


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.mark.parametrize("width", [2, 5, 12, 30])
@pytest.mark.parametrize("spread", [0, 0.3])
def test_the_defaults_follow_the_width(width, spread, ring):
    ink = ring(14 * width + 60, 5 * width + 15, width)[0]
    image = 1 - ink + spread * noise(ink.shape)
    assert rt.line_width(image) == pytest.approx(width, rel=0.15, abs=0.8)
    lines = rt.enhance(image)
    far = ndimage.distance_transform_edt(ink == 0) > width / 2 + 1
    assert np.quantile(lines[ink > 0.9], 0.05) > 1.3 * np.quantile(lines[far], 0.999)


def test_propagation_is_what_finds_a_line_fainter_than_the_noise(stroke):
    ink = stroke((160, 200), [(0, 30), (199, 120)])
    image = 0.9 * ink + noise(ink.shape)

    def false_share(**options):
        lines = rt.enhance(image, dark=False, width=3, **options)
        return np.mean(lines[ink == 0] > np.median(lines[ink > 0.9]))

    assert false_share() < 0.02
    assert false_share(model=rt.Model(0.03, 0.03, 0.3, 0.1)) < false_share()
    assert false_share(model=rt.Model(0.1, 100, 0.3, 0.1)) > 1.5 * false_share()


def test_crossing_lines_stay_apart(stroke):
    ink = stroke((121, 121), [(0, 44), (120, 76)], [(0, 76), (120, 44)])
    lines = rt.enhance(1 - ink + 0.1 * noise(ink.shape))
    assert lines[60, 60] > 0.7 * lines[49, 100]
    assert lines[60, 76:90].max() < 0.15 * lines[49, 100]  # in the wedge between them


def test_borders_slopes_steps_and_masks_make_no_lines(stroke):
    y, x = np.indices((150, 200))
    ink = stroke(y.shape, [(20, 0), (20, 149)])
    image = 0.5 + x / 600 + y / 500 - 0.1 * ink + 0.1 * (x > 60)
    hole = np.hypot(x - 130, y - 70) < 35
    lines = rt.enhance(np.where(hole, 0, image), within=~hole)
    assert lines[:, 30:].max() < 0.2 * lines[10:-10, 20].min()
    assert lines[:, 75:].max() < 0.1 * lines[10:-10, 20].min()
    assert lines[[0, -1], 20].min() > 0.4 * lines[75, 20]
    assert not lines[hole].any()
    np.testing.assert_array_equal(rt.enhance(np.where(hole, np.nan, image)), lines)


@pytest.mark.parametrize("blur", [0, 0.7, 2])
@pytest.mark.parametrize("width", [3, 6])
def test_a_rim_ten_times_as_strong_as_the_lines_is_no_line(width, blur):
    y, x = np.indices((200, 300))
    radius = np.hypot(x - 190, y - 100)
    image = np.clip(70.5 - radius, 0, 1) - 0.1 * np.clip(width / 2 + 0.5 - abs(x - 30), 0, 1)
    lines = rt.enhance(ndimage.gaussian_filter(image, blur), width=width)
    assert lines[abs(radius - 70) < 10].max() < 0.05 * lines[100, 30]


def test_exposure_polarity_and_turns_leave_no_trace(ring, distance):
    image = ring(100, 30, 4)[0] + 0.2 * noise((100, 100))
    lines = rt.enhance(image, dark=False)
    assert distance(rt.enhance(1e6 - 1e3 * image), 1e3 * lines) < 1e-4
    assert distance(rt.enhance(np.rot90(image), dark=False), np.rot90(lines)) < 0.03


def test_several_widths(stroke):
    shape = (300, 300)
    ink = stroke(shape, [(0, 50), (299, 50)], width=2) + stroke(
        shape, [(0, 180), (299, 180)], width=31
    )
    thin, wide = rt.enhance(1 - ink, width=[2, 30])[[249, 119], 150]
    assert 0.5 < thin / wide < 2
    assert rt.enhance(1 - ink, width=2)[119, 150] < 0.1 * wide


def test_tiles_leave_no_seams(ring, monkeypatch):
    image = ring(560, 200, 4)[0][:, :500] + 0.3 * noise((560, 500))
    whole, seen = rt.enhance(image, dark=False), []
    monkeypatch.setattr(tiles, "TILE", 260)
    tiled = rt.enhance(image, dark=False, progress=lambda *step: seen.append(step))
    assert len(seen) >= 4
    assert abs(tiled - whole).max() < 2e-3 * whole.max()


@given(st.integers(1, 30_000), st.integers(1, 2000))
def test_tiles_cover_an_axis_once_and_keep_their_margins(size, margin):
    covered = np.zeros(size, int)
    for window, inside, place in tiles._spans(size, margin):
        np.testing.assert_array_equal(np.arange(size)[window][inside], np.arange(size)[place])
        assert window.start == 0 or inside.start >= margin
        assert window.stop == size or window.stop - place.stop >= margin
        covered[place] += 1
    assert (covered == 1).all()


@pytest.mark.parametrize("image", [np.ones((20, 30)), np.full((9, 9), np.nan), np.zeros((1, 1))])
def test_an_image_with_nothing_in_it_gives_zeros(image):
    np.testing.assert_array_equal(rt.enhance(image), np.zeros(image.shape))


@pytest.mark.parametrize("shape", [(1, 40), (2, 2), (3, 50), (40, 5)])
def test_tiny_images(shape):
    lines = rt.enhance(noise(shape))
    assert lines.shape == shape
    assert np.isfinite(lines).all()

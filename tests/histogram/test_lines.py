"""The centres of lines, and counting within a mask."""

import numpy as np
import pytest
from PIL import Image

import rototrans as rt
from rototrans.histogram import ridges

Y, X = np.mgrid[119:-1:-1, :140]
R = np.hypot(X - 70.3, Y - 60.6)
SMALL = {"radius": 8, "angles": 8}


def ring(width):
    return np.clip(width / 2 + 0.5 - abs(R - 40), 0, 1)


def radii(edges):
    return np.hypot(edges.x - 70.3, edges.y - 60.6)


@pytest.mark.parametrize(("width", "filter_width"), [(1, 1), (3, 1), (8, 1), (16, 2)])
@pytest.mark.parametrize("lines", ["bright", "dark"])
def test_a_ring_has_one_centre_line_along_it(width, filter_width, lines):
    image = ring(width) if lines == "bright" else 1 - ring(width)
    edges = rt.detect_edges(image, lines=lines, filter_width=filter_width)
    assert np.abs(radii(edges) - 40).max() < 1.1 * filter_width
    assert len(edges) == pytest.approx(2 * np.pi * 40, rel=0.12)
    assert np.abs(np.cos(edges.theta - np.arctan2(edges.y - 60.6, edges.x - 70.3))).max() < 0.06


def test_noise_round_a_line_makes_no_lines():
    noisy = ring(4) + np.random.default_rng(0).normal(0, 0.2, R.shape)
    on = abs(radii(rt.detect_edges(noisy, lines="bright")) - 40) < 2
    assert on.sum() > 230
    assert on.mean() > 0.98


def test_lines_that_fill_the_image_are_not_taken_for_noise():
    edges = rt.detect_edges(np.cos(2 * np.pi * X / 10), lines="bright")
    assert set(edges.x) == set(range(10, 140, 10))


@pytest.mark.parametrize("image", [R < 40, X > 70, 0.01 * X, 1 - ring(3), 0 * R])
def test_steps_ramps_and_dark_lines_are_no_bright_lines(image):
    assert len(rt.detect_edges(image, lines="bright")) == 0


def test_a_threshold_is_a_contrast():
    image = 0.3 + 0.2 * ring(6)
    assert len(rt.detect_edges(image, lines="bright", threshold=0.16)) > 230
    assert len(rt.detect_edges(image, lines="bright", threshold=0.24)) == 0


def test_tiles_leave_no_seams(monkeypatch):
    whole = rt.detect_edges(ring(3), lines="bright")
    monkeypatch.setattr(ridges, "_TILE", 37)
    tiled = rt.detect_edges(ring(3), lines="bright")
    np.testing.assert_allclose(
        [tiled.x, tiled.y, tiled.theta], [whole.x, whole.y, whole.theta], atol=1e-4
    )


def test_the_rim_of_a_mask_is_no_line():
    image = np.where(R < 55, 1 - 0.2 * ring(3), 0)
    assert np.abs(radii(rt.detect_edges(image, lines="dark", within=R < 55)) - 40).max() < 1
    assert not rt.cooccurrence(image, lines="dark", within=R < 55, **SMALL).settings.polarity


def test_each_image_is_counted_within_its_own_mask(tmp_path, shell):
    images = np.random.default_rng(0).integers(0, 256, (2, *R.shape), np.uint8)
    masks = [R < 50, X < 30]
    for folder, arrays in {"images": images, "masks": masks}.items():
        (tmp_path / folder).mkdir()
        for index, array in enumerate(arrays):
            Image.fromarray(array).save(tmp_path / folder / f"{index}.png")
    hidden = [np.ma.array(image, mask=~mask) for image, mask in zip(images, masks, strict=True)]
    options = ("--within", "masks", "--lines", "dark", "--radius", 8, "--angles", 8)
    assert shell("rototrans", "histogram", "images", *options).returncode == 0
    expected = rt.cooccurrence(hidden, lines="dark", **SMALL).density
    np.testing.assert_array_equal(rt.load(tmp_path / "histogram.nc").density, expected)
    with pytest.raises(rt.InputError, match="3 masks for 2 images"):
        rt.cooccurrence(list(images), within=[R < 9] * 3)
    with pytest.raises(rt.InputError, match=r"its mask has shape \(140, 120\)"):
        rt.cooccurrence(images[0], within=R.T < 50)


def test_a_mask_cuts_curves_too():
    curves = rt.Curves([[(0.5, 5), (100.5, 5)]], shape=R.shape)
    assert rt.cooccurrence(curves, within=X < 30, **SMALL).n_edges == 29

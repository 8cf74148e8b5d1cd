"""Closed contours in spot images."""

import numpy as np
import pytest
from invariance import motion_error
from scipy.spatial import KDTree

import rototrans as rt
from rototrans.completion.stimuli import moved, shape_in_noise, spot_image
from rototrans.model.group import compose, inverse

SPOTS = 14 * shape_in_noise(20, 20, rng=5) + 80
SHAPE = (160, 170)
Y, X = np.mgrid[SHAPE[0] - 1 : -1 : -1, : SHAPE[1]]


def ring(x, y, radius):
    return np.exp(-((np.hypot(X - x, Y - y) - radius) ** 2) / 5)


def change_under_motion(spots, width, seed):
    places = np.random.default_rng(seed).uniform((78, 78, 0), (82, 82, 7), (2, 3))
    images = (spot_image(moved(spots, place), SHAPE, width) for place in places)
    fields = (rt.closed_contours(image).field for image in images)
    return motion_error(*fields, compose(places[1], inverse(places[0])))


@pytest.mark.parametrize(("seed", "width"), [(0, 1.2), (1, 1.6), (2, 2.5)])
def test_the_field_of_spots_follows_a_rigid_motion(seed, width):
    assert change_under_motion(12 * shape_in_noise(20, 15, rng=seed), width, seed) < 1e-3


@pytest.mark.parametrize(("seed", "width"), [(3, 2), (4, 1.6), (5, 2.3)])
def test_the_field_of_strokes_follows_a_rigid_motion(seed, width):
    dashes = 1.5 * shape_in_noise(200, 0, rng=seed)[np.arange(200) % 20 < 12]
    assert change_under_motion(dashes, width, seed) < 1e-3


@pytest.mark.parametrize(
    ("image", "within"),
    [
        (spot_image(SPOTS, SHAPE, 1.5), 0.05),
        (1e-20 * spot_image(SPOTS, SHAPE, 1.5), 0.05),
        (spot_image(SPOTS, SHAPE, 3), 0.3),
        (np.round(200 * spot_image(SPOTS, SHAPE, 1.5) + 30).astype(np.uint8), 0.1),
        (spot_image(SPOTS, SHAPE, 1.5) + np.random.default_rng(0).uniform(0, 0.2, SHAPE), 0.5),
        (sum(np.hypot(X - x, Y - y) < 2.5 for x, y in SPOTS) > 0, 0.5),
        (sum((np.rint(x) == X) & (np.rint(y) == Y) for x, y in SPOTS), 0.75),
    ],
    ids=["gaussians", "faint", "overlapping", "grey ground", "grainy", "discs", "pixels"],
)
def test_spots_are_found_where_they_were_drawn(image, within):
    found = rt.closed_contours(image)
    distances, drawn = KDTree(SPOTS).query(found.spots)
    assert sorted(drawn) == list(range(40))
    assert distances.max() < within
    assert sorted(drawn[found.contours[0]]) == list(range(20))
    assert drawn[np.argsort(-found.saliency)[:20]].max() == 19


def test_the_field_lies_on_the_pixels_with_y_up(circle):
    found = rt.closed_contours(spot_image(circle(12, 25, (50, 110))[:, :2], SHAPE))
    marginal = found.marginal / found.marginal.sum()
    assert found.field.shape == (170, 160, 48)
    centre = [float((marginal * marginal[axis]).sum()) for axis in "xy"]
    assert centre == pytest.approx([50, 110], abs=0.01)


def test_a_glaring_spot_does_not_support_itself():
    found = rt.closed_contours(spot_image(SPOTS, SHAPE, 1.5) + 50 * spot_image(SPOTS[30:31], SHAPE))
    assert KDTree(SPOTS).query(found.spots[np.argsort(-found.saliency)[:18]])[1].max() < 20


def test_the_lattice_agrees_with_the_spots(circle):
    image = spot_image(circle(12, 36, (80, 80))[:, :2], SHAPE, 1.2)
    spots, lattice = rt.closed_contours(image), rt.closed_contours(image, lattice=True)
    np.testing.assert_allclose(lattice.saliency, spots.saliency, rtol=1e-2)
    assert np.corrcoef(spots.field.values.ravel(), lattice.field.values.ravel())[0, 1] > 0.9


def test_each_shape_among_strokes_gets_its_field():
    found = rt.closed_contours(0.6 * ring(125, 115, 25) + ring(50, 50, 30))
    centres = [found.spots[contour].mean(axis=0) for contour in found.contours]
    np.testing.assert_allclose(centres, [(50, 50), (125, 115)], atol=1.5)
    for x in (100, 150):
        assert found.marginal.sel(x=x, y=115) > 0.3 * found.marginal.max()


def test_an_image_of_grain_gives_no_significant_contour():
    found = rt.closed_contours(np.random.default_rng(5).random((128, 128)))
    assert np.isfinite(found.saliency).all()
    assert not found.significant.any()


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((50, 50)), "0 everywhere, so it has no spots"),
        (spot_image(SPOTS[:2], SHAPE), "at least 3 distinct spots; got 2"),
        (spot_image(SPOTS, SHAPE) - 0.1, "finite and 0 or more"),
        (np.zeros((50, 50, 3)), "or a 2-D image; got shape"),
        (np.broadcast_to(0.0, (6000, 6000)), "over the limit of 25,000,000"),
    ],
)
def test_a_bad_image_is_named(image, message):
    with pytest.raises(rt.InputError, match=message):
        rt.closed_contours(image)

"""Reading images, and the contours in them."""

import numpy as np
import pytest
from invariance import motion_error
from scipy.ndimage import binary_erosion, gaussian_filter
from scipy.spatial import KDTree
from skimage import data

import rototrans as rt
from rototrans.completion.stimuli import gabor_image, gabor_path, moved, shape_in_noise, spot_image
from rototrans.model.group import compose, inverse

SPOTS = 14 * shape_in_noise(20, 20, rng=5) + 80
SHAPE = (160, 170)
Y, X = np.mgrid[SHAPE[0] - 1 : -1 : -1, : SHAPE[1]]


def ring(x, y, radius):
    return np.exp(-((np.hypot(X - x, Y - y) - radius) ** 2) / 5)


def change_under_motion(spots, width, seed, **options):
    places = np.random.default_rng(seed).uniform((78, 78, 0), (82, 82, 7), (2, 3))
    images = (spot_image(moved(spots, place), SHAPE, width) for place in places)
    fields = (rt.saliency(image, **options).field for image in images)
    return motion_error(*fields, compose(places[1], inverse(places[0])))


@pytest.mark.parametrize(("seed", "width"), [(0, 1.2), (1, 1.6), (2, 2.5)])
def test_the_field_of_spots_follows_a_rigid_motion(seed, width):
    assert change_under_motion(12 * shape_in_noise(20, 15, rng=seed), width, seed) < 1e-3


@pytest.mark.parametrize(("seed", "width"), [(3, 2), (4, 1.6), (5, 2.3)])
def test_the_field_of_strokes_follows_a_rigid_motion(seed, width):
    dashes = 1.5 * shape_in_noise(200, 0, rng=seed)[np.arange(200) % 20 < 12]
    assert change_under_motion(dashes, width, seed, lattice=True) < 1e-3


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
    spots, lattice = rt.saliency(image), rt.saliency(image, lattice=True)
    np.testing.assert_allclose(lattice.saliency, spots.saliency, rtol=1e-2)
    assert np.corrcoef(spots.field.values.ravel(), lattice.field.values.ravel())[0, 1] > 0.9


def test_each_shape_among_strokes_gets_its_field():
    found = rt.closed_contours(0.6 * ring(125, 115, 25) + ring(50, 50, 30))
    centres = [found.spots[contour].mean(axis=0) for contour in found.contours]
    np.testing.assert_allclose(sorted(map(tuple, centres)), [(50, 50), (125, 115)], atol=1.5)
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
        (np.full(SHAPE, np.nan), "transparent everywhere"),
        (np.zeros((5, 50, 50, 3)), "or a file of either; got shape"),
        (np.broadcast_to(0.0, (6000, 6000)), "over the limit of 25,000,000"),
    ],
)
def test_a_bad_image_is_named(image, message):
    with pytest.raises(rt.InputError, match=message):
        rt.closed_contours(image)


def dashes(elements, shape=SHAPE, length=9):
    y, x = np.mgrid[shape[0] - 1 : -1 : -1, : shape[1]]
    ink = np.zeros(shape)
    for x0, y0, theta in elements:
        z = (x - x0 + 1j * (y - y0)) * np.exp(-1j * theta)
        dash = np.clip(1.5 - abs(z.imag), 0, 1) * np.clip(length / 2 - abs(z.real), 0, 1)
        ink = np.maximum(ink, dash)
    return 1 - ink


@pytest.mark.parametrize("draw", [dashes, gabor_image])
def test_dashes_and_gabor_patches_keep_their_orientation(draw):
    elements = gabor_path(total=100, rng=3) + np.array([10, 10, 0])
    image = draw(elements, (340, 340))
    contents = rt.read_spots(image)
    distances, drawn = KDTree(elements[:, :2]).query(contents.spots.xy)
    assert (contents.reading, sorted(drawn)) == ("marks", list(range(len(elements))))
    assert distances.max() < 1
    assert np.abs(np.sin(contents.spots.theta - elements[drawn, 2])).max() < 0.1
    found = rt.open_contours(image)
    assert found.count == 1
    assert set(drawn[found.contours[0]]) >= set(range(12))


def test_dashed_circles_that_cross_stay_two(circle):
    image = dashes(np.vstack([circle(20, 48, (62, 80)), circle(20, 48, (107, 80))]))
    found = rt.closed_contours(image)
    centres = sorted(curve[:-1, 0].mean() for curve in found.curves)
    assert centres == pytest.approx([62, 107], abs=1)
    assert found.count == 2


@pytest.mark.parametrize("style", ["solid", "outline with gaps"])
def test_a_silhouette_is_followed_round_its_corners_with_the_field_all_along(style):
    solid = ~data.horse()
    rim = solid & ~binary_erosion(solid)
    drawing = rim.copy()
    drawing[:, 150:162] = drawing[120:130, 280:] = False
    found = rt.closed_contours(solid if style == "solid" else drawing)
    assert found.reading == ("edges" if style == "solid" else "lines")
    curve, outline = found.curves[0], np.argwhere(rim[::-1].T)
    assert np.mean(KDTree(curve).query(outline)[0] < 3) > 0.88
    assert curve[:, 1].min() < outline[:, 1].min() + 2  # the hooves
    along = found.marginal.interp(x=("s", curve[:, 0]), y=("s", curve[:, 1]))
    assert along.quantile(0.02) > 0.1 * along.max()


@pytest.mark.parametrize("name", ["camera", "moon", "clock", "cell", "text", "brick"])
def test_a_photograph_is_read_as_edges_whatever_its_contrast(name):
    assert rt.read_spots(0.5 + getattr(data, name)() / 5000).reading == "edges"


@pytest.mark.parametrize("blur", [0, 1])
def test_noise_holds_no_open_contour(blur):
    noise = gaussian_filter(np.random.default_rng(blur).normal(size=(200, 200)), blur)
    assert rt.open_contours(noise).count == 0


def test_the_reading_can_be_chosen():
    image = spot_image(SPOTS, SHAPE)
    assert rt.read_spots(image, "edges").reading == rt.read_spots(image, log=False).reading
    assert len(rt.read_spots(image, quantile=0.99).spots.xy) < len(
        rt.read_spots(image, "edges").spots.xy
    )
    with pytest.raises(rt.InputError, match="quantile applies to edges"):
        rt.read_spots(image, "spots", quantile=0.5)


@pytest.mark.parametrize("sides", [3, 4])
@pytest.mark.parametrize("turn", [0, 0.4])
def test_the_lips_of_kanizsas_discs_point_along_the_illusory_sides(sides, turn):
    corners = 85 + 80j + 52 * np.exp(2j * np.pi * np.arange(sides) / sides + 1j * turn)
    along = (np.roll(corners, -1) - corners) / abs(corners[1] - corners[0])
    offsets = (X + 1j * Y)[..., None] - corners
    discs = np.clip(24.5 - abs(offsets).min(axis=2), 0, 1)
    ends = rt.contour_ends(1 - discs * np.clip(0.5 - (offsets / along).imag.min(axis=2), 0, 1))
    lips = np.r_[corners + 24 * along, np.roll(corners, -1) - 24 * along]
    nearest = abs(lips[:, None] - ends[:, :2] @ [1, 1j]).argmin(axis=1)
    assert len(ends) == 2 * sides
    assert abs(ends[nearest, :2] @ [1, 1j] - lips).max() < 1.5
    assert abs(np.exp(1j * ends[nearest, 2]) - np.r_[along, -along]).max() < 0.05


def test_the_ends_of_a_line_point_onward_or_across():
    image = dashes([(80, 70, 0.5)], length=60)
    onward, across = rt.contour_ends(image), rt.contour_ends(image, across=True)
    offsets = (onward[:, :2] - (80, 70)) @ [1, 1j]
    np.testing.assert_allclose(offsets, 30 * np.exp(1j * onward[:, 2]), atol=1.5)
    np.testing.assert_allclose(np.cos(across[:, 2] - 0.5), np.zeros(4), atol=0.05)

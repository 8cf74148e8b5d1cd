"""The edge detector, and the histogram's invariance through it."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

import rototrans as rt
from rototrans.figures.edges import edge_overlay
from rototrans.histogram.sample import sample_images

RULES = [
    {},
    {"quantile": 0.2},
    {"threshold": 0},
    {"threshold": 0.02},
    {"log": True},
    {"thin": True},
]
Y, X = np.mgrid[159:-1:-1, :200]
R = np.hypot(X - 90.3, Y - 80.6)
DISC = np.clip(40.5 - R, 0, 1)


def photograph(size=160):
    return np.asarray(Image.open(sample_images()[2]))[90 : 90 + size, 170 : 190 + size]


def drawing():
    image = np.zeros((90, 120), np.uint8)
    image[20:60, 30:100], image[40:80, 10:50] = 100, 200
    image[np.tril_indices(30)] = 50
    return image


def radii(edges):
    return np.hypot(edges.x - 90.3, edges.y - 80.6)


@pytest.mark.parametrize(("width", "support"), [(1, 7), (0.707, 7), (2.5, 11)])
def test_edges_equal_scipys(width, support):
    image, reach = photograph()[::-1].astype(float), support // 2
    inner = (slice(reach, -reach),) * 2
    gx, gy = (
        ndimage.gaussian_filter(image, width, order, radius=reach)[inner]
        for order in ((0, 1), (1, 0))
    )
    y, x = np.nonzero(np.hypot(gx, gy) > np.quantile(np.hypot(gx, gy), 0.9))
    edges = rt.detect_edges(photograph(), filter_width=width, support=support)
    theirs, ours = (
        set(zip(x + reach, y + reach, strict=True)),
        set(zip(edges.x, edges.y, strict=True)),
    )
    assert len(theirs ^ ours) <= 1
    at = edges.y.astype(int) - reach, edges.x.astype(int) - reach
    assert np.cos(edges.theta - np.arctan2(gy[at], gx[at]) - np.pi / 2).min() > 1 - 1e-9


def test_the_quantile_is_exact_when_the_sample_misleads():
    image = np.random.default_rng(0).random((400, 61 + 6))
    image[:, :5] *= 50  # every sample falls in the first column
    assert len(rt.detect_edges(image, quantile=0.95)) == pytest.approx(0.05 * 394 * 61, abs=2)


def test_an_absolute_threshold_is_a_slope_in_white_per_pixel():
    ramp = np.tile(np.arange(0, 200, 4, dtype=np.uint8), (20, 1))
    for image in (ramp, ramp * np.uint16(257), ramp / 255, np.dstack([ramp] * 3), 9 + ramp / 255):
        assert len(rt.detect_edges(image, threshold=3.99 / 255)) == 14 * 44
        assert len(rt.detect_edges(image, threshold=4.01 / 255)) == 0
    assert len(rt.detect_edges(np.exp(0.01 * ramp), threshold=0.0399, log=True)) == 14 * 44
    assert len(rt.detect_edges(np.exp(0.01 * ramp), threshold=0.0401, log=True)) == 0


@pytest.mark.parametrize("bright", [True, False])
def test_a_disc_is_cocircular_with_the_bright_side_on_the_right(bright):
    density = rt.cooccurrence(DISC if bright else 1 - DISC).density.fillna(0)
    x, y, theta = np.meshgrid(density.x, density.y, density.theta, indexing="ij")
    far = density.values * (np.hypot(x, y) > 15)
    assert np.average(np.cos(theta - 2 * np.arctan2(y, x)), weights=far) > 0.96
    assert np.average(np.cos(theta + 2 * np.arctan2(y, x)), weights=far) < 0.5
    assert np.average(y, weights=far) * (-1 if bright else 1) > 5


@pytest.mark.parametrize("rule", [*RULES, {"angles": 12}, {"polarity": False}], ids=str)
@pytest.mark.parametrize("make", [photograph, drawing])
def test_quarter_turns_and_depth_change_nothing(make, rule):
    image, rule = make(), rule | {"radius": 12}
    expected = rt.cooccurrence(image, **rule).density
    same = [np.rot90(image), np.rot90(image, 2), image * np.uint16(257), np.dstack([image] * 3)]
    if "threshold" not in rule:
        same += [0.37 * image, 3e-40 * image, (image * np.uint16(3)).astype(">u2"), 1e60 * image]
    for other in same:
        np.testing.assert_allclose(rt.cooccurrence(other, **rule).density, expected, rtol=1e-9)


@given(seed=st.integers(0, 999), shape=st.tuples(st.integers(14, 40), st.integers(14, 40)))
def test_edges_turn_with_any_masked_image(seed, shape):
    rng = np.random.default_rng(seed)
    image = np.ma.array(rng.integers(0, 3, shape), mask=rng.random(shape) < 0.005)
    edges, turned = (rt.detect_edges(one, thin=seed % 2) for one in (image, np.rot90(image)))
    expected = set(zip(shape[0] - 1 - edges.y, edges.x, strict=True))
    assert set(zip(turned.x, turned.y, strict=True)) == expected


def test_any_other_rotation_changes_little():
    def turned(path, degrees):
        image = rt.read_image(path)[:300, :300]
        outside = np.hypot(*(np.indices(image.shape) - 149.5)) > 146
        return np.where(outside, np.nan, ndimage.rotate(image, degrees, reshape=False))

    first, second = (
        rt.cooccurrence([turned(path, degrees) for path in sample_images()]).density
        for degrees in (0, 27)
    )
    assert np.sqrt(((first - second) ** 2).sum() / (first**2).sum()) < 0.1


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_blank_images_and_blank_parts_have_no_edges(rule):
    rounded = 0.7 + 1e-16 * np.random.default_rng(0).normal(size=(30, 30))
    for blank in (np.zeros((30, 30)), np.full((30, 30), 7, np.uint8), rounded, rounded * np.nan):
        assert len(rt.detect_edges(blank, **rule)) == 0
    for disc in (DISC, DISC > 0.5, 5 - DISC, 0.1 + 1 / (1 + np.exp(4 * (R - 40)))):
        edges = rt.detect_edges(disc, **rule)
        assert len(edges) > 200
        assert np.abs(radii(edges) - 40).max() < 6
    with pytest.raises(rt.InputError, match="image 0: no edges"):
        rt.cooccurrence(np.ones((30, 30)), **rule)


def test_jpeg_ringing_is_no_edge():
    stored = io.BytesIO()
    Image.fromarray((30 + 200 * DISC).astype(np.uint8)).save(stored, "JPEG", quality=75)
    assert np.abs(radii(rt.detect_edges(Image.open(stored))) - 40).max() < 5


def test_a_hot_pixel_does_not_hide_the_edges():
    image = photograph().astype(float)
    image[50, 50] = 1e12
    assert len(rt.detect_edges(image)) == pytest.approx(len(rt.detect_edges(photograph())), abs=2)


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_hidden_pixels_make_no_edges(rule):
    hole = (abs(X - 130) < 20) & (abs(Y - 80) < 9)
    spoilt = np.where(hole, 1e3, DISC)
    versions = [
        np.where(hole, np.nan, DISC),
        np.where(hole, -np.inf, DISC),
        np.ma.array(spoilt, mask=hole),
        np.dstack([spoilt, ~hole]),
        np.dstack([spoilt] * 3 + [~hole]),
    ]
    found = [rt.detect_edges(image, **rule) for image in versions]
    assert len({len(edges) for edges in found}) == 1
    assert np.abs(radii(found[0]) - 40).max() < 6
    assert not ((abs(found[0].x - 130) < 23) & (abs(found[0].y - 80) < 12)).any()


def test_a_masked_frame_equals_a_crop():
    framed = np.pad(photograph().astype(float), ((3, 40), (17, 0)), constant_values=np.nan)
    expected = rt.cooccurrence(photograph()).density
    np.testing.assert_allclose(rt.cooccurrence(framed).density, expected, rtol=1e-9)
    np.testing.assert_allclose(
        rt.cooccurrence(rt.detect_edges(framed)).density, expected, rtol=1e-9
    )


def test_thinning_leaves_one_pixel_across():
    step = rt.detect_edges((X > 70) * 1.0, thin=True)
    assert set(step.x) == {70}
    circle = rt.detect_edges(DISC, thin=True)
    assert np.abs(radii(circle) - 40).max() < 0.7
    assert len(circle) == pytest.approx(2 * np.pi * 40, rel=0.1)


def test_unusable_arrays_are_explained():
    for image, options, message in [
        (np.eye(6), {}, "too small to hold an edge: 6 × 6"),
        (np.zeros((0, 9)), {}, "too small"),
        (np.zeros(50), {}, r"shape \(50,\)"),
        (np.eye(9) * 1j, {}, "complex"),
        (-np.eye(9), {"log": True}, "0 or more"),
        (np.broadcast_to(0, (20_000, 20_000)), {}, "over the limit"),
    ]:
        with pytest.raises(rt.InputError, match=message):
            rt.detect_edges(image, **options)


def test_the_overlay_colours_the_edges_and_nothing_else():
    axes = edge_overlay(DISC, title="$a_$").axes[0]
    axes.figure.savefig(io.BytesIO())
    y, x = np.nonzero(np.ptp(axes.images[0].get_array(), axis=2))
    edges = rt.detect_edges(DISC)
    assert np.array_equal([x, y], [edges.x, edges.y])
    small = DISC[30:90, 40:100]
    assert len(rt.detect_edges(small)) == edge_overlay(small).axes[0].collections[0].N


@pytest.mark.parametrize(
    ("smooth", "filter_width", "worst", "typical"),
    [(True, 1, 5.5, 2.1), (False, 1, 23, 9), (False, 2, 12, 4)],
    ids=["antialiased", "two-valued", "two-valued, with a wider filter"],
)
def test_a_step_keeps_its_angle_even_where_it_is_a_staircase(smooth, filter_width, worst, typical):
    """The worst are a few degrees off an axis, where the stairs are longer than the filter."""
    errors = []
    for degrees in (0, 1, 2, 3, 5, 7, 10, 15, 26.57, 35, 45, 86, 93, -8):
        angle = np.radians(degrees)
        right = (X - 100.2) * np.sin(angle) - (Y - 80.3) * np.cos(angle)
        image = np.clip(right + 0.5, 0, 1) if smooth else right > 0
        errors.append(np.degrees(rt.detect_edges(image, filter_width=filter_width).theta) - degrees)
    assert max(abs(error).max() for error in errors) == pytest.approx(worst, rel=0.1)
    assert max(error.std() for error in errors) == pytest.approx(typical, rel=0.1)
    assert max(abs(error.mean()) for error in errors) < 1.3


@pytest.mark.parametrize("sigma", [0.1, 0.2])
def test_staircases_do_not_change_sigma(sigma):
    """Strokes 8 px wide, antialiased and two-valued. Stairs pass for errors of the filter."""
    pixels, strokes = np.indices((400, 400)).reshape(2, -1).T, []
    for seed in range(12):
        walks = rt.simulate_walks(sigma, 100, shape=(400, 400), density=0.012, rng=seed)
        tree = KDTree(np.vstack(walks)[:, :2])
        distance = tree.query(pixels, distance_upper_bound=5)[0].reshape(400, 400)
        strokes.append(np.clip(4.5 - distance, 0, 1))
    smooth, stairs = (
        rt.fit(rt.cooccurrence(images), bootstrap=0, sensitivity=False).sigma
        for images in (strokes, [image > 0.5 for image in strokes])
    )
    assert stairs == pytest.approx(smooth, rel=0.04)
    assert stairs == pytest.approx(sigma, rel=0.12)


@pytest.mark.parametrize(("fixed", "allowed"), [({}, 0.2), ({"alpha": 2}, 0.15)])
def test_sigma_survives_the_worst_steps(fixed, allowed):
    """Noisy steps that bend within the filter's reach, among spots, bias sigma the most."""
    rng = np.random.default_rng(1)
    images = [rt.simulate_image(0.2, noise=0.1, clutter=0.5, rng=rng) for _ in range(12)]
    found = rt.fit(rt.cooccurrence(images), fixed=fixed, bootstrap=0, sensitivity=False)
    assert found.sigma == pytest.approx(0.2, rel=allowed)
    assert found.alpha > 1.85

"""Traced curves: reading them, their directions, and their pairs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image
from scipy.io import savemat
from skimage.draw import line

import rototrans as rt
from rototrans.histogram.curves import as_curves

SMALL = {"radius": 8, "angles": 8}
T = np.linspace(0, 2 * np.pi, 7201)
RING = np.c_[50 + 20 * np.cos(T), 40 + 20 * np.sin(T)]
RAILS = [[(0, 3), (60, 3)], [(0, 7), (60, 7)]]


def tee():
    """A block whose top side meets the border between two backgrounds from below."""
    labels = np.ones((40, 60), np.uint16)
    labels[15:, :25], labels[15:, 25:] = 2, 3
    return labels


def test_a_ring_turns_at_its_curvature():
    curves = rt.Curves([RING])
    x, y, theta = curves.tangents(2)[0].T
    assert (len(x), curves.closed.tolist(), curves.smoothing) == (62, [True], 0)
    np.testing.assert_allclose(np.diff(theta), 2 / 20, rtol=1e-3)
    np.testing.assert_allclose(np.cos(theta - np.arctan2(y - 40, x - 50)), 0, atol=1e-3)


@given(angle=st.floats(0, np.pi))
def test_a_digital_line_keeps_its_direction(angle):
    image = np.zeros((101, 101), bool)
    dx, dy = round(45 * np.cos(angle)), round(45 * np.sin(angle))
    image[line(50 + dy, 50 - dx, 50 - dy, 50 + dx)] = True
    (tangents,) = rt.Curves.from_labels(image).tangents()
    assert len(tangents) == pytest.approx(2 * np.hypot(dx, dy), abs=1.5)
    assert np.sin(tangents[:, 2] - np.arctan2(dy, dx)).std() < 0.1
    assert abs(np.sin(2 * (tangents[:, 2] - np.arctan2(dy, dx))).mean()) < 0.02


def test_a_border_is_traced_once_and_goes_straight_through_a_junction():
    stem, bar = sorted(rt.Curves.from_labels(tee()), key=len)
    assert sorted(bar[[0, -1]].tolist()) == [[-0.5, 24.5], [59.5, 24.5]]
    assert sorted(stem[[0, -1]].tolist()) == [[24.5, -0.5], [24.5, 24.5]]


def test_a_disc_has_one_closed_outline_of_its_length():
    disc = np.hypot(*(np.indices((70, 70)) - 34.2)) < 25
    curves = rt.Curves.from_labels(disc)
    assert curves.closed.tolist() == [True]
    assert len(curves.edges()[0]) == pytest.approx(2 * np.pi * 25, rel=0.02)


@pytest.mark.parametrize("paper", [0, 255])
def test_crossing_lines_stay_two_curves(paper):
    image = np.full((61, 61), paper, np.uint8)
    image[29:32, 5:56] = image[5:56, 29:32] = 255 - paper
    spans = [np.ptp(curve, axis=0) for curve in rt.Curves.from_labels(image, trace="centres")]
    np.testing.assert_allclose(sorted(map(tuple, spans)), [(0, 49), (49, 0)], atol=2)


def test_colours_of_equal_brightness_are_different_labels(tmp_path):
    colours = np.array([(0, 0, 0), (0, 0, 0), (0, 114, 0), (0, 0, 587)], np.uint16)
    np.save(tmp_path / "labels.npy", colours[tee()])
    assert len(rt.Curves.read(tmp_path)) == 2
    Image.fromarray(tee().astype(np.uint8)).save(tmp_path / "labels.jpg")
    with pytest.raises(rt.InputError, match="JPEG changes"):
        rt.Curves.read(tmp_path / "labels.jpg")


def test_a_table_names_curves_and_images(tmp_path):
    (path := tmp_path / "traces.csv").write_text(
        "File;Curve ID;X (µm);Y (µm)\n/home/me/a.tif;1;0;0\n;;0,03;0\n;2;0;0,006\n;;0,03;0,006\n"
        "b.tif;1;0;0\nb.tif;1;0;0,06\n"
    )
    with pytest.raises(rt.InputError, match="in µm; state the size of a pixel"):
        rt.Curves.read(path)
    for source in (path, pd.read_csv(path, sep=";", decimal=",")):
        curves = as_curves(source, pixel_size="3 nm", y_down=True)
        assert (curves.image.tolist(), str(curves.pixel_size)) == ([0, 0, 1], "3 nm")
        np.testing.assert_allclose([c[-1] for c in curves], [(10, 0), (10, -2), (0, -20)])
    histogram = rt.cooccurrence(path, pixel_size="3 nm", **SMALL)
    assert [(one.name, one.edges) for one in histogram.sources] == [
        ("traces.csv: me/a.tif", 20),
        ("traces.csv: b.tif", 20),
    ]
    assert (histogram.n_groups, histogram.settings.polarity) == (2, False)


def test_the_drawings_of_an_image_are_one_scene_and_are_never_paired(tmp_path, shell):
    for name, people in {"a": [tee(), tee()], "b": [tee().T]}.items():
        truth = np.array([{"Segmentation": labels} for labels in people], object)
        savemat(tmp_path / f"{name}.mat", {"groundTruth": truth})
    curves = rt.Curves.read(tmp_path)
    assert (curves.names, curves.shapes) == (("a.mat", "b.mat"), ((40, 60), (60, 40)))
    assert (curves.image.tolist(), curves.drawing.tolist()) == (
        [0] * 4 + [1] * 2,
        [0, 0, 1, 1, 0, 0],
    )
    histogram, one = rt.cooccurrence(curves, **SMALL), rt.Curves.from_labels(tee())
    assert histogram.n_groups == 2
    assert (
        rt.cooccurrence(curves.by_image()[0], **SMALL).n_pairs
        == 2 * rt.cooccurrence(one, **SMALL).n_pairs
    )
    done = shell("rototrans", "histogram", "a.mat", "b.mat", "--radius", 8, "--angles", 8)
    assert done.returncode == 0, done.stderr
    assert np.array_equal(rt.load(tmp_path / "histogram.nc").counts, histogram.counts)


def test_matlab_traces_are_each_from_an_image_of_their_own(tmp_path):
    traces = np.array([{"spline": RING.T}, {"spline": RING[:9].T}], object)
    savemat(tmp_path / "t.mat", {"traces": traces, "other": RING, "count": 2})
    with pytest.raises(rt.InputError, match="state variable, one of traces, other"):
        rt.Curves.read(tmp_path / "t.mat")
    curves = rt.Curves.read(tmp_path / "t.mat", variable="traces", unit="nm", pixel_size="2 nm")
    assert curves.n_images == 2
    assert pickle.loads(pickle.dumps(curves)).lengths[0] == pytest.approx(20 * np.pi, rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": []}, "no curves"),
        ({"points": "a.csv"}, "Curves.read takes files"),
        ({"points": [RING.T]}, r"curve 0 must be rows of \(x, y\)"),
        ({"points": [RING, RING * np.nan]}, "curve 1 has a position that is not finite"),
        ({"points": [RING], "image": [0, 1]}, "one entry for each of the 1"),
        ({"points": [RING], "shape": (50, 50)}, "leaves its image"),
        ({"points": [RING], "unit": "nm"}, "state the size of a pixel"),
        ({"points": [RING], "unit": "nm", "pixel_size": "1 deg"}, "pixel size is 1 deg"),
        ({"points": [RING], "pixel_size": 3}, "a number and a unit"),
        ({"points": [RING * 1e9]}, "over the limit"),
    ],
)
def test_bad_curves_are_refused(arguments, message):
    with pytest.raises(rt.InputError, match=message):
        rt.Curves(**arguments)


@given(seed=st.integers(0, 999), radius=st.integers(2, 12))
def test_pairs_on_one_curve_equal_a_brute_force_count(seed, radius):
    rng = np.random.default_rng(seed)
    x, y, label = rng.integers(0, [[20], [70], [4]], (3, 150))
    edges = rt.Edges(x, y, rng.uniform(0, 2 * np.pi, 150), (70, 20), curve=label)
    pairs = rt.curve_pairs(edges, radius=radius, angles=4)
    near = np.triu(np.maximum(abs(x - x[:, None]), abs(y - y[:, None])) <= radius, 1)
    assert pairs.same.n_pairs == (near & (label == label[:, None])).sum()
    assert pairs.different.n_pairs == (near & (label != label[:, None])).sum()


def test_rails_are_told_apart_and_the_result_is_stored(tmp_path):
    rt.curve_pairs(rt.Curves(RAILS, pixel_size="2 mm"), **SMALL).save(tmp_path / "p.nc")
    pairs = rt.load(tmp_path / "p.nc")
    ahead, aside = {"x": 5, "y": 0, "theta": 0}, {"x": 0, "y": 4, "theta": 0}
    assert (pairs.posterior.sel(ahead), pairs.posterior.sel(aside)) == (1, 0)
    assert (pairs.likelihood_ratio.sel(ahead), pairs.likelihood_ratio.sel(aside)) == (np.inf, 0)
    assert (pairs.different.settings.pairs, pairs.different.pixel_size) == ("different", (2, "mm"))
    with pytest.raises(rt.InputError, match="which curve each edge is on"):
        rt.curve_pairs(np.eye(30))


def test_the_figure_puts_the_likeliest_strokes_ahead_and_on_top():
    rng = np.random.default_rng(0)
    starts, turns = rng.uniform(0, 200, (150, 1, 2)), rng.uniform(0, np.pi, 150)
    sticks = starts + np.c_[np.cos(turns), np.sin(turns)][:, None] * [[0], [80]]
    axes = Figure().subplots()
    rt.figures.likelihood_ratio(rt.curve_pairs(rt.Curves(sticks)), axes=axes)
    (strokes,) = axes.collections
    ratio, ends = strokes.get_array(), np.array(strokes.get_segments())
    assert (len(ratio), ratio[0], ratio[-1]) == (6 * 36 * 16, 0.01, 100)
    assert (np.diff(ratio) >= 0).all()
    x, y = ends[ratio > 10].mean(1).T
    assert np.degrees(np.arctan(abs(y / x))).max() < 21

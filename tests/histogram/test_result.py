"""Adding, storing and importing histograms."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import rototrans as rt
from rototrans import read_histogram

SMALL = {"radius": 4, "angles": 8}
IMAGES = list(np.random.default_rng(0).random((150, 20, 24)))
FIELD = rt.Grid.centred(3, 8).field(np.random.default_rng(1).random((7, 7, 8)), "density")
FIELD /= FIELD.sum()


def test_a_sum_equals_one_run_and_keeps_its_groups_bounded():
    whole = rt.cooccurrence(IMAGES, **SMALL)
    total = sum(rt.cooccurrence(IMAGES[i : i + 50], **SMALL) for i in (0, 50, 100))
    assert np.array_equal(total.counts, whole.counts)
    np.testing.assert_allclose(total.density, whole.density, rtol=1e-12)
    for histogram in (whole, total):
        assert (histogram.n_images, histogram.n_groups) == (150, 64)
        members = [IMAGES[i] for i, source in enumerate(histogram.sources) if source.group == 40]
        assert 1 <= len(members) <= 4
        parts = rt.cooccurrence(members, **SMALL).groups()
        for ours, theirs in zip(histogram.groups(), parts, strict=True):
            np.testing.assert_allclose(ours[40], theirs.sum(0))


def test_different_settings_do_not_add():
    with pytest.raises(rt.InputError, match=r"quantile 0\.9 and 0\.8"):
        rt.cooccurrence(IMAGES[0], **SMALL) + rt.cooccurrence(IMAGES[0], quantile=0.8, **SMALL)
    with pytest.raises(rt.InputError, match="computed elsewhere"):
        rt.cooccurrence(IMAGES[0], **SMALL) + read_histogram(FIELD)


@pytest.mark.parametrize("options", [{}, {"threshold": 0.05, "log": True, "polarity": False}])
def test_a_histogram_round_trips(tmp_path, options):
    saved = rt.cooccurrence([*IMAGES[:2], np.eye(3), np.ones((9, 9))], **SMALL, **options)
    saved.save(tmp_path / "h.nc")
    loaded = rt.load(tmp_path / "h.nc")
    assert (loaded.settings, loaded.sources) == (saved.settings, saved.sources)
    assert (loaded.n_images, loaded.n_groups) == (3, 2)
    xr.testing.assert_identical(loaded.to_dataset(), saved.to_dataset())
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "h.nc").density, saved.density)
    assert (loaded + saved).n_pairs == 2 * saved.n_pairs


def test_the_stored_file_opens():
    histogram = rt.load(Path(__file__).parents[1] / "stored" / "histogram.nc")
    assert (histogram.n_images, histogram.n_edges, histogram.n_pairs) == (2, 120, 558)
    assert histogram.density.sel(x=3, y=0, theta=0) == pytest.approx(0.03316807)
    assert histogram.settings.thin
    assert histogram.sources[2].status == "too small"


@given(
    order=st.permutations(range(3)),
    flips=st.tuples(*[st.booleans()] * 3),
    zero=st.integers(0, 7),
    suffix=st.sampled_from([".npy", ".npz", ".mat", ".MAT"]),
)
def test_any_stated_layout_is_imported(tmp_path_factory, order, flips, zero, suffix):
    values = np.flip(FIELD.values, np.flatnonzero(flips))
    values = 50 * np.roll(values, zero - (4 if flips[2] else 3), 2).transpose(order)
    axes = ",".join("-" * flips[i] + FIELD.dims[i] for i in order)
    path = tmp_path_factory.getbasetemp() / f"h{suffix}"
    if suffix == ".MAT":  # version 7.3
        with h5py.File(path, "w", userblock_size=512) as file:
            file["H"] = values.T
    elif suffix == ".mat":
        savemat(path, {"H": values, "images": 40})
    else:
        (np.save if suffix == ".npy" else np.savez)(path, values)
    xr.testing.assert_allclose(read_histogram(path, axes=axes, zero_index=zero).density, FIELD)


def test_coordinates_are_used(tmp_path):
    xr.testing.assert_allclose(read_histogram(FIELD.transpose("theta", "y", "x")).density, FIELD)
    borders = 2 * np.arange(-3.5, 4)
    for theta, shift in ((np.arange(0, 360, 45), -3), (np.arange(-4, 4) * np.pi / 4, 1)):
        values = np.roll(FIELD.values, shift, 2)
        np.savez(tmp_path / "h.npz", H=values, other=values + 1, x=borders, y=borders, theta=theta)
        histogram = read_histogram(tmp_path / "h.npz", axes="x y theta", variable="H")
        np.testing.assert_allclose(histogram.density, FIELD)
        assert histogram.grid == rt.Grid.centred(6, 8, step=2)


def wave(theta, order):
    """A field that a few angles determine, and that differs from its mirror images."""
    x, y, theta = np.meshgrid(np.arange(-3, 4), np.arange(-3, 4), theta, indexing="ij")
    return 30 + x + 2 * y + (5 + x) * np.cos(order * theta - 0.4)


@pytest.mark.parametrize(
    ("theta", "order", "stated"),
    [
        (np.arange(-3.5, 4) * np.pi / 4, 1, {"zero_index": 3.5}),
        (np.arange(0.5, 8) * np.pi / 4, 3, {"zero_index": 7.5}),
        (np.arange(-4, 5) * np.pi / 4, 1, {"zero_index": 4}),
        (np.arange(4) * np.pi / 4, 2, {"zero_index": 0, "half_turn": True}),
        (np.arange(-1.5, 2) * np.pi / 4, 2, {"zero_index": 1.5, "half_turn": True}),
    ],
    ids=["zero on a border", "from 0 to 2π", "both ends", "half a turn", "half, on a border"],
)
def test_other_angle_bins_are_brought_to_the_grid(tmp_path, theta, order, stated):
    values, expected = wave(theta, order), wave(FIELD.theta, order)
    np.savez(tmp_path / "h.npz", H=values, theta=np.degrees(theta), settings={"images": 3})
    for source, options in ((values, stated), (tmp_path / "h.npz", {})):
        histogram = read_histogram(source, axes="x,y,theta", **options)
        np.testing.assert_allclose(histogram.density, expected / expected.sum())


def test_a_matlab_struct_with_meshgrids_is_imported(tmp_path):
    x, y, theta = np.meshgrid(2 * FIELD.x, 2 * FIELD.y, FIELD.theta)
    struct = {"H": FIELD.values.swapaxes(0, 1), "X": x, "Y": y, "Theta": theta, "name": "mine"}
    savemat(tmp_path / "h.mat", {"result": struct})
    histogram = read_histogram(tmp_path / "h.mat", axes="y,x,theta")
    np.testing.assert_allclose(histogram.density, FIELD)
    assert histogram.grid.step == 2


def test_an_imported_histogram_keeps_its_gaps(tmp_path):
    read_histogram(FIELD.where(FIELD.theta != 0)).save(tmp_path / "h.nc")
    histogram = read_histogram(tmp_path / "h.nc")
    assert np.isnan(histogram.density).sum() == 49
    observed, exposure = histogram.groups()
    assert np.isfinite(observed).all()
    assert (exposure == 0).sum() == 49


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"H": FIELD}, {}, "state axes, .* and zero_index"),
        ({"H": FIELD}, {"axes": "x,y,theta"}, "state zero_index"),
        ({"H": FIELD, "G": FIELD}, {}, "state variable, one of H, G"),
        ({"H": FIELD[0]}, {}, r"no 3-D array.*H \(7, 8\)"),
        ({"H": -FIELD}, {}, "0 or more"),
        ({"H": FIELD}, {"axes": "theta,x,y", "zero_index": 0}, "y axis has 8 entries"),
        ({"H": FIELD}, {"axes": "x,y", "zero_index": 0}, "once each"),
        ({"H": FIELD}, {"axes": "x,y,theta", "zero_index": 8}, "below the 8"),
        ({"H": FIELD, "theta": np.arange(8) * np.pi / 6}, {"axes": "x,y,theta"}, "full turn"),
    ],
)
def test_an_ambiguous_file_says_what_to_state(tmp_path, arrays, options, message):
    np.savez(tmp_path / "h.npz", **arrays)
    with pytest.raises(rt.InputError, match=f"h.npz: .*{message}"):
        read_histogram(tmp_path / "h.npz", **options)


@given(junk=st.binary(max_size=40), suffix=st.sampled_from([".npy", ".npz", ".mat", ".nc"]))
def test_junk_is_refused(tmp_path_factory, junk, suffix):
    (path := tmp_path_factory.getbasetemp() / f"junk{suffix}").write_bytes(junk)
    with pytest.raises(rt.InputError, match="junk"):
        read_histogram(path)

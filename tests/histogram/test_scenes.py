"""What a histogram knows of its inputs: their names, their copies and their pixel size."""

import shutil

import numpy as np
import pytest
import tifffile
import xarray as xr
from PIL import Image

import rototrans as rt

SMALL = {"radius": 4, "angles": 8}
IMAGES = np.random.default_rng(0).integers(0, 256, (100, 20, 24), np.uint8)


def assert_doubled(twice, once):
    """Every resample of the groups then gives the same density, and so the same interval."""
    for ours, theirs in zip(twice.groups(), once.groups(), strict=True):
        np.testing.assert_allclose(ours, 2 * theirs)


@pytest.mark.parametrize("count", [5, 100])
def test_copies_in_any_order_and_format_share_a_group(tmp_path, count):
    for index, other in enumerate(np.random.default_rng(1).permutation(count)):
        Image.fromarray(IMAGES[index]).save(tmp_path / f"a{index:03}.png")
        tifffile.imwrite(tmp_path / f"b{index:03}.tif", IMAGES[other] * np.uint16(257))
    once = rt.cooccurrence(tmp_path / "a*", **SMALL)
    assert_doubled(rt.cooccurrence(tmp_path, **SMALL), once)
    assert_doubled(rt.cooccurrence([tmp_path / "a*"] * 2, **SMALL), once)
    assert_doubled(once + once, once)


def test_versions_of_a_scene_share_a_group(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("iml/imk00001.iml", "iml/imk00002.iml", "imc/imk00001.imc"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        rng.integers(0, 4000, (1024, 1536)).astype(">u2").tofile(tmp_path / name)
    for name in ("iml/a.png", "iml/a.jpg", "imc/a.jpg"):
        Image.fromarray(IMAGES[int("imc" in name)]).save(tmp_path / name)
    sources = rt.cooccurrence(tmp_path, quantile=0.98, **SMALL).sources
    assert {one.name: one.group for one in sources} == {
        "imc/a.jpg": 0,
        "imc/imk00001.imc": 1,
        "iml/a.jpg": 2,
        "iml/a.png": 2,
        "iml/imk00001.iml": 1,
        "iml/imk00002.iml": 3,
    }


def test_no_absolute_path_is_stored(tmp_path):
    Image.fromarray(IMAGES[0]).save(tmp_path / "a.png")
    for name in ("b.png", "c.tif", "d.npy"):
        (tmp_path / name).write_bytes((tmp_path / "a.png").read_bytes()[:40])
    (tmp_path / "e.csv").write_text("x,y,theta\n1,2,none\n")
    with pytest.warns(UserWarning, match="left out 4 of 5"):
        rt.cooccurrence(tmp_path, **SMALL).save(tmp_path / "h.nc")
    assert tmp_path.name.encode() not in (tmp_path / "h.nc").read_bytes()
    assert rt.load(tmp_path / "h.nc").sources[0].name == "a.png"


def test_a_rearranged_file_is_read_by_its_labels(tmp_path):
    (saved := rt.cooccurrence(list(IMAGES[:3]), **SMALL)).save(tmp_path / "h.nc")
    dataset = xr.load_dataset(tmp_path / "h.nc").drop_encoding().transpose()
    dataset.sortby(["y", "dx"], ascending=False).roll(theta=3, roll_coords=True).to_netcdf(
        tmp_path / "other.nc", engine="h5netcdf"
    )
    xr.testing.assert_identical(rt.load(tmp_path / "other.nc").to_dataset(), saved.to_dataset())


def test_the_pixel_size_is_kept_and_must_agree(tmp_path):
    edges = rt.detect_edges(IMAGES[0], pixel_size="0.003 um")
    rt.cooccurrence(edges, pixel_size=(3, "nm"), **SMALL).save(tmp_path / "h.nc")
    histogram = rt.load(tmp_path / "h.nc")
    assert (histogram + rt.cooccurrence(IMAGES[1], **SMALL)).pixel_size == (3, "nm")
    assert str(histogram).endswith("at 3 nm a pixel")
    with pytest.raises(rt.InputError, match=r"4 nm for this count but 0\.003 µm for edge list 0"):
        rt.cooccurrence(edges, pixel_size="4 nm")
    with pytest.raises(rt.InputError, match="3 nm for one histogram but 3 mm"):
        histogram + rt.read_histogram(tmp_path / "h.nc", pixel_size="3mm")


def test_gaussian_noise_has_a_kurtosis_of_three():
    noise = np.random.default_rng(0).normal(size=(300, 300))
    sources = rt.cooccurrence([noise, rt.detect_edges(noise > 3)], **SMALL).sources
    assert sources[0].kurtosis == pytest.approx(3, abs=0.15)
    assert sources[1].kurtosis > 30


def test_our_own_results_are_not_data(tmp_path, shell):
    Image.fromarray(IMAGES[0]).save(tmp_path / "a.png")
    assert shell("rototrans", "histogram", ".", "--show-edges", "drawn").returncode == 0
    shutil.move(tmp_path / "drawn" / "a.edges.png", tmp_path / "drawn" / "renamed.png")
    assert [one.name for one in rt.cooccurrence(tmp_path, **SMALL).sources] == ["a.png"]
    assert rt.cooccurrence(tmp_path / "drawn", **SMALL).sources[0].name == "renamed.png"
    with pytest.warns(UserWarning, match="drawn, which holds only results"):
        assert rt.cooccurrence([tmp_path / "a.png", tmp_path / "drawn"], **SMALL).n_images == 1
    before = (tmp_path / "a.png").read_bytes()
    assert shell("rototrans", "histogram", "a.png", "-o", "a.png", "--overwrite").returncode == 1
    assert (tmp_path / "a.png").read_bytes() == before


def test_the_samples_file_is_small_and_whole(tmp_path):
    (saved := rt.cooccurrence(rt.sample_images())).save(tmp_path / "h.nc")
    assert (tmp_path / "h.nc").stat().st_size < 7e6
    xr.testing.assert_identical(rt.load(tmp_path / "h.nc").to_dataset(), saved.to_dataset())

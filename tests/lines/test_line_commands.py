"""rototrans enhance and rototrans mend, and what they write."""

import sys

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

import rototrans as rt
from rototrans.cli import app

COMMAND = (sys.executable, "-c", "from rototrans.cli import main; main()")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: app.main(line.split(), standalone_mode=False)


@pytest.fixture
def drawing(stroke):
    return 1 - stroke((50, 90), [(0, 10), (35, 22)], [(50, 27), (89, 40)])


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2)))
def test_written_images_read_back(tmp_path_factory, values):
    folder = tmp_path_factory.mktemp("images")
    for name, bits, error in [
        ("a.png", None, 0),
        ("a.TIF", 16, 0),
        ("b.tif", None, 0),
        ("b.png", 8, 0.002),
    ]:
        rt.write_image(folder / name, values.T / 65535, bits)
        np.testing.assert_allclose(
            rt.read_image(folder / name), values.T / 65535, atol=error + 1e-7
        )


def test_enhance_writes_what_python_gives(run, drawing, tmp_path):
    rt.write_image("in.tif", drawing)
    run("enhance in.tif")
    stored, lines = tifffile.imread("results/in.enhanced.tif"), rt.enhance("in.tif")
    assert stored.dtype == np.float32
    np.testing.assert_array_equal(stored, lines)
    assert rt.read_image("results/in.enhanced.before-after.png").shape[1] > 1000
    run("enhance in.tif -o out.png --no-picture --width 4 --decay 0.02")
    other = rt.read_image("out.png")
    assert other.max() == 1
    assert other[25, 42] > 1.5 * lines[25, 42] / lines.max()  # in the gap
    assert not (tmp_path / "out.before-after.png").exists()
    for cause, line in {
        "exists": "enhance in.tif -o out.png",
        "is an input": "enhance in.tif -o in.tif --overwrite",
        "bits must be": "enhance in.tif --format png --bits 32",
        "written as": "enhance in.tif -o out.jpg",
        "in.tif: a mask has two values": "mend in.tif",
    }.items():
        with pytest.raises(rt.InputError, match=cause):
            run(line)


def test_folders_chain_and_a_bad_file_costs_only_itself(run, drawing, tmp_path, capsys):
    for name in ("in/a.png", "in/a.tif", "in/more/a.png"):
        rt.write_image(name, drawing)
    (tmp_path / "in/broken.png").write_text("no image")
    assert run("enhance in -o lines --format png") == 3
    assert "broken.png: not in a known image format" in capsys.readouterr().err
    assert run("mend lines -o mended --threshold 0.4 --no-picture") == 0
    tables = sorted((tmp_path / "mended").glob("*.csv"))
    assert len(tables) == len(list((tmp_path / "mended").glob("*.png"))) == 3
    header, row = tables[0].read_text().splitlines()
    assert header == "link,x0,y0,x1,y1,length,width,probability,to_side"
    assert 10 < float(row.split(",")[5]) < 16  # of 16 px, as enhancing lengthens the lines


def test_ranks_share_images_or_the_tiles_of_one(shell, drawing, tmp_path):
    strip = np.tile(drawing, 14) + 0.1 * np.random.default_rng(0).standard_normal((50, 1260))
    rt.write_image(tmp_path / "strip.tif", strip)
    done = shell(*COMMAND, "enhance", "strip.tif", "-o", "one.tif", "--no-picture", ranks=2)
    assert done.stdout.count("wrote") == 1, done.stderr
    found = rt.read_image(tmp_path / "one.tif")
    np.testing.assert_allclose(found, rt.enhance(tmp_path / "strip.tif"), atol=1e-5)
    masks = {name: np.rot90(drawing < 0.5, turns) for turns, name in enumerate("abc")}
    for name, mask in masks.items():
        rt.write_image(tmp_path / f"masks/{name}.png", mask)
    done = shell(*COMMAND, "mend", "masks", "-o", "out", "--no-picture", ranks=2)
    assert done.returncode == 0, done.stderr
    for name, mask in masks.items():
        found = rt.read_image(tmp_path / f"out/{name}.mended.png")
        np.testing.assert_array_equal(found, rt.close_gaps(mask).image)


def test_the_picture_shows_the_image_and_marks_the_links(drawing):
    found = rt.close_gaps(drawing, 0.5)
    left, right = rt.figures.before_and_after(drawing, found, "$a_$").axes
    np.testing.assert_array_equal(left.images[0].get_array(), drawing)
    np.testing.assert_array_equal(right.images[0].get_array() == 2, found.added)
    assert right.get_title() == "after: 1 link"

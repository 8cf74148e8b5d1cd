"""Stored results, and the commands `complete` and `contours`."""

import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner
from PIL import Image

import rototrans as rt
from rototrans.cli import app
from rototrans.completion.stimuli import shape_in_noise, spot_image

STORED = Path(__file__).parents[1] / "stored"
SPOTS = 14 * shape_in_noise(20, 15, rng=5) + 80


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command in this process and in tmp_path; return what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        done = CliRunner().invoke(app, line, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    return run


def stored_field():
    model, grid = rt.Model(0.3, 0.1, 2, 0.5), rt.Grid.centred(6, 8, 2)
    return rt.completion_field((-4, 0, 0.3), (4, 0, -0.3, 2), model, grid=grid, time=3)


def stored_contours():
    phi = np.arange(8) * np.pi / 4
    spots = np.vstack([4 * np.column_stack([np.cos(phi), np.sin(phi)]), (0.5, 0)])
    return rt.closed_contours(spots, grid=rt.Grid.centred(6, 8, 1.5))


@pytest.mark.parametrize("make", [stored_field, stored_contours])
def test_a_result_round_trips_and_opens_in_xarray(make, tmp_path):
    result = make()
    result.save(tmp_path / "result.nc")
    xr.testing.assert_identical(rt.load(tmp_path / "result.nc").to_dataset(), result.to_dataset())
    plain = xr.load_dataset(tmp_path / "result.nc")
    assert plain["field"].dims == ("x", "y", "theta")
    assert plain.attrs["sigma"] == result.model.sigma


def test_the_stored_completion_field_opens():
    old, new = rt.load(STORED / "completion.nc"), stored_field()
    assert (old.model, old.time, old.method) == (new.model, 3, "spectral")
    np.testing.assert_allclose(old.field, new.field, atol=2e-3 * float(new.field.max()))
    np.testing.assert_allclose(old.curve(), new.curve(), atol=1e-4)


def test_the_stored_contours_open():
    old = rt.load(STORED / "contours.nc")
    assert old.contours == [list(range(8))]
    np.testing.assert_allclose(old.saliency[:8], 1 / 8, rtol=0.05)
    np.testing.assert_allclose(np.hypot(*old.curves[0].T), 4, rtol=0.01)
    assert old.marginal.sel(x=3, y=3) > 10 * old.marginal.sel(x=0, y=0)
    with pytest.raises(rt.InputError, match="a completion field is needed"):
        rt.CompletionField.load(STORED / "contours.nc")


def test_complete_reads_degrees_and_writes_its_files(command):
    Path("from.csv").write_text("\ufeffx;y;angle;weight\r\n10,5;20;30;2\r\n", encoding="utf-8")
    Path("to.txt").write_text("40 20 -30\n")
    Image.new("L", (50, 40), 200).save("behind.png")
    command("complete from.csv to.txt --degrees --sigma 0.2 --time 5 --image behind.png -o out")
    result = rt.load("out/completion.nc")
    np.testing.assert_allclose(result.sources, [(10.5, 20, np.pi / 6, 2)])
    assert (result.model.sigma, result.time) == (0.2, 5)
    assert Image.open("out/completion.png").width > 500
    with pytest.raises(rt.InputError, match="--overwrite"):
        command("complete from.csv to.txt --degrees -o out")


def test_contours_writes_a_table_that_it_can_read(command):
    np.savetxt("spots.csv", SPOTS, delimiter=",", header="x,y", comments="")
    assert "contour 0: 20 spots" in command("contours spots.csv -o out")
    table = np.genfromtxt("out/contours.csv", delimiter=",", names=True)
    assert table["spot"].tolist() == rt.load("out/contours.nc").contours[0] == list(range(20))
    np.testing.assert_array_equal(table["x"], SPOTS[:20, 0])
    assert Image.open("out/contours.png").width > 500
    assert "contour 0: 20 spots" in command("contours out/contours.csv --sigma 0.1 -o again")
    assert rt.load("again/contours.nc").model.sigma == 0.1


@pytest.mark.parametrize("style", ["light on dark", "dark on light", "opaque on clear"])
def test_contours_finds_spots_of_any_shade(command, style):
    ink = (255 * spot_image(SPOTS, (160, 160), 1.5).clip(max=1)).astype(np.uint8)
    pixels = {
        "light on dark": ink,
        "dark on light": 255 - ink,
        "opaque on clear": np.dstack([0 * ink] * 3 + [np.where(ink > 80, 255, 0 * ink)]),
    }
    Image.fromarray(pixels[style]).save("spots.png")
    printed = command("contours spots.png")
    assert printed.startswith("35 spots")
    assert "contour 0: 20 spots" in printed


def test_contours_takes_the_edges_of_a_solid_shape(command):
    y, x = np.mgrid[:120, :120]
    disc = np.clip(25 - np.hypot(x - 60, y - 50), 0, 1)
    Image.fromarray((200 * disc).astype(np.uint8)).save("disc.png")
    assert "detecting its edges" in command("contours disc.png -o out")
    (curve,) = rt.load("out/contours.nc").curves
    np.testing.assert_allclose(np.hypot(*(curve - (60, 69)).T), 24.5, atol=1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("contours two.csv", "two.csv: a closed contour needs at least 3 distinct spots"),
        ("contours black.png", "black.png: the image is 0 everywhere"),
        ("contours absent.csv", "absent.csv: cannot read it"),
        ("complete two.csv two.csv", "two.csv: oriented points need a column theta"),
    ],
)
def test_a_bad_file_is_named(command, line, message):
    Path("two.csv").write_text("x,y\n0,0\n1,1\n")
    Image.new("L", (30, 30)).save("black.png")
    with pytest.raises(rt.InputError, match=re.escape(message)):
        command(line)
    assert not Path("results").exists()


def test_under_mpirun_one_rank_writes_and_an_error_ends_all(shell, tmp_path):
    np.savetxt(tmp_path / "spots.txt", SPOTS)
    done = shell("rototrans", "contours", "spots.txt", ranks=2)
    assert done.stdout.count("contour 0: 20 spots") == 1, done.stderr
    failed = shell("rototrans", "complete", "spots.txt", "spots.txt", ranks=2)
    assert failed.returncode != 0
    assert failed.stderr.count("need a column theta") == 1


def test_neither_dolfinx_nor_mpi_is_needed(script):
    printed = script(
        """
        import sys
        sys.modules.update(dict.fromkeys(["dolfinx", "mpi4py", "petsc4py", "gmsh"]))
        import rototrans as rt
        rt.solve(rt.Model(0.3, 0.1), method="spectral")
        rt.completion_field((0, 0, 0), (1, 0, 0))
        print(rt.closed_contours([(0, 0), (1, 0), (1, 1), (0, 1)]).contours)
        try:
            rt.completion_field((0, 0, 0), (1, 0, 0), method="fem")
        except rt.MissingDependencyError as error:
            print(error)
        """
    )
    assert printed.startswith("[[0, 1, 2, 3]]\nfinite elements need dolfinx")

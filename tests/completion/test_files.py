"""Stored results, and the commands `complete` and `contours`."""

import pickle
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


def open_curve():
    return rt.open_contours(spot_image(SPOTS[:10], (160, 160)), grid=rt.Grid.centred(6, 8, 1.5))


def eigenproblem():
    return rt.saliency(SPOTS, grid=rt.Grid((0, 160), (0, 160), 8, 8))


@pytest.mark.parametrize("make", [stored_field, stored_contours, open_curve, eigenproblem])
def test_a_result_round_trips_and_opens_in_xarray(make, tmp_path):
    result = pickle.loads(pickle.dumps(make()))
    result.save(tmp_path / "result.nc")
    loaded = pickle.loads(pickle.dumps(rt.load(tmp_path / "result.nc")))
    assert type(loaded) is type(result)
    xr.testing.assert_identical(loaded.to_dataset(), result.to_dataset())
    plain = xr.load_dataset(tmp_path / "result.nc", engine="h5netcdf")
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
    assert old.eigenvalue == pytest.approx(5.0957708e-07)
    assert old.eigensource.shape == old.eigensink.shape == (9, 8)
    assert set(old.to_dataset()) == set(xr.load_dataset(STORED / "contours.nc", engine="h5netcdf"))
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
    assert rt.read_image("out/completion.png").shape[1] > 500
    with pytest.raises(rt.InputError, match="--overwrite"):
        command("complete from.csv to.txt --degrees -o out")


def test_contours_writes_a_table_that_it_can_read(command):
    np.savetxt("spots.csv", SPOTS, delimiter=",", header="x,y", comments="")
    assert "contour 0: 20 spots" in command("contours spots.csv -o out")
    table = np.genfromtxt("out/contours.csv", delimiter=",", names=True)
    assert table["spot"].tolist() == rt.load("out/contours.nc").contours[0] == list(range(20))
    np.testing.assert_array_equal(table["x"], SPOTS[:20, 0])
    assert rt.read_image("out/contours.png").shape[1] > 500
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
    assert "read as edges" in command("contours disc.png -o out")
    (curve,) = rt.load("out/contours.nc").curves
    np.testing.assert_allclose(np.hypot(*(curve - (60, 69)).T), 24.5, atol=1)
    labels = np.asarray(Image.open("out/labels.png"))
    assert labels.max() == 1
    assert np.mean(labels != (disc > 0.5)) < 0.01


def test_contours_finds_open_curves_with_the_detectors_options(command):
    y, x = np.mgrid[:100, :140]
    Image.fromarray(np.uint8(200 * np.clip(y - 50 - 20 * np.sin(x / 25), 0, 1))).save("hill.png")
    assert "wrote 1 contour" in command("contours hill.png --open --filter-width 3 -o out")
    found = rt.load("out/contours.nc")
    assert found.spots[:, 0].min() == 10  # the wider filter's margin
    rows, columns = np.nonzero(np.asarray(Image.open("out/labels.png")))
    np.testing.assert_allclose(rows, 50.5 + 20 * np.sin(columns / 25), atol=2)
    assert np.ptp(columns) > 110


def test_what_is_not_significant_is_not_counted_or_written(command):
    np.savetxt("noise.txt", np.random.default_rng(0).random((60, 2)))
    printed = command("contours noise.txt -o out")
    assert "no contour found" in printed
    assert "wrote 0 contour" in printed
    assert len(Path("out/contours.csv").read_text().splitlines()) == 1
    assert not np.asarray(Image.open("out/labels.png")).any()


def test_contours_solves_the_eigenproblem_with_a_stored_model(command):
    np.savetxt("spots.txt", SPOTS)
    rt.saliency(SPOTS, rt.Model(0.1, 0.3, alpha=1.5), grid=rt.Grid.centred(2, 4)).save("prior.nc")
    assert "leading eigenvalue" in command("contours spots.txt --saliency --model prior.nc -o out")
    found = rt.load("out/saliency.nc")
    assert (found.model.sigma, found.model.alpha) == (0.1, 1.5)
    assert np.argsort(-found.saliency)[:20].max() == 19


def test_complete_bridges_the_gap_in_an_image_as_python_does(command):
    pixels = np.full((60, 120), 255, np.uint8)
    pixels[19:22, 5:45] = pixels[19:22, 75:115] = 0
    Image.fromarray(pixels).save("broken.png")
    assert "4 source(s)" in command("complete broken.png -o out")
    field = rt.load("out/completion.nc").marginal
    assert field.interp(x=60, y=39) > 20 * field.interp(x=60, y=25)
    xr.testing.assert_allclose(field, rt.completion_field("broken.png").marginal)


def test_calls_read_paths_as_the_commands_do(tmp_path):
    (tmp_path / "from.csv").write_text("x,y,theta_deg\n0,0,30\n")
    (tmp_path / "to.csv").write_text("x,y,theta_deg\n9,0,-30\n")
    result = rt.completion_field(tmp_path / "from.csv", tmp_path / "to.csv")
    np.testing.assert_allclose(result.sinks, [(9, 0, -np.pi / 6, 1)])
    np.savetxt(tmp_path / "spots.csv", np.c_[SPOTS, np.arange(35) > 0], header="x y weight")
    assert rt.closed_contours(tmp_path / "spots.csv").contours[0] == list(range(1, 20))


def test_a_forked_worker_can_trace_after_its_parent(script):
    printed = script(
        """
        import multiprocessing, numpy as np, rototrans as rt
        from concurrent.futures import ProcessPoolExecutor
        from rototrans.completion.stimuli import shape_in_noise

        def work(seed):
            found = rt.closed_contours(shape_in_noise(rng=seed))
            return found.count, found.field.ndim, found.eigenvalue > 0

        np.ones((300, 300)) @ np.ones((300, 300))  # starts the threads that a fork loses
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            print(work(0), *pool.map(work, [1]))
        """,
        env={"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"},
    )
    assert printed == "(1, 3, True) (1, 3, True)\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("contours two.csv", "two.csv: a contour needs at least 3 distinct spots"),
        ("contours black.png", "black.png: the image is 0 everywhere"),
        ("contours two.csv --quantile 0.5", "two.csv: it is a table"),
        ("complete two.csv", "two.csv: a table of sources needs a table of sinks"),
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

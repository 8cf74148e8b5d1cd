"""analyze, fit and report as users run them, and the notebook."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import rototrans as rt
from rototrans import analysis
from rototrans.cli import app
from rototrans.figures.common import NotebookFigure

FILES = ["control.nc", "edges.png", "fit.json", "fit.nc", "histogram.nc", "mesh.png", "model.nc"]
FILES += ["report.html"]
SMALL = {"radius": 12, "tol": 0.1, "fixed": {"alpha": 2}, "bootstrap": 0, "sensitivity": False}


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for seed in range(5):
        image = rt.simulate_image(0.2, shape=(256, 256), style="line", rng=seed)
        Image.fromarray(np.clip(60 + 100 * image, 0, 255).astype("u1")).save(folder / f"{seed}.png")
    return folder


def test_analyze_with_no_arguments_fits_the_sample(shell, tmp_path):
    done = shell("rototrans", "analyze")
    assert done.returncode == 0, done.stderr
    folder = tmp_path / "results"
    assert sorted(path.name for path in folder.glob("[!.]*")) == FILES
    fit, model = rt.load(folder / "fit.nc"), rt.load(folder / "model.nc")
    assert (fit.sigma, fit.alpha, fit.correlation_length) == pytest.approx(
        (0.178, 0.67, 63), rel=0.03
    )
    assert fit.relative_error < fit.background_error / 3
    assert (model.model, model.method, model.boundary) == (fit.model, "fem", "neumann")
    assert model.grid == fit.grid
    assert fit.rivals["finite_elements"].relative_error == pytest.approx(
        fit.relative_error, rel=0.05
    )
    assert rt.load(folder / "control.nc").status == "no contour signal"
    assert fit.summary() in done.stdout
    assert all(f"{stage} " in done.stdout.split("Time:")[1] for stage in ("histogram", "solve"))
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "The contours run straight and turn at corners" in page
    assert "rightly give no estimate" in page
    assert all(f'id="{part}"' in page for part in ("mesh", "edges", "rival_models", "elements"))


def test_the_commands_agree_on_two_ranks_and_print_once(shell, photos, tmp_path):
    (photos / "broken.png").write_bytes(b"no image")
    options = ["--radius=12", "--tol=.1", "--bootstrap=20"]
    done = shell("rototrans", "analyze", photos, *options, "-o", "out", ranks=2)
    assert done.returncode == 3, done.stderr
    assert done.stdout.count("95% interval") == done.stderr.count("broken.png") == 1
    serial = rt.fit(rt.cooccurrence(sorted(photos.glob("?.png")), radius=12), bootstrap=0)
    assert rt.load(tmp_path / "out" / "fit.nc").sigma == pytest.approx(serial.sigma, rel=1e-6)
    done = shell("rototrans", "compare", "out", "out/fit.nc", "--json", ranks=2)
    assert json.loads(done.stdout)["sigma"]["change"] == pytest.approx(1)
    done = shell("rototrans", "fit", "out", "--json", "--bootstrap=0", ranks=2)
    assert json.loads(done.stdout)["sigma"] == pytest.approx(serial.sigma, rel=1e-6)
    done = shell("rototrans", "report", "out", "--no-mesh", ranks=2)
    assert done.stdout == "wrote report.html\n"
    assert "broken.png" in (tmp_path / "report.html").read_text(encoding="utf-8")
    done = shell("rototrans", "fit", "out", "--inner-radius=40", ranks=2)
    assert done.returncode == 1 and done.stderr.count("\n") == 1


def test_analyze_varies_the_threshold(photos):
    done = rt.analyze(photos, vary_threshold=True, control=False, **SMALL)
    rows = {row.value: row.sigma for row in done.fit.sensitivity}
    assert list(rows) == ["0.8", "0.9", "0.95", "0.98"]
    assert rows["0.9"] == done.fit.sigma
    assert (
        rows["0.95"]
        == rt.fit(
            rt.cooccurrence(photos, quantile=0.95, radius=12), fixed={"alpha": 2}, bootstrap=0
        ).sigma
    )


@pytest.fixture
def blank_report(monkeypatch):
    """Where the stages matter and the figures do not."""
    monkeypatch.setattr("rototrans.figures.report._figures", lambda *_: {"edges": NotebookFigure})


def test_analyze_goes_on_after_a_kill_at_each_stage(photos, tmp_path, monkeypatch, blank_report):
    monkeypatch.chdir(tmp_path)
    calls = []

    def once(name):
        work = getattr(analysis, name)

        def killed_the_first_time(*arguments, **options):
            calls.append(name)
            if calls.count(name) == 1:
                raise KeyboardInterrupt
            return work(*arguments, **options)

        monkeypatch.setattr(analysis, name, killed_the_first_time)

    for name in (
        stages := ["cooccurrence", "fit", "scrambled_histogram", "solve_fitted", "write_report"]
    ):
        once(name)
    for _ in stages:
        with pytest.raises(KeyboardInterrupt):
            rt.analyze(photos, True, **SMALL)
    with pytest.raises(rt.InputError, match="exists"):
        rt.analyze(photos, "results", **SMALL | {"inner_radius": 5})
    with pytest.raises(rt.InputError, match="exists"):
        rt.analyze(sorted(photos.iterdir())[1:], "results", **SMALL)
    done = rt.analyze(photos, True, **SMALL)
    assert [calls.count(name) for name in stages] == [2, 3, 2, 2, 2]  # the control is a fit too
    assert sorted(path.name for path in Path("results").glob("[!.]*")) == FILES
    assert done.fit.sigma == pytest.approx(0.2, rel=0.15) and "finite_elements" in done.fit.rivals
    assert 'id="mesh"' in Path("results/report.html").read_text(encoding="utf-8")


def test_analyze_takes_a_finished_histogram(histogram, tmp_path, blank_report):
    histogram.save(stored := tmp_path / "histogram.nc")
    options = ["--fix=alpha=2", "--tol=.1", "--bootstrap=0", "--no-sensitivity", "-o", tmp_path]
    with pytest.raises(rt.InputError, match="quantile cannot apply"):
        invoke("analyze", stored, "--quantile=0.5", *options)
    invoke("analyze", stored, "--pixel-size=4 nm", *options)
    assert rt.load(tmp_path / "fit.nc").sigma == pytest.approx(0.075, rel=0.05)
    assert rt.load(stored).pixel_size is None and not (tmp_path / "control.nc").exists()


def test_no_model_is_solved_or_left_over_where_there_are_no_contours(tmp_path, blank_report):
    (tmp_path / "model.nc").write_text("older")
    noise = np.random.default_rng(0).random((128, 128))
    found = rt.analyze(noise, tmp_path, overwrite=True, **SMALL)
    assert found.solution is None and not (tmp_path / "model.nc").exists()
    assert "No contours could be measured" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_compare_takes_files_and_refuses_unlike_measurements(scenes, result, tmp_path):
    rng = np.random.default_rng(5)
    wiggly = [rt.simulate_edges(0.3, 40, clutter=1, rng=rng) for _ in range(6)]
    rt.cooccurrence(wiggly, radius=20).save(tmp_path / "b.nc")
    result.save(tmp_path / "a.nc")
    text = invoke("compare", tmp_path / "a.nc", tmp_path / "b.nc", "--bootstrap=20").output
    assert text.startswith("The sets differ in correlation length and σ\n")
    for other, message in (
        (rt.cooccurrence(scenes, radius=12), "radius 20.* radius 12"),
        (rt.cooccurrence(scenes[:3], radius=20), "has 3 independent images"),
    ):
        with pytest.raises(rt.InputError, match=message):
            rt.compare(result, other, bootstrap=0)


def test_analyze_refuses_before_it_counts(tmp_path):
    with pytest.raises(rt.InputError, match="tol"):
        rt.analyze(tmp_path / "absent", tol=5)
    with pytest.raises(rt.InputError, match="bins are left"):
        rt.analyze(tmp_path / "absent", inner_radius=40)
    (tmp_path / "fit.nc").write_text("mine")
    with pytest.raises(rt.InputError, match="exists"):
        rt.analyze(None, tmp_path)
    with pytest.raises(rt.InputError, match="absent"):
        rt.analyze(tmp_path / "absent", tmp_path, overwrite=True)
    assert (tmp_path / "fit.nc").read_text() == "mine"


def test_fit_passes_its_options_on(histogram, tmp_path):
    histogram.save(tmp_path / "h.nc")
    np.save(tmp_path / "mask.npy", mask := np.arange(41 * 41).reshape(41, 41) % 3 > 0)
    options = [
        "--fix=source-width=0.9",
        "--free=decay",
        "--bound=decay=0.01:0.1",
        "--inner-radius=3",
    ]
    options += ["--mask", tmp_path / "mask.npy", "--no-sensitivity", "--seed", 4]
    invoke("fit", tmp_path / "h.nc", *options, "-o", tmp_path / "fit.json")
    same = {"fixed": {"source_width": 0.9}, "free": ["decay"], "bounds": {"decay": (0.01, 0.1)}}
    expected = rt.fit(histogram, **same, inner_radius=3, mask=mask, sensitivity=False, rng=4)
    assert json.loads((tmp_path / "fit.json").read_text()) == expected.to_dict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.nc", "absent.nc: no such file"),
        ("fit h.nc --fix decay", "NAME=VALUE"),
        ("fit h.nc --bound sigma=1", "NAME=LOW:HIGH"),
        ("fit h.nc --mask h.nc", "h.nc: cannot read it as a .npy"),
        ("fit h.nc -o h.nc --overwrite", "is an input"),
        ("report h.nc", "holds a histogram, but a fit"),
    ],
)
def test_bad_input_is_named(histogram, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    histogram.save("h.nc")
    with pytest.raises(rt.InputError, match=message):
        invoke(*arguments.split())


def test_results_that_appear_during_the_count_are_not_overwritten(tmp_path):
    def other_job(*_):
        (tmp_path / "fit.json").write_text("theirs")

    with pytest.raises(rt.InputError, match=r"fit\.json exists"):
        rt.analyze([rt.simulate_edges(0.2, rng=0)], tmp_path, progress=other_job, **SMALL)
    assert (tmp_path / "fit.json").read_text() == "theirs"

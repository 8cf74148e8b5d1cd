"""analyze, fit and report as users run them, and the notebook."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import rototrans as rt
from rototrans.cli import app

FILES = ["fit.json", "fit.nc", "histogram.nc", "model.nc", "report.html"]
SMALL = {"radius": 12, "tol": 0.05}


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
    assert sorted(path.name for path in folder.iterdir()) == FILES
    fit, model = rt.load(folder / "fit.nc"), rt.load(folder / "model.nc")
    assert fit.sigma_interval[0] < fit.sigma < fit.sigma_interval[1] < 0.3
    assert fit.relative_error < fit.background_error / 3
    assert (model.model, model.method, model.boundary) == (fit.model, "fem", "neumann")
    assert fit.sensitivity[-1].label == "method finite elements"
    assert fit.sensitivity[-1].sigma == pytest.approx(fit.sigma, rel=0.05)
    assert fit.summary() in done.stdout
    assert all(f"{stage} " in done.stdout.split("Time:")[1] for stage in ("histogram", "solve"))
    assert 'id="mesh_cut"' in (folder / "report.html").read_text(encoding="utf-8")


def test_the_commands_agree_on_two_ranks_and_print_once(shell, photos, tmp_path):
    (photos / "broken.png").write_bytes(b"no image")
    done = shell("rototrans", "analyze", photos, "--radius=12", "--tol=.05", "-o", "out", ranks=2)
    assert done.returncode == 3, done.stderr
    assert done.stdout.count("95% interval") == done.stderr.count("broken.png") == 1
    serial = rt.fit(rt.cooccurrence(sorted(photos.glob("?.png")), radius=12))
    assert rt.load(tmp_path / "out" / "fit.nc").sigma == pytest.approx(serial.sigma, rel=1e-6)
    done = shell("rototrans", "fit", "out", "--json", ranks=2)
    assert json.loads(done.stdout)["sigma"] == pytest.approx(serial.sigma, rel=1e-6)
    done = shell("rototrans", "report", "out", "--no-mesh", ranks=2)
    assert done.stdout == "wrote report.html\n"
    assert "broken.png" in (tmp_path / "report.html").read_text(encoding="utf-8")
    done = shell("rototrans", "fit", "out", "--inner-radius=40", ranks=2)
    assert done.returncode == 1 and done.stderr.count("\n") == 1


def test_analyze_varies_the_threshold(photos):
    analysis = rt.analyze(photos, vary_threshold=True, sensitivity=False, **SMALL)
    rows = {row.value: row.sigma for row in analysis.fit.sensitivity}
    assert list(rows) == ["0.8", "0.9", "0.95", "0.98"]
    assert rows["0.9"] == analysis.fit.sigma
    assert rows["0.95"] == rt.fit(rt.cooccurrence(photos, quantile=0.95, radius=12)).sigma


def test_a_sweep_past_its_limit_costs_one_row_and_not_the_result(photos, monkeypatch):
    monkeypatch.setattr("rototrans.solvers.reduction.MAX_FAMILY_POINTS", 10)
    fit = rt.analyze(photos, bootstrap=0, **SMALL).fit
    assert fit.sigma == pytest.approx(0.2, rel=0.15)
    assert "over a sweep's limit" in fit.sensitivity[-1].status


def test_analyze_refuses_before_it_counts(tmp_path):
    with pytest.raises(rt.InputError, match="tol"):
        rt.analyze(tmp_path / "absent", tol=5)
    with pytest.raises(rt.InputError, match="bins are left"):
        rt.analyze(tmp_path / "absent", inner_radius=40)
    (tmp_path / "fit.nc").write_text("mine")
    with pytest.raises(rt.InputError, match="exists"):
        rt.analyze(tmp_path / "absent", tmp_path)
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
        ("fit h.nc -o h.nc --overwrite", "the histogram itself"),
        ("report h.nc", "holds a histogram, but a fit"),
    ],
)
def test_bad_input_is_named(histogram, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    histogram.save("h.nc")
    with pytest.raises(rt.InputError, match=message):
        invoke(*arguments.split())


def test_the_notebook_runs(tmp_path, monkeypatch):
    path = Path(__file__).parents[2] / "examples" / "fitting.ipynb"
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["known"].sigma == pytest.approx(0.15, rel=0.05)
    assert names["solved"].x[0] == pytest.approx(names["known"].sigma, rel=0.01)
    assert (tmp_path / "report.html").stat().st_size > 100_000


def test_results_that_appear_during_the_count_are_not_overwritten(tmp_path):
    def other_job(*_):
        (tmp_path / "fit.json").write_text("theirs")

    with pytest.raises(rt.InputError, match=r"fit\.json exists"):
        rt.analyze([rt.simulate_edges(0.2, rng=0)], tmp_path, progress=other_job)
    assert (tmp_path / "fit.json").read_text() == "theirs"

"""Every command keeps to the rules for outputs."""

import shutil
from pathlib import Path

import click
import numpy as np
import pytest
from PIL import Image

import rototrans as rt
from rototrans.cli import app
from rototrans.files.ledger import own_results
from rototrans.files.outputs import Outputs

STORED = Path(__file__).parents[1] / "stored"
SMALL = "--sigma 3 --decay 0.3 --source-width 2 --radius 8 --tol 0.05"
QUICK_FIT = "--bootstrap 0 --no-sensitivity"
# A quick line for each command, and the input that it must not replace.
LINES = {
    "analyze": (
        f"edges.csv --radius 8 --angles 16 --tol 0.05 --fix alpha=2 {QUICK_FIT}",
        "edges.csv",
    ),
    "complete": ("from.csv to.csv", "to.csv"),
    "contours": ("ring.csv", "ring.csv"),
    "enhance": ("line.png", "line.png"),
    "mend": ("line.png", "line.png"),
    "evolve": (f"1 --method spectral --sources from.csv {SMALL}", "from.csv"),
    "fit": (f"counts.nc {QUICK_FIT}", "counts.nc"),
    "histogram": ("line.png --radius 4", "line.png"),
    "mesh": (SMALL, None),
    "report": ("fitted.nc --no-mesh", "fitted.nc"),
    "solve": (f"--method spectral --sources from.csv {SMALL}", "from.csv"),
}
NEED_DOLFINX = ("analyze", "mesh")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    line = np.zeros((64, 64), np.uint8)
    line[30:33, 5:25] = line[30:33, 35:60] = 255
    Image.fromarray(line).save(folder / "line.png")
    edges, turns = rt.simulate_edges(0.2, shape=(256, 256), rng=0), np.arange(10) * np.pi / 5
    tables = {
        "edges": np.c_[edges.x, edges.y, edges.theta],
        "ring": 20 * np.c_[np.cos(turns), np.sin(turns)],
        "from": np.array([[0, 0, 0.3]]),
        "to": np.array([[20, 0, -0.3]]),
    }
    for name, rows in tables.items():
        header = ",".join(["x", "y", "theta"][: rows.shape[1]])
        np.savetxt(folder / f"{name}.csv", rows, delimiter=",", header=header, comments="")
    rt.cooccurrence([edges], radius=8, angles=16).save(folder / "counts.nc")
    shutil.copy(STORED / "fit.nc", folder / "fitted.nc")
    return folder


def run(line):
    with app.make_context("rototrans", line.split()) as context:
        try:
            app.invoke(context)
        except click.exceptions.Exit as done:
            assert done.exit_code == 0


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.finite_elements] * (name in NEED_DOLFINX))
        for name, command in app.commands.items()
        if any(option.name == "output" for option in command.params)
    ],
)
def test_a_command_keeps_to_the_rules(name, inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    arguments, source = LINES[name]
    line, published, publish = f"{name} {arguments} -o out", set(), Outputs._publish

    def record(outputs, draft, path):
        published.add(path)
        publish(outputs, draft, path)

    monkeypatch.setattr(Outputs, "_publish", record)
    run(line)
    written = {path for path in Path("out").iterdir() if path.name != ".rototrans-results"}
    assert written and written == published  # so each was checked as it appeared
    data = {str(path) for path in written if path.suffix in (".png", ".tif", ".csv")}
    assert own_results(map(str, written)) == data

    Path("out").rename("first")
    Path("out").mkdir()
    for path in written:  # each name alone is enough to stop it, before any work
        path.write_text("precious")
        with pytest.raises(rt.InputError, match="exists; choose"):
            run(line)
        assert path.read_text() == "precious"
        path.unlink()
        if source:
            path.hardlink_to(source)
            with pytest.raises(rt.InputError, match="is an input"):
                run(f"{line} --overwrite")
            path.unlink()
    assert list(Path("out").iterdir()) == []

"""The notebook stores no outputs, runs, and finds what its text says."""

import json
from pathlib import Path

import pytest
from matplotlib import pyplot

NOTEBOOK = Path(__file__).parents[2] / "examples" / "tour.ipynb"


@pytest.mark.finite_elements
def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            assert not cell["outputs"]
            exec("".join(cell["source"]), names)
            pyplot.close("all")
    assert names["error"] < 0.02
    bent = names["bent"].forward
    assert bent.where(bent.y > 0).sum() > 2 * bent.where(bent.y < 0).sum()
    assert names["known"].sigma == pytest.approx(0.15, rel=0.05)
    assert names["solved"].x[0] == pytest.approx(names["known"].sigma, rel=0.01)
    assert (tmp_path / "report.html").stat().st_size > 100_000
    assert names["coins"].count == 24
    assert names["mended"].added.any()

"""The figures, and the report in a real browser."""

import itertools
import json
import os
import re
import shutil
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from matplotlib.figure import Figure

import rototrans as rt
from rototrans.figures.mesh import cut
from rototrans.figures.surfaces import surface_meshes

OF_FIELDS = ["side_by_side", "slice_mass", "isocontours", "isosurfaces"]
OF_FIELDS += ["association_field", "cocircular_pattern"]
PANELS = dict(zip(OF_FIELDS, (4, 1, 12, 4, 3, 2), strict=True))
PANELS |= {"residuals": 5, "error_curve": 1, "sensitivity": 3, "mixture_distribution": 1}
PANELS |= {"rival_models": 12}
NAME = '<img src=x onerror="document.title=1"> $\\frac$ {{ 7*7 }} </script>.png'

PROBE = """<script>
window.onerror = (message) => (document.title = message);
window.onload = async () => {
  const canvas = document.querySelector("#viewer canvas");
  const look = async () => {
    await new Promise((done) => setTimeout(done, 50));
    const data = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    const count = (s) => data.filter((v, i) => i % 4 == 0 && s * (v - data[i + 2]) > 40).length;
    return { red: count(1), blue: count(-1) };
  };
  const seen = { first: await look() };
  for (const [type, clientX] of [["pointerdown", 0], ["pointermove", 90], ["pointerup", 90]])
    canvas.dispatchEvent(new PointerEvent(type, { clientX, bubbles: true }));
  seen.dragged = await look();
  document.querySelector("#toggles input").click();
  seen.toggled = await look();
  seen.widths = [...document.images].map((image) => image.naturalWidth);
  seen.requests = performance.getEntriesByType("resource").length;
  seen.name = document.querySelector("#sources td").textContent;
  seen.title = document.title;
  document.body.textContent = JSON.stringify(seen);
};
</script>"""


def contents(axes):
    """What the figures draw on their own axes is checked in test_figure_contents.py."""
    return axes.get_title(), len(axes.lines), len(axes.images), len(axes.collections)


@pytest.mark.parametrize("name", PANELS)
def test_each_figure_draws_on_the_callers_axes(result, name):
    figure, count = Figure(), PANELS[name]
    solid = {"isosurfaces": 2}.get(name, 0)
    axes = [
        figure.add_subplot(4, 4, i + 1, projection="3d" if i < solid else None)
        for i in range(count)
    ]
    assert getattr(rt.figures, name)(result, axes=axes) is figure
    own = getattr(rt.figures, name)(result).axes[:count]
    assert sorted(map(contents, axes)) == sorted(map(contents, own))
    assert axes[-1].get_xlabel() in {"x (px)", "y (px)", "θ (rad)", "σ (rad/√px)", "α"}
    with pytest.raises(rt.InputError, match=f"needs {count} matplotlib axes"):
        getattr(rt.figures, name)(result, axes=[*axes, axes[0]])


@pytest.mark.parametrize("name", OF_FIELDS)
def test_histograms_and_solutions_are_drawn_too(histogram, name):
    solution = rt.solve(rt.Model(0.2, 0.05), method="spectral", grid=rt.Grid.centred(8, 4))
    for shown, reach in ((histogram, 20), (solution.forward, 8)):
        panel = getattr(rt.figures, name)(shown).axes[0]
        if panel.get_xlabel() == "x (px)":
            assert panel.get_xlim() == pytest.approx((-reach, reach), abs=0.5)
        else:
            assert panel.get_xlabel() in ("θ (rad)", "")
    with pytest.raises(rt.InputError, match="needs a fit"):
        getattr(rt.figures, name)(np.ones((3, 3, 3)))


def test_the_rivals_and_the_sensitivity_show_the_fits_own_numbers(result):
    top = rt.figures.rival_models(result).axes[:4]
    titles = [panel.get_title().splitlines()[0] for panel in top]
    assert titles == ["histogram", "the paper's σ", "Mumford's model", "this fit"]
    for panel, field in ((top[0], result.density), (top[1], result.rivals["paper"].prediction)):
        assert panel.images[0].get_array()[20, 28] == pytest.approx(
            max(field.sel(x=8, y=0, theta=0).item(), panel.images[0].norm.vmin)
        )
    dots = rt.figures.sensitivity(result).axes[1].lines[0].get_xdata()
    np.testing.assert_array_equal(dots, [row.sigma for row in result.sensitivity])


def test_slice_masses_are_the_histograms(result, histogram):
    theta, mass = rt.figures.slice_mass(result).axes[0].lines[0].get_data()
    np.testing.assert_allclose(mass, np.nansum(histogram.density, axis=(0, 1)))
    assert theta[mass.argmax()] == 0


def test_the_isosurface_lies_at_two_percent():
    grid = rt.Grid.centred(20, 128)
    x, y, theta = np.meshgrid(*grid.axes, indexing="ij")
    field = grid.field(np.exp(-((x / 8) ** 2) - (y / 6) ** 2 - (theta / 0.5) ** 2), "blob")
    vertices, _ = surface_meshes(field)["field"]
    np.testing.assert_allclose(np.exp(-np.sum((vertices / [8, 6, 0.5]) ** 2, 1)), 0.02, rtol=0.06)


@pytest.mark.parametrize("height", [0.2, 0.5, 0.9])
def test_the_cut_through_a_cubes_tetrahedra_tiles_a_square(height):
    paths = [
        np.cumsum([np.zeros(3), *order], axis=0) for order in itertools.permutations(np.eye(3))
    ]
    x, y = cut(np.array(paths), 2, height)[0].T
    assert np.abs(
        np.sum(x * np.roll(y, 1, 0) - y * np.roll(x, 1, 0), 0)
    ).sum() / 2 == pytest.approx(1)


def test_the_report_works_offline_in_a_browser(result, histogram, tmp_path, shell):
    if not (browser := shutil.which("chromium")) and not os.getenv("CI"):
        pytest.skip("chromium is not on PATH")
    named = replace(histogram, sources=(histogram.sources[0]._replace(name=NAME),))
    page = tmp_path / "report.html"
    rt.write_report(result, page, histogram=named)
    text = page.read_text(encoding="utf-8")
    assert not re.search(r"""(src|href)=["'](?!data:)""", text)
    page.write_text(text.replace("</head>", PROBE + "</head>"), encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --virtual-time-budget=5000" + " --no-sandbox" * (os.geteuid() == 0)
    done = shell(browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri())
    seen = json.loads(unescape(re.search(r"<body>(.*)</body>", done.stdout, re.S)[1]))
    assert seen["title"].startswith("rototrans: Correlation length ")
    assert seen["name"] == NAME
    assert len(seen["widths"]) == 12 and min(seen["widths"]) > 500
    assert seen["requests"] == 0
    assert min(seen["first"].values()) > 500
    assert seen["dragged"] != seen["first"]
    assert seen["toggled"]["blue"] == 0 and seen["toggled"]["red"] > seen["dragged"]["red"]

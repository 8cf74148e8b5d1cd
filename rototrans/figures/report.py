"""One self-contained HTML page with a fit's numbers and all its figures."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from matplotlib.colors import to_rgb

from rototrans import figures
from rototrans.figures.common import COLOURS
from rototrans.figures.surfaces import LEVEL, surface_meshes
from rototrans.fitting import summary
from rototrans.fitting.result import Fit
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, communicator, on_root, together
from rototrans.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from rototrans.histogram.result import Histogram
    from rototrans.solvers.solution import Solution


def write_report(
    fit: Fit,
    path: PathLike,
    *,
    solution: Solution | None = None,
    histogram: Histogram | None = None,
    comm: Comm = None,
    progress: Progress = silent,
) -> None:
    """Write the page, which opens with no network. Collective: the ranks share the drawing.

    Args:
        solution: From `solve(fit.model)`; adds the cut through its mesh.
        histogram: The one that was fitted; adds its settings and the list of its images.
    """
    if not isinstance(fit, Fit):
        raise InputError(f"a report needs the result of rt.fit; got {type(fit).__name__}")
    comm = communicator(comm)
    names = ["isosurfaces", "isocontours", "side_by_side", "association_field", "residuals"]
    names += ["cocircular_pattern", "slice_mass", "error_curve"]
    names += ["sensitivity"] * bool(fit.sensitivity)
    names += ["mixture_distribution"] * (fit.mixture is not None)
    jobs: dict[str, Callable[[], Any]] = {n: partial(getattr(figures, n), fit) for n in names}
    jobs["fan_of_curves"] = figures.fan_of_curves
    if solution is not None:
        mesh = figures.mesh_cut(solution)
        jobs["mesh_cut"] = lambda: mesh

    mine = {}
    with together(comm):
        for index, name in list(enumerate(jobs))[comm.rank :: comm.size]:
            progress("figures", index, len(jobs))
            mine[name] = base64.b64encode(jobs[name]()._repr_png_()).decode()
    pictures = {name: picture for part in comm.allgather(mine) for name, picture in part.items()}

    def write() -> None:
        with atomic(path) as draft:
            draft.write_text(_page(fit, pictures, solution, histogram), encoding="utf-8")

    on_root(comm, write)
    progress("figures", len(jobs), len(jobs))


def _page(
    fit: Fit, pictures: dict[str, str], solution: Solution | None, histogram: Histogram | None
) -> str:
    loader = jinja2.PackageLoader("rototrans.figures", ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return templates.get_template("report.html").render(
        fit=fit,
        headline=summary.headline(fit),
        tables=summary.tables(fit),
        pictures=pictures,
        scene=_scene(fit),
        level=LEVEL,
        solution=solution,
        sources=histogram.sources if histogram else (),
        settings=asdict(histogram.settings) if histogram and histogram.settings else {},
        version=version("rototrans"),
    )


def _scene(fit: Fit) -> dict[str, Any]:
    """What viewer.js draws: surfaces in a box whose sides run from -1000 to 1000."""
    reach = float(np.abs([fit.grid.x, fit.grid.y]).max())
    meshes = surface_meshes(fit).items()
    surfaces = [
        {
            "label": label,
            "colour": [round(255 * part) for part in to_rgb(colour)],
            "vertices": np.rint(1000 * vertices / [reach, reach, np.pi / 2])
            .astype(int)
            .ravel()
            .tolist(),
            "faces": faces.ravel().tolist(),
        }
        for (label, (vertices, faces)), colour in zip(meshes, COLOURS, strict=True)
    ]
    axes = [f"x = {reach:g} px", f"y = {reach:g} px", "θ = π/2 rad"]
    return {"surfaces": surfaces, "axes": axes}

"""One self-contained HTML page with a fit's numbers and all its figures."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from rototrans import __version__
from rototrans.figures import association, estimates, slices, surfaces
from rototrans.figures.common import COLOURS
from rototrans.figures.edges import edge_overlay
from rototrans.figures.mesh import mesh_cut
from rototrans.fitting import summary
from rototrans.fitting.options import PAPER_SIGMA
from rototrans.fitting.plain_words import in_plain_words
from rototrans.fitting.result import Fit
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, communicator, on_root, together
from rototrans.runtime.progress import Progress, announce, silent

if TYPE_CHECKING:
    from rototrans.histogram.result import Histogram
    from rototrans.solvers.solution import Solution

_DETECTOR = ("filter_width", "support", "quantile", "threshold", "log", "thin", "lines")


def write_report(
    fit: Fit,
    path: PathLike,
    *,
    solution: Solution | None = None,
    histogram: Histogram | None = None,
    control: Fit | None = None,
    image: Any = None,
    drawn: Mapping[str, PathLike] | None = None,
    comm: Comm = None,
    progress: Progress = silent,
) -> None:
    """Write the page, which opens with no network. Collective: the ranks share the drawing.

    Args:
        solution: From `solve(fit.model)`; adds the cut through its mesh.
        histogram: The one that was fitted; adds its settings and the list of its images.
        control: The fit to phase-scrambled copies of the images.
        image: One of the images, as a path or an array, to be shown with its edges.
        drawn: PNG files to show as the "edges" and the "mesh", in place of drawing them.
    """
    if not isinstance(fit, Fit):
        raise InputError(f"a report needs the result of rt.fit; got {type(fit).__name__}")
    comm = communicator(comm)
    jobs = _figures(fit, control)
    if image is not None:
        jobs["edges"] = partial(input_edges, image, histogram)
    if solution is not None and "mesh" not in (drawn or {}):
        with suppress(InputError):  # a stored or spectral solution has no mesh
            mesh = mesh_cut(solution)
            jobs["mesh"] = lambda: mesh

    mine = {}
    with together(comm):
        for index, name in list(enumerate(jobs))[comm.rank :: comm.size]:
            progress("figures", index, len(jobs))
            mine[name] = jobs[name]()._repr_png_()
    pictures = {name: picture for part in comm.allgather(mine) for name, picture in part.items()}

    def write() -> None:
        pictures.update({name: Path(file).read_bytes() for name, file in (drawn or {}).items()})
        page = _page(fit, pictures, solution, histogram, control)
        with atomic(path) as draft:
            draft.write_text(page, encoding="utf-8")

    on_root(comm, write)
    announce(comm, progress, "figures", len(jobs), len(jobs))


def input_edges(image: Any, histogram: Histogram | None, title: str = "") -> Figure:
    """The image with its edges, found as they were for the histogram."""
    settings = histogram and histogram.settings
    options = {name: getattr(settings, name) for name in _DETECTOR} if settings else {}
    return edge_overlay(image, title=title, **options)


def _figures(fit: Fit, control: Fit | None) -> dict[str, Callable[[], Any]]:
    """What draws each figure that the fit has something for."""
    drawing: list[Callable[..., Figure]] = [
        *(surfaces.isosurfaces, slices.isocontours, slices.side_by_side, slices.residuals),
        *(association.association_field, association.cocircular_pattern),
        *(slices.slice_mass, estimates.error_curve),
        *[slices.rival_models] * bool(fit.rivals),
        *[estimates.sensitivity] * bool(fit.sensitivity),
        *[estimates.mixture_distribution] * (fit.mixture is not None),
    ]
    jobs: dict[str, Callable[[], Any]] = {draw.__name__: partial(draw, fit) for draw in drawing}
    if control is not None:
        jobs["beside_control"] = partial(slices.beside_control, fit, control)
    return jobs | {"fan_of_curves": association.fan_of_curves}


def _page(
    fit: Fit,
    pictures: dict[str, bytes],
    solution: Solution | None,
    histogram: Histogram | None,
    control: Fit | None,
) -> str:
    loader = jinja2.PackageLoader("rototrans.figures", ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return templates.get_template("report.html").render(
        fit=fit,
        verdict=in_plain_words(fit, control),
        headline=summary.headline(fit),
        tables=summary.tables(fit),
        models=summary.models(fit),
        paper_sigma=PAPER_SIGMA,
        control=control,
        control_headline=control and summary.headline(control),
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
        scene=_scene(fit),
        level=surfaces.LEVEL,
        solution=solution,
        sources=histogram.sources if histogram else (),
        settings=asdict(histogram.settings) if histogram and histogram.settings else {},
        version=__version__,
    )


def _scene(fit: Fit) -> dict[str, Any]:
    """What viewer.js draws: surfaces in a box whose sides run from -1000 to 1000."""
    reach = fit.lengths.convert("radius", float(np.abs([fit.grid.x, fit.grid.y]).max()))
    meshes = surfaces.surface_meshes(fit).items()
    solids = [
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
    axes = [f"x = {reach:g} {fit.unit}", f"y = {reach:g} {fit.unit}", "θ = π/2 rad"]
    return {"surfaces": solids, "axes": axes}

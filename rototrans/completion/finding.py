"""Closed and open contours among spots."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from rototrans.completion.bridges import WIDTH, add_bridges
from rototrans.completion.chance import toll
from rototrans.completion.contents import Contents, contents_of
from rototrans.completion.graph import link_graph
from rototrans.completion.loops import LoopTracer
from rototrans.completion.plane import display_grid
from rototrans.completion.saliency import SAMPLED, check_options, saliency
from rototrans.completion.spots import Spots
from rototrans.completion.traced import ClosedContours, Contours, OpenContours
from rototrans.completion.tracing import CurveTracer, Trace
from rototrans.completion.turns import WALKS
from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, require_count
from rototrans.runtime.progress import Progress, silent


def closed_contours(
    spots: Any,
    model: Model | None = None,
    *,
    cutoff: float | None = None,
    weights: ArrayLike | None = None,
    resolution: float | None = None,
    max_contours: int | None = None,
    lattice: bool = False,
    grid: Grid | None = None,
    progress: Progress = silent,
) -> ClosedContours:
    """Find the closed contours through spots, most salient first.

    Args:
        spots: Rows of (x, y), (x, y, theta) or (x, y, theta, weight); a table or its path; `Edges`;
            an image or its path; or the result of `read_spots`. Orientations count modulo π.
        model: The random walk whose Green's function gives each link its probability. By default
            each contour learns its own as it is traced, in units of its spacing.
        cutoff: Spots closer than this are not linked.
        weights: The strength of each row.
        resolution: Spots closer than this count as one. By default near-duplicates do.
        max_contours: By default, every contour that chance would not give.
        lattice: For the result's `eigenproblem`; see `saliency`.
        grid: Where to evaluate the field. By default it covers the input.
    """
    contents = contents_of(spots, weights)
    return _find(
        ClosedContours, contents, model, cutoff, resolution, max_contours, lattice, grid, progress
    )


def open_contours(
    spots: Any,
    model: Model | None = None,
    *,
    cutoff: float | None = None,
    weights: ArrayLike | None = None,
    resolution: float | None = None,
    max_contours: int | None = None,
    lattice: bool = False,
    grid: Grid | None = None,
    progress: Progress = silent,
) -> OpenContours:
    """Find the open curves through spots, in order of evidence. See `closed_contours`."""
    contents = contents_of(spots, weights)
    return _find(
        OpenContours, contents, model, cutoff, resolution, max_contours, lattice, grid, progress
    )


@threadpool_limits.wrap(1)  # the matrices are small, and threads that wait for them spin
def _find[Found: Contours](
    kind: type[Found],
    contents: Contents,
    model: Model | None,
    cutoff: float | None,
    resolution: float | None,
    max_contours: int | None,
    lattice: bool,
    grid: Grid | None,
    progress: Progress,
) -> Found:
    check_options(model, cutoff, grid)
    if max_contours is not None:
        require_count("max_contours", max_contours)
    if lattice and contents.relief is None:
        raise InputError("lattice applies to a spot image; leave it out for points and edges")
    kept, owner = contents.distinct(resolution)
    given, spots = contents.spots, contents.spots[kept]
    charge = toll(kind.closed, contents.sampled)
    graph = link_graph(spots, model, cutoff or 0.0, charge, contents.joined(owner))
    tracer = (LoopTracer if kind.closed else CurveTracer)(graph, progress)
    traces = tracer.trace()[:max_contours]
    if not traces:
        raise InputError(
            f"no closed contour passes through these {len(kept)} spots: they lie along a line"
        )

    links = [_links(spots, trace, kind.closed) for trace in traces]
    lengths = [np.hypot(*(one[:, 1, :2] - one[:, 0, :2]).T) for one in links]
    spacings = [float(np.median(one)) for one in lengths]
    share, tangent = np.zeros(len(kept) + 1), np.full(len(kept) + 1, np.nan)  # -1: weight 0
    for trace, one in zip(traces, links, strict=True):
        share[trace.spots] = max(trace.evidence / len(trace.spots), 0.1)
        tangent[trace.spots] = np.append(one[:, 0, 2], one[-1, 1, 2])[: len(trace.spots)]
    share /= share.sum()
    flows = np.repeat([share[trace.spots[0]] for trace in traces], list(map(len, links)))
    # A contour's sense is arbitrary, so the walk that stands for it has no curvature.
    walk = model or WALKS[np.argmax(tracer.belief(traces) * [not w.curvature for w in WALKS])]
    busy = np.vstack(links)[..., :2].reshape(-1, 2)
    usual = display_grid(contents.shape, given.xy, busy, max(spacings), 0.7 * WIDTH * min(spacings))
    grid, blur = grid or usual, usual.step * (SAMPLED if contents.shape else 1.3)
    options = {"cutoff": cutoff, "resolution": resolution, "lattice": lattice, "grid": grid}
    return kind(
        spots=given.xy,
        saliency=share[owner],
        orientation=np.angle(np.exp(2j * (tangent[owner] if given.theta is None else given.theta)))
        / 2,
        model=model or walk.in_units_of(1 / spacings[0]),
        cutoff=cutoff or float(lengths[0].min()),
        reading=contents.reading,
        draw=partial(_field, grid, np.vstack(links), flows, walk, blur, model is None),
        contours=[kept[trace.spots].tolist() for trace in traces],
        evidence=np.array([trace.evidence for trace in traces]),
        significant=np.array([trace.significant for trace in traces]),
        shape=contents.shape,
        solve=partial(saliency, contents, model, **options),
    )


def _links(spots: Spots, trace: Trace, closed: bool) -> np.ndarray:
    """A contour's links as [link, end, (x, y, direction of travel)]."""
    xy = spots.xy[trace.spots]
    if spots.theta is not None:
        theta = spots.theta[trace.spots] + np.pi * (trace.nodes & 1)
    else:  # the tangent of the circle through a spot and its two neighbours
        z = xy @ [1, 1j]
        inverse = 1 / (np.roll(z, -1) - z).conj()
        inverse[-1] *= closed
        theta = np.angle(inverse + np.roll(inverse, 1))
    points = np.column_stack([xy, theta])
    return np.stack([points, np.roll(points, -1, axis=0)], axis=1)[: None if closed else -1]


@threadpool_limits.wrap(1)
def _field(
    grid: Grid, links: np.ndarray, flows: np.ndarray, model: Model, blur: float, per_link: bool
) -> xr.DataArray:
    field = np.zeros(grid.shape, np.float32)
    add_bridges(field, grid, links, flows / 2, model, blur, per_link)
    senses = field.reshape(*grid.shape[:2], 2, -1)  # half of the contours run the other way
    senses[:, :, 0] += senses[:, :, 1]
    senses[:, :, 1] = senses[:, :, 0]
    return grid.field(field, "field")

"""Stochastic completion fields (Williams and Jacobs 1997): source field × sink field."""

import math
import os
from typing import Any

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from rototrans.completion.options import ANGLES, METHOD, SPECTRAL_TOL
from rototrans.completion.plane import covering_grid
from rototrans.completion.results import CompletionField
from rototrans.files.point_tables import read_sources
from rototrans.model.grid import Grid
from rototrans.model.parameters import DEFAULT_TOL, Model
from rototrans.model.points import oriented_points
from rototrans.runtime.errors import InputError, require_positive
from rototrans.runtime.parallel import Comm, communicator
from rototrans.runtime.progress import Progress, silent
from rototrans.solvers.request import check_request
from rototrans.spectral.green import stationary_attempt, to_tolerance


def completion_field(
    sources: Any,
    sinks: Any = None,
    model: Model | None = None,
    *,
    method: str = METHOD,
    tol: float | None = None,
    grid: Grid | None = None,
    time: float | None = None,
    comm: Comm = None,
    progress: Progress = silent,
) -> CompletionField:
    """The density of contours that run from `sources` to `sinks`.

    Args:
        sources, sinks: Rows of (x, y, theta) or (x, y, theta, weight). A contour leaves a source,
            and arrives at a sink, heading along theta. Either may be a table, or its path. With no
            sinks, `sources` is an image or its path, whose `contour_ends` are both.
        model: The random walk. By default it suits the distance from the sources to the sinks.
        method: "spectral", in the unbounded plane, or "fem", in a box with open walls.
        tol: The relative l2 error allowed in the product: by default 1e-3, and 1e-2 for "fem".
        grid: Where to evaluate it. By default it covers the points, with a margin.
        time: Also compute the density that the sources leave after this travel time.
        comm: The ranks that share a finite-element solve. Collective.
    """
    starts, ends = sources_and_sinks(sources, sinks)
    time = None if time is None else require_positive("time", time, or_zero=True)
    model = suggested_model(starts, ends, sinks is None) if model is None else model
    if tol is None:
        tol = DEFAULT_TOL if method == "fem" else SPECTRAL_TOL
    check_request(model, grid or Grid(), method, "open", tol)
    grid = grid or default_grid(starts, ends, model)
    if method == "fem":
        from rototrans.completion.finite_elements import fem_fields

        comm = communicator(comm)
        forward, backward, error = fem_fields(model, grid, starts, ends, tol, comm, progress)
    else:
        forward, backward, error = _spectral_fields(model, grid, starts, ends, tol)
    return CompletionField(
        model,
        starts,
        ends,
        grid.field(forward, "source_field"),
        grid.field(backward, "sink_field"),
        error,
        method,
        tol,
        time,
        None if time is None else travel_density(starts, model, time, tol=tol, grid=grid),
    )


def sources_and_sinks(sources: Any, sinks: Any) -> tuple[np.ndarray, np.ndarray]:
    """What `completion_field` takes, as rows of (x, y, theta, weight)."""
    if sinks is not None:
        return _points(sources, "sources"), _points(sinks, "sinks")
    from rototrans.completion.contents import is_table
    from rototrans.completion.corners import contour_ends

    if isinstance(sources, str | os.PathLike):
        image = not is_table(sources)
    else:
        image = np.ndim(sources) > 1 and np.shape(sources)[1] > 4 and not hasattr(sources, "keys")
    if not image:
        raise InputError("sinks are needed beside a table of sources; only an image gives both")
    return both_ways(contour_ends(sources))


def both_ways(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sources that leave the ends of contours, and sinks that arrive at them."""
    return oriented_points(ends), oriented_points(ends + np.array([0, 0, np.pi]))


def _points(rows: Any, name: str) -> np.ndarray:
    if isinstance(rows, str | os.PathLike) or hasattr(rows, "keys"):
        return read_sources(rows)
    return oriented_points(rows, name)


def travel_density(
    sources: Any,
    model: Model,
    time: float,
    *,
    tol: float = SPECTRAL_TOL,
    grid: Grid | None = None,
) -> xr.DataArray:
    """The solution of ∂p/∂t = -A p after `time`, which at speed 1 is in px of travel.

    It starts as the model's delta at each of `sources`, times its weight. decay may be 0. By
    default the grid covers all that the paths can reach.
    """
    from rototrans.spectral.evolution import transient_field, travel_reach

    check_request(model, grid or Grid(), "spectral", "open", tol)
    points = _points(sources, "sources")
    reach = travel_reach(model, time, 9.0)
    grid = grid or covering_grid(points[:, :2], reach, model.source_width, ANGLES)
    values, error = transient_field(model, grid, points, time, tol)
    return grid.field(values, "density").assign_attrs(time=time, error_estimate=error)


def suggested_model(sources: np.ndarray, sinks: np.ndarray, pixels: bool = False) -> Model:
    """A model whose contours turn by about 0.6 rad on the way from a source to a sink.

    Points found among an image's `pixels` are known no better than that.
    """
    if (gap := _gap(sources, sinks)) == 0:
        raise InputError("every source lies on a sink, so there is no gap to scale a model by")
    return Model(0.6 / math.sqrt(gap), 1 / gap, max(gap / 40, 1.5 * pixels))


def default_grid(sources: np.ndarray, sinks: np.ndarray, model: Model) -> Grid:
    """The points, with a margin of half the gap between them."""
    xy = np.vstack([sources[:, :2], sinks[:, :2]])
    margin = _gap(sources, sinks) / 2 + 4 * model.source_width
    return covering_grid(xy, margin, model.source_width, ANGLES)


def _gap(sources: np.ndarray, sinks: np.ndarray) -> float:
    """The median distance from a source to the nearest sink ahead of it, or else to any."""
    distances, nearest = KDTree(sinks[:, :2]).query(
        sources[:, :2], range(1, min(len(sinks), 8) + 1)
    )
    offsets = (sinks[nearest, :2] - sources[:, None, :2]) @ [1, 1j]
    apart = distances > 1e-6 * distances.max()
    for wanted in (
        apart & ((offsets * np.exp(-1j * sources[:, 2:3])).real > 0.1 * distances),
        apart,
    ):
        if wanted.any():
            first = np.where(wanted, distances, np.inf).min(axis=1)
            return float(np.median(first[np.isfinite(first)]))
    return 0.0


def _spectral_fields(
    model: Model, grid: Grid, sources: np.ndarray, sinks: np.ndarray, tol: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each field is faint where the other peaks, so each must be far better than `tol`."""
    fields: list[np.ndarray] = []

    def attempt(depth: float) -> tuple[np.ndarray, float]:
        forward, forward_error = stationary_attempt(model, grid, sources, False, depth)
        backward, backward_error = stationary_attempt(model, grid, sinks, True, depth)
        fields[:] = forward, backward
        return forward * backward, forward_error * backward.max() + backward_error * forward.max()

    faint = "almost no contour joins the sources to the sinks on this grid; check their angles, "
    _, error = to_tolerance(attempt, tol, 6.0, faint + "or raise sigma or lower decay")
    return fields[0], fields[1], error

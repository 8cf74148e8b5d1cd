"""Salient closed contours among spots (Williams and Zweck 2003)."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from rototrans.completion.flow import add_field
from rototrans.completion.links import angular_blur
from rototrans.completion.modes import Mode
from rototrans.completion.options import ANGLES
from rototrans.completion.plane import covering_grid
from rototrans.completion.prior import Prior, fitted_prior, given_prior, lattice_prior, stroke_prior
from rototrans.completion.results import ClosedContours
from rototrans.completion.saliency import Contour, among_spots, on_lattice
from rototrans.completion.spot_finding import SpotImage, read_spots
from rototrans.completion.spots import Spots, checked_spots, merge
from rototrans.completion.tracing import Loop, chance, trace
from rototrans.histogram.edges import Edges
from rototrans.model.grid import Grid, angle_nodes
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, require_count, require_positive
from rototrans.runtime.progress import Progress, silent

MOST_EDGES = 8000  # a photograph's edges are thinned to about this many, or fewer
SAMPLED = 2.4  # px: the narrowest source whose field an image's pixels resolve


def closed_contours(
    spots: ArrayLike | Edges,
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
        spots: Rows of (x, y), (x, y, theta) or (x, y, theta, weight); `Edges`; or a spot image,
            which is any other 2-D array. Orientations count modulo π.
        model: The random walk. By default each contour gets one that suits its own spacing.
            Its source's width is kept between 1/15 and 1/3 of the cut-off.
        cutoff: The travel time below which a path does not count, in the spots' units.
        weights: The strength of each row.
        resolution: Spots closer than this count as one. By default near-duplicates do.
        max_contours: By default the best contour, and every other that chance would not give.
        lattice: Expand an image on a lattice of Gaussians even if it is made of round spots.
        grid: Where to evaluate the field. By default it covers the input.
    """
    if max_contours is not None:
        require_count("max_contours", max_contours)
    if cutoff is not None:
        require_positive("cutoff", cutoff)
    if not isinstance(model, Model | None) or not isinstance(grid, Grid | None):
        raise InputError("model must be an rt.Model and grid an rt.Grid, or None")
    if grid is not None and grid.angles % 2:
        raise InputError(f"the grid needs an even number of angles; got {grid.angles}")
    given, image = _read(spots, weights, lattice)
    if isinstance(spots, Edges) and resolution is None:
        resolution = _edge_resolution(given.xy)
    kept, owner = merge(given, resolution)
    distinct = given[kept]
    loops = trace(distinct)
    if not loops:
        raise InputError(
            f"no closed contour passes through these {len(kept)} spots: they lie along a line"
        )

    def prior_for(loop: Loop) -> Prior:
        if image and not image.round:
            prior = stroke_prior(max(5.5 * image.width, max(image.b.shape) / 20))
        else:
            width = max(image.width, SAMPLED) if image else float(isinstance(spots, Edges))
            prior = fitted_prior(distinct[loop.spots], width, cutoff)
        if model is None and cutoff is None:
            return prior
        return given_prior(model or prior.model, 0.8 * prior.cutoff if cutoff is None else cutoff)

    priors = [prior_for(loop) for loop in loops]
    if image and (lattice or not image.round):
        solved = on_lattice(image.b, distinct, loops, list(map(lattice_prior, priors)))
        contours = sorted(_gather(solved, len(loops), progress), key=lambda one: -one.strength)
    else:
        solved = among_spots(distinct, loops, priors, fitted=model is None)
        contours = _gather(solved, min(len(loops), max_contours or len(loops)), progress)
    contours = contours[:max_contours]

    grid = grid or _default_grid(spots, image, [contour.mode for contour in contours], given)
    return _result(given, kept, owner, contours, grid)


@threadpool_limits.wrap(1)  # the matrices are small, and threads that wait for them spin
def _gather(solved: Iterator[Contour], count: int, progress: Progress) -> list[Contour]:
    contours = []
    for done in range(count):
        contours.append(next(solved))
        progress("contours", done + 1, count)
    return contours


def _result(
    given: Spots, kept: np.ndarray, owner: np.ndarray, contours: list[Contour], grid: Grid
) -> ClosedContours:
    """Mix the contours' modes, and give each spot the values of the one that stood for it."""
    weights = np.array([contour.strength for contour in contours])
    weights /= weights.sum()
    lead, rows = contours[0].mode, len(kept) + 1  # the last row is for spots of weight 0
    saliency, tilt = np.zeros(rows), np.zeros(rows, complex)
    for contour, weight in zip(contours, weights, strict=True):
        saliency[contour.spots] += weight * contour.share
        tilt[contour.spots] += weight * contour.tilt
    source = np.zeros((rows, lead.source.shape[1]), complex)
    source[contours[0].spots] = contours[0].source
    if given.theta is None:
        orientation = np.where(saliency > 1e-9 * saliency.max(), np.angle(tilt) / 2, np.nan)[owner]
    else:
        orientation = np.angle(np.exp(2j * given.theta)) / 2
        source *= angular_blur(lead.prior.model)  # two spikes, with the width that they have in Q
    m, theta = np.arange(source.shape[1]), angle_nodes(grid.angles)
    eigensource = (source * np.where(m, 2, 1) @ np.exp(1j * np.outer(m, theta))).real
    evidence = np.array([contour.loop.evidence for contour in contours])
    return ClosedContours(
        spots=given.xy,
        saliency=saliency[owner],
        orientation=orientation,
        contours=[kept[contour.loop.spots].tolist() for contour in contours],
        evidence=evidence,
        significant=evidence > chance(len(kept)),
        model=lead.prior.model,
        cutoff=lead.prior.cutoff,
        eigenvalue=lead.eigenvalue,
        eigensource=xr.DataArray(
            eigensource[owner],
            {"theta": ("theta", theta, {"units": "rad"})},
            ("spot", "theta"),
            "eigensource",
        ),
        draw=partial(_field, grid, [contour.mode for contour in contours], weights),
    )


def _read(
    spots: ArrayLike | Edges, weights: ArrayLike | None, lattice: bool
) -> tuple[Spots, SpotImage | None]:
    expected = "spots must be rows of (x, y) or (x, y, theta), Edges, or a 2-D image"
    if isinstance(spots, Edges):
        rows = np.column_stack([spots.x, spots.y, spots.theta]).astype(float)
    else:
        try:
            rows = np.asarray(spots, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{expected}: {error}") from None
    if rows.size == 0:
        raise InputError("a closed contour needs at least 3 distinct spots; got 0")
    if rows.ndim != 2 or rows.shape[1] < 2:
        raise InputError(f"{expected}; got shape {rows.shape}")
    if rows.shape[1] <= 4:
        if lattice:
            raise InputError("lattice applies to a spot image; leave it out for points and edges")
        return checked_spots(rows, weights, limited=not isinstance(spots, Edges)), None
    if len(rows) <= 4:
        raise InputError(f"{expected}; got shape {rows.shape}: transpose it if it holds points")
    if weights is not None:
        raise InputError("weights apply to points and edges; an image's values are its weights")
    image = read_spots(rows)
    return image.spots, image


def _edge_resolution(xy: np.ndarray) -> float:
    """Neighbouring pixels say little about a contour's direction, so edges are kept 4 px apart."""
    resolution = 4.0
    while len(np.unique(xy // resolution @ [1, 1j])) > 1.5 * MOST_EDGES:
        resolution *= 1.25
    return resolution


def _default_grid(
    given: ArrayLike | Edges, image: SpotImage | None, modes: list[Mode], spots: Spots
) -> Grid:
    if image or isinstance(given, Edges):
        size = given.shape[::-1] if isinstance(given, Edges) else np.shape(given)[::-1]
        step = math.ceil(max(size) / 512)
        return Grid((0, size[0] - 1), (0, size[1] - 1), step, ANGLES)
    # Stray spots far from every contour would only coarsen the grid.
    busy = np.vstack([mode.nodes.xy[mode.share > 1e-5 * mode.share.max()] for mode in modes])
    low, high = busy.min(axis=0), busy.max(axis=0)
    near = np.abs(spots.xy - (low + high) / 2).max(axis=1) < 1.5 * (high - low).max()
    step = min(mode.prior.model.source_width for mode in modes)
    margin = max(mode.prior.cutoff + 2 * mode.prior.model.source_width for mode in modes)
    return covering_grid(spots.xy[near], margin, step, ANGLES)


@threadpool_limits.wrap(1)
def _field(grid: Grid, modes: list[Mode], strengths: np.ndarray) -> xr.DataArray:
    field = np.zeros(grid.shape)
    for mode, strength in zip(modes, strengths, strict=True):
        add_field(field, grid, mode, strength)
    return grid.field(field, "field")

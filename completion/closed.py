"""Salient closed contours among spots (Williams and Zweck 2003)."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from rototrans.completion.image import SpotImage, read_spots
from rototrans.completion.lattice import on_lattice
from rototrans.completion.links import angular_blur
from rototrans.completion.modes import Mode, add_field, leading_mode, spot_propagator
from rototrans.completion.options import ANGLES
from rototrans.completion.prior import Prior, fitted_prior, stride, stroke_prior
from rototrans.completion.results import ClosedContours
from rototrans.completion.spots import Spots, checked_spots, merge, thin
from rototrans.completion.tracing import Loop, chance, trace
from rototrans.completion.views import covering_grid
from rototrans.histogram.edges import Edges
from rototrans.model.errors import InputError, SolverError, require_count
from rototrans.model.grid import Grid, angle_nodes
from rototrans.model.parameters import Model
from rototrans.model.progress import Progress, silent

MOST_EDGES = 8000  # a photograph's edges are thinned to about this many, or fewer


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
        cutoff: The travel time below which a path does not count, in the spots' units.
        weights: The strength of each row.
        resolution: Spots closer than this count as one. By default near-duplicates do.
        max_contours: By default the best contour, and every other that chance would not give.
        lattice: Expand an image on a lattice of Gaussians even if it is made of round spots.
        grid: Where to evaluate the field. By default it covers the input.
    """
    if max_contours is not None:
        require_count("max_contours", max_contours)
    if grid is not None and grid.angles % 2:
        raise InputError(f"the grid needs an even number of angles; got {grid.angles}")
    given, image = _read(spots, weights, lattice)
    if isinstance(spots, Edges) and resolution is None:
        resolution = _edge_resolution(given.xy)
    kept, owner = merge(given, resolution)
    distinct = given[kept]
    loops = trace(distinct)[:max_contours]
    if not loops:
        raise InputError(
            f"no closed contour passes through these {len(kept)} spots: they lie along a line"
        )

    def prior_for(loop: Loop) -> Prior:
        if image and not image.round:
            prior = stroke_prior(max(5.5 * image.width, max(image.b.shape) / 20))
        else:
            prior = fitted_prior(
                distinct[loop.spots], image.width if image else float(isinstance(spots, Edges))
            )
        if model is not None:
            return Prior(model, 0.8 * prior.cutoff if cutoff is None else cutoff)
        return prior if cutoff is None else replace(prior, cutoff=cutoff)

    count = len(kept)
    saliency, tilt = np.zeros(count), np.zeros(count, complex)
    if image and (lattice or not image.round):
        prior = prior_for(loops[0])
        prior = replace(prior, model=_smooth_enough(prior))
        nodes, propagator = on_lattice(image.b, prior)
        modes, strengths = [leading_mode(nodes, prior, propagator, 1e-5)], np.ones(1)
        nearest = KDTree(distinct.xy).query(nodes.xy)[1]
        np.add.at(saliency, nearest, modes[0].share)
        np.add.at(tilt, nearest, modes[0].tilt)
        source = modes[0].source[KDTree(nodes.xy).query(distinct.xy)[1]]
    else:
        strengths = np.array([max(loop.evidence, 1.0) for loop in loops])
        strengths /= strengths.sum()
        modes, claimed, tree = [], np.zeros(count, bool), KDTree(distinct.xy)
        claimed[np.concatenate([loop.spots for loop in loops])] = True
        for loop, strength in zip(loops, strengths, strict=True):
            progress("contours", len(modes), len(loops))
            prior = prior_for(loop)
            part = ~claimed
            if modes or (model is None and stride(len(loop.spots)) > 1):
                reach = min(1.5 * (prior.cutoff + 1 / prior.model.decay), 3 * prior.cutoff)
                near = np.concatenate(tree.query_ball_point(distinct.xy[loop.spots], reach))
                part &= np.isin(np.arange(count), near)
            part[loop.spots] = True
            own = np.isin(np.flatnonzero(part), loop.spots)
            insist = bool(modes) or model is None
            try:
                mode, node = _contour_mode(distinct[part], own, prior, insist)
            except SolverError:  # a corner or a gap that this prior all but rules out
                if not insist:
                    raise
                prior = fitted_prior(distinct[loop.spots]).loosened()
                mode, node = _contour_mode(distinct[part], own, prior, insist)
            split = strength / np.bincount(node)[node]
            saliency[part] += split * mode.share[node]
            tilt[part] += split * mode.tilt[node]
            if not modes:
                source = np.zeros((count, mode.source.shape[1]), complex)
                source[part] = mode.source[node]
            modes.append(mode)
        progress("contours", len(modes), len(loops))

    lead = modes[0]
    grid = grid or _default_grid(spots, image, modes, given)
    if given.theta is not None:  # two spikes, drawn with the width that they have in Q
        source = source * angular_blur(lead.prior.model)
    m, theta = np.arange(source.shape[1]), angle_nodes(grid.angles)
    eigensource = (source * np.where(m, 2, 1) @ np.exp(1j * np.outer(m, theta))).real
    orientation = np.angle(tilt if distinct.theta is None else np.exp(2j * distinct.theta)) / 2
    if distinct.theta is None:
        orientation[saliency < 1e-9 * saliency.max()] = np.nan
    return ClosedContours(
        spots=given.xy,
        saliency=np.append(saliency, 0)[owner],
        orientation=np.append(orientation, np.nan)[owner],
        contours=[kept[loop.spots].tolist() for loop in loops],
        evidence=np.array([loop.evidence for loop in loops]),
        significant=np.array([loop.evidence > chance(count) for loop in loops]),
        model=lead.prior.model,
        cutoff=lead.prior.cutoff,
        eigenvalue=lead.eigenvalue,
        eigensource=xr.DataArray(
            np.vstack([eigensource, np.zeros(len(theta))])[owner],
            {"theta": ("theta", theta, {"units": "rad"})},
            ("spot", "theta"),
            "eigensource",
        ),
        draw=partial(_field, grid, modes, strengths),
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


def _smooth_enough(prior: Prior) -> Model:
    """The lattice's spacing follows the source's width, and need not be far below the cut-off."""
    return replace(prior.model, source_width=max(prior.model.source_width, prior.cutoff / 6, 1.5))


def _contour_mode(
    spots: Spots, own: np.ndarray, prior: Prior, insist: bool
) -> tuple[Mode, np.ndarray]:
    """The leading mode of `spots`, and the node that stands for each spot.

    With `insist`, spots off the contour are dimmed for as long as they draw the mode away from it.
    """
    first = np.argsort(~own, kind="stable")
    label = np.arange(len(own))
    if stride(own.sum()) > 2:  # a link passes many spots, and a few of them are enough
        label[first] = first[thin(spots.xy[first], prior.model.source_width * 1.5)]
    kept, node = np.unique(label, return_inverse=True)
    nodes, own = replace(spots[kept], weight=np.bincount(node, spots.weight)), own[kept]
    propagator = spot_propagator(nodes, prior)
    for _ in range(4):
        mode = leading_mode(nodes, prior, propagator)
        if not insist or mode.share[own].sum() > 0.75:
            break
        nodes = replace(nodes, weight=np.where(own, 1, 0.2) * nodes.weight)
    return mode, node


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


def _field(grid: Grid, modes: list[Mode], strengths: np.ndarray) -> xr.DataArray:
    field = np.zeros(grid.shape)
    for mode, strength in zip(modes, strengths, strict=True):
        add_field(field, grid, mode, strength)
    return grid.field(field, "field")

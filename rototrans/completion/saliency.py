"""The slides' computation (Williams and Zweck 2003): the leading mode of Q over all the input."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from rototrans.completion.contents import Contents, contents_of
from rototrans.completion.flow import add_field
from rototrans.completion.lattice import blurred_nodes, lattice_propagator
from rototrans.completion.links import angular_blur
from rototrans.completion.modes import Mode, growth, leading_mode, spot_propagator
from rototrans.completion.plane import display_grid
from rototrans.completion.prior import Prior, given_prior, lattice_prior, spaced_prior, stroke_prior
from rototrans.completion.salient import Saliency
from rototrans.completion.spots import Spots, usual_gap
from rototrans.model.grid import Grid, angle_nodes
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, require_positive
from rototrans.runtime.progress import Progress, silent

SPACINGS = 1.12 ** np.arange(9)  # that are tried, in usual gaps between neighbouring spots
SAMPLED = 2.4  # px: the narrowest source whose field an image's pixels resolve
CORNERED = 1.7  # alpha for oriented spots, which may lie on no loop that Brownian turns can follow
_STEPS = 16  # of the power method, for each spacing
_BLUNT = 0.45  # rad: a source that needs few harmonics is enough to compare spacings


@threadpool_limits.wrap(1)  # the matrices are small, and threads that wait for them spin
def saliency(
    spots: Any,
    model: Model | None = None,
    *,
    cutoff: float | None = None,
    weights: ArrayLike | None = None,
    resolution: float | None = None,
    lattice: bool = False,
    grid: Grid | None = None,
    progress: Progress = silent,
) -> Saliency:
    """The leading eigenfunctions of Q = b^½ P b^½, the spots' saliency, and the field.

    Args:
        spots, weights, resolution, grid: As for `closed_contours`.
        model: The random walk. Its source's width is kept between 1/15 and 1/3 of the cut-off
            (from 1/7, if alpha is below 2). By default it is one walk, scaled to the spacing at
            which Q's links have the greatest density.
        cutoff: The travel time below which a path does not count. By default, 0.88 of that spacing.
        lattice: Expand an image on a lattice of Gaussians, as is always done for a line drawing.
    """
    check_options(model, cutoff, grid)
    contents = contents_of(spots, weights)
    if lattice and contents.relief is None:
        raise InputError("lattice applies to a spot image; leave it out for points and edges")
    kept, owner = contents.distinct(resolution)
    given, distinct = contents.spots, contents.spots[kept]
    prior = _prior(contents, distinct, model, cutoff, progress)
    if contents.relief is not None and (lattice or contents.reading == "lines"):
        nodes = blurred_nodes(contents.relief, prior := lattice_prior(prior))
        mode = leading_mode(nodes, prior, lattice_propagator(nodes.xy, prior), 1e-5)
        share, tilt, source = _at_spots(mode, distinct)
    else:
        mode = leading_mode(distinct, prior, spot_propagator(distinct, prior))
        share, tilt, source = mode.share, mode.tilt, mode.source
    if given.theta is None:
        orientation = np.where(share > 1e-9 * share.max(), np.angle(tilt) / 2, np.nan)
        orientation = np.append(orientation, np.nan)[owner]  # -1 marks a spot of weight 0
    else:
        orientation = np.angle(np.exp(2j * given.theta)) / 2
        source = source * angular_blur(prior.model)  # two spikes, as wide as they are in Q
    busy, width = mode.nodes.xy[mode.share > 1e-5 * mode.share.max()], prior.model.source_width
    grid = grid or display_grid(contents.shape, given.xy, busy, prior.reach(0.5) + 2 * width, width)
    m, theta = np.arange(source.shape[1]), angle_nodes(grid.angles)
    values = (source * np.where(m, 2, 1) @ np.exp(1j * np.outer(m, theta))).real
    eigensource = xr.DataArray(
        np.pad(values, ((0, 1), (0, 0)))[owner],
        {"theta": ("theta", theta, {"units": "rad"})},
        ("spot", "theta"),
        "eigensource",
    )
    return Saliency(
        given.xy,
        np.append(share, 0)[owner],
        orientation,
        prior.model,
        prior.cutoff,
        contents.reading,
        partial(_field, grid, mode),
        mode.eigenvalue,
        eigensource,
    )


def check_options(model: Model | None, cutoff: float | None, grid: Grid | None) -> None:
    if cutoff is not None:
        require_positive("cutoff", cutoff)
    if not isinstance(model, Model | None) or not isinstance(grid, Grid | None):
        raise InputError("model must be an rt.Model and grid an rt.Grid, or None")
    if grid is not None and grid.angles % 2:
        raise InputError(f"the grid needs an even number of angles; got {grid.angles}")


def _prior(
    contents: Contents, spots: Spots, model: Model | None, cutoff: float | None, progress: Progress
) -> Prior:
    """The user's model and cut-off, and for what is not given, the rule's."""
    if model is not None and cutoff is not None:
        return given_prior(model, cutoff)
    if contents.sampled and contents.shape:
        prior = stroke_prior(max(12, max(contents.shape) / 20, 2 * usual_gap(spots.xy)))
    else:
        prior = spaced_prior(spacing := _likeliest_spacing(spots, progress))
        if contents.shape:
            width = np.hypot(prior.model.source_width, max(contents.width, SAMPLED))
            prior = Prior(replace(prior.model, source_width=min(width, spacing / 5)), prior.cutoff)
    if model is not None:
        return given_prior(model, 0.9 * prior.cutoff / (model.speed or 1))
    if spots.theta is not None:
        prior = Prior(replace(prior.model, alpha=CORNERED), prior.cutoff)
    if cutoff is None:
        return prior
    # Paths must still last from a shorter cut-off to the next spot.
    lifetime = max(prior.cutoff - cutoff, 0) + 1 / prior.model.decay
    return given_prior(replace(prior.model, decay=1 / lifetime), cutoff)


def _likeliest_spacing(spots: Spots, progress: Progress) -> float:
    """The spacing under whose prior each link of the leading mode has the greatest density."""
    spacings, unit, densities = usual_gap(spots.xy) * SPACINGS, spaced_prior(1), list[float]()
    unit = Prior(replace(unit.model, source_angle=_BLUNT), unit.cutoff)
    for spacing in spacings:
        progress("choosing a model", len(densities), len(spacings))
        scaled = replace(spots, xy=(spots.xy - spots.xy[0]) / spacing)
        densities.append(growth(scaled, unit, spot_propagator(scaled, unit), _STEPS) / spacing**2)
    return float(spacings[np.argmax(densities)])


def _at_spots(mode: Mode, spots: Spots) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each spot gets the visits to the lattice's nodes that are nearest to it."""
    owner = KDTree(spots.xy).query(mode.nodes.xy)[1]
    share, real, imaginary = (
        np.bincount(owner, values, len(spots.xy))
        for values in (mode.share, mode.tilt.real, mode.tilt.imag)
    )
    return share, real + 1j * imaginary, mode.source[KDTree(mode.nodes.xy).query(spots.xy)[1]]


@threadpool_limits.wrap(1)
def _field(grid: Grid, mode: Mode) -> xr.DataArray:
    field = np.zeros(grid.shape)
    add_field(field, grid, mode)
    return grid.field(field, "field")

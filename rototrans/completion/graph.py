"""The links along which contours are traced, and the first links to try."""

import math

import numpy as np
from scipy.spatial import KDTree

from rototrans.completion.beam import new_beam, promise
from rototrans.completion.chance import surprise
from rototrans.completion.evidence import Graph
from rototrans.completion.spots import Spots
from rototrans.completion.turns import NODES, WALKS, detour_table, link_walk, turn_table
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError

LINKS = 24  # from each spot
LEAVING = 3.0  # evidence that a link loses at each end where it leaves an unbroken line
GAPS = (0.005, 0.15)  # the share of links that ignore the spacing: of elements, and at lines' ends
_OCTAVES = 8  # of length, for which a given model's Green's function is computed
_SEEDS = (16, 4)  # links from each spot that start a path: with no orientation, and with one


def link_graph(
    spots: Spots, model: Model | None, cutoff: float, toll: float, joined: np.ndarray | None = None
) -> Graph:
    """Link each spot to its nearest, but for those within `cutoff`. Each link pays `toll`.

    `joined` holds the pairs of spots that an unbroken line joins, if they are samples of lines.
    """
    xy, links = spots.xy, min(LINKS, len(spots.xy) - 1)
    lengths, neighbours = KDTree(xy).query(xy, range(2, links + 2))
    # Spots at equal distances come in the same order however the input is turned.
    rounded = np.round(lengths / lengths[:, -1:], 7)
    order = np.lexsort((neighbours, rounded))
    lengths, neighbours, rounded = (
        np.take_along_axis(values, order, 1) for values in (lengths, neighbours, rounded)
    )
    tied = (rounded == 1) & (links < len(xy) - 1)  # the farthest may tie with one left out
    faintness = np.minimum(np.log(spots.weight / np.quantile(spots.weight, 0.75)), 0)
    surprises = surprise(lengths) + faintness - toll
    walks, shortest = WALKS, math.nan
    if model is not None:
        low = math.floor(math.log2(np.quantile(lengths[:, 0], 0.05)))
        high = min(math.ceil(math.log2(np.quantile(lengths[:, -1], 0.95))), low + _OCTAVES - 1)
        walks = tuple(link_walk(model, 2.0**octave) for octave in range(low, high + 1))
        shortest = low * math.log(2)
    table = turn_table(walks, spots.theta is not None)
    ceiling = np.lib.stride_tricks.sliding_window_view(table.max(axis=2), (2, 2)).max(axis=(2, 3))
    if not (usable := ~tied & (lengths >= cutoff)).any():
        raise InputError(f"no spot has one of its {links} nearest past the cutoff of {cutoff:g}")
    bonus = _ink_bonus(neighbours, joined)
    offsets = xy[neighbours] - xy[:, None]
    return Graph(
        xy,
        np.empty(0) if spots.theta is None else spots.theta,
        surprises,
        np.where(usable, neighbours, -1),
        np.log(lengths),
        np.arctan2(offsets[..., 1], offsets[..., 0]),
        bonus,
        np.exp(surprises[neighbours] + bonus[:, :-1] - 2 * np.log(lengths)),
        table,
        ceiling,
        detour_table(spots.theta is not None),
        GAPS[joined is not None],
        shortest,
    )


def _ink_bonus(neighbours: np.ndarray, joined: np.ndarray | None) -> np.ndarray:
    """A contour follows a line as long as it lasts, and jumps only from its end to another's."""
    count, links = neighbours.shape
    if joined is None:
        return np.zeros((count, links + 1))
    ends = np.bincount(joined.ravel(), minlength=count) < 2
    pairs = np.arange(count)[:, None] * count + neighbours
    inked = np.isin(pairs, np.r_[joined @ [count, 1], joined @ [1, count]])
    leaving = 2 - ends[:, None].astype(int) - ends[neighbours]
    bonus = np.where(inked, 0, -LEAVING * leaving)
    return np.pad(bonus, ((0, 0), (0, 1)), constant_values=-2 * LEAVING)


def seeds_of(graph: Graph) -> np.ndarray:
    """Rows of two nodes from which to grow paths, the most promising first."""
    here = np.broadcast_to(2 * np.arange(len(graph.xy))[:, None], graph.neighbours.shape)
    pairs = np.stack([here, 2 * graph.neighbours], axis=2)
    if len(graph.theta):
        slants = graph.theta[pairs >> 1] - graph.heading[..., None]
        backward = np.cos(slants) < 0
        cells = ((slants + np.pi * backward) / (2 * np.pi) % 1 * (NODES - 1e-9)).astype(int)
        fit = graph.ceiling[cells[..., 0], cells[..., 1]] * graph.odds
        order = np.argsort(-np.log(fit).round(6), axis=1, kind="stable")
        pairs = np.take_along_axis(pairs + backward, order[..., None], axis=1)
    usable = pairs[..., 1] >= 0
    seeds = pairs[usable & (usable.cumsum(axis=1) <= _SEEDS[len(graph.theta) > 0])]
    return seeds[np.argsort(-promise(graph, new_beam(graph, 2), seeds, 6).round(6), kind="stable")]

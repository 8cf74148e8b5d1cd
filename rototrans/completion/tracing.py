"""Closed contours as ordered lists of spots, most salient first."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import ConvexHull, KDTree, QhullError

from rototrans.completion.paths import Graph, loop_evidence, search
from rototrans.completion.spots import Spots

LINKS = 24  # from each spot
BEAM = 24


@dataclass(frozen=True)
class Loop:
    """Spots in anticlockwise order, and the log of their odds of being a contour."""

    spots: np.ndarray
    evidence: float


def chance(count: int) -> float:
    """The evidence that the best loop among `count` random spots seldom reaches."""
    return float(np.log(count)) + 4


def trace(spots: Spots) -> list[Loop]:
    """The best loop, then every other that is too good for chance."""
    graph, count = _graph(spots), len(spots.xy)
    free, bar = np.ones(count, bool), chance(count)
    seeds = np.argwhere(graph.neighbours[:, : LINKS * 2 // 3] >= 0)
    promise, _ = search(graph, free, seeds, 2, 7)
    seeds = seeds[np.argsort(-promise.round(6), kind="stable")]

    def rank(loop: Loop) -> float:
        """Evidence for each spot: the total would join neighbouring shapes into one."""
        return -round((loop.evidence - bar) / len(loop.spots), 6)

    found: list[Loop] = []
    while True:
        seeds = seeds[free[seeds[:, 0]] & free[graph.neighbours[seeds[:, 0], seeds[:, 1]]]]
        _, met = search(graph, free, seeds[: 150 + count // 2], BEAM, count)
        before = len(found)
        for loop in sorted(_distinct(graph, met), key=rank):
            if found and loop.evidence <= bar:
                break
            if free[loop.spots].all() and not _doubles_back(spots.xy[loop.spots]):
                found.append(loop)
                free[loop.spots] = False
        if len(found) == before or found[0].evidence <= bar:
            return sorted(found, key=rank) or _hull(graph)


def smooth_curve(xy: np.ndarray) -> np.ndarray:
    """A periodic cubic spline through a loop's spots: ten rows of (x, y) a link, and the first."""
    xy = np.vstack([xy, xy[:1]])
    knots = np.r_[0, np.hypot(*np.diff(xy, axis=0).T).cumsum()]
    places = np.interp(np.arange(10 * len(xy) - 9) / 10, np.arange(len(xy)), knots)
    return CubicSpline(knots, xy, bc_type="periodic")(places)


def _hull(graph: Graph) -> list[Loop]:
    """The loop of last resort, for a few spots that only very sharp turns can close."""
    try:
        hull = ConvexHull(graph.xy - graph.xy[0])
    except QhullError:
        return []
    flat = hull.volume < 1e-3 * hull.area**2  # in the plane, these are area and perimeter
    return [] if flat else _distinct(graph, np.append(hull.vertices, -1).astype(np.int64))


def _doubles_back(xy: np.ndarray) -> bool:
    """Whether a loop mostly runs beside itself: an open line, followed there and back."""
    link = np.median(np.hypot(*(np.roll(xy, 1, axis=0) - xy).T))
    thickness, length = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(xy.T))))
    if thickness < min(0.35 * length, 0.6 * link):
        return True
    i, j = KDTree(xy).query_pairs(1.37 * link, output_type="ndarray").T
    across = (j - i >= 3) & (j - i <= len(xy) - 3)
    return len(np.union1d(i[across], j[across])) > 0.65 * len(xy)


def _graph(spots: Spots) -> Graph:
    xy, links = spots.xy, min(LINKS, len(spots.xy) - 1)
    lengths, neighbours = KDTree(xy).query(xy, range(2, links + 2))
    # Spots at equal distances come in the same order however the input is turned.
    rounded = np.round(lengths / lengths[:, -1:], 7)
    order = np.lexsort((neighbours, rounded))
    lengths, neighbours, rounded = (
        np.take_along_axis(values, order, 1) for values in (lengths, neighbours, rounded)
    )
    offsets = xy[neighbours] - xy[:, None]
    crowd = min(16, links)
    surprise = np.log(np.pi * lengths[:, crowd - 1] ** 2 / crowd)
    surprise += np.minimum(np.log(spots.weight / np.quantile(spots.weight, 0.75)), 0)
    unusable = (rounded == 1) & (links < len(xy) - 1)  # the farthest may tie with one left out
    return Graph(
        xy,
        np.full(len(xy), np.nan) if spots.theta is None else spots.theta,
        surprise,
        np.where(unusable, -1, neighbours),
        np.log(lengths),
        np.arctan2(offsets[..., 1], offsets[..., 0]),
    )


def _distinct(graph: Graph, met: np.ndarray) -> list[Loop]:
    """Each loop once, anticlockwise from its lowest index."""
    loops: dict[bytes, Loop] = {}
    ends = np.flatnonzero(met < 0)
    for start, end in zip(np.r_[0, ends + 1][:-1].tolist(), ends.tolist(), strict=True):
        loop = met[start:end]
        at = loop.argmin()
        loop = np.concatenate([loop[at:], loop[:at]])
        if loop[1] > loop[-1]:
            loop[1:] = loop[:0:-1]
        if len(loop) >= 3 and (key := loop.tobytes()) not in loops:
            x, y = (graph.xy[loop] - graph.xy[loop[0]]).T
            if x[:-1] @ y[1:] < y[:-1] @ x[1:]:
                loop[1:] = loop[:0:-1]
            loops[key] = Loop(loop, loop_evidence(graph, loop))
    return list(loops.values())

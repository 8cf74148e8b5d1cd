"""The spots that contours may pass through: checked, and with coincident ones merged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from rototrans.model.points import MAX_POINTS
from rototrans.runtime.errors import InputError, LimitError, require_positive

_CLUMP = 48  # the most spots that are recognised as one by their isolation alone


@dataclass(frozen=True)
class Spots:
    """Positions xy[n, 2], weights, and orientations modulo π if they have any."""

    xy: np.ndarray
    weight: np.ndarray
    theta: np.ndarray | None = None

    def __getitem__(self, chosen: np.ndarray) -> Spots:
        theta = None if self.theta is None else self.theta[chosen]
        return Spots(self.xy[chosen], self.weight[chosen], theta)


def checked_spots(rows: np.ndarray, weights: ArrayLike | None, limited: bool = True) -> Spots:
    """Rows of (x, y), (x, y, theta) or (x, y, theta, weight)."""
    if limited and len(rows) > MAX_POINTS:
        raise LimitError(f"there are {len(rows):,} spots, over the limit of {MAX_POINTS:,}")
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"spots: row {np.argmin(finite)} holds a value that is not finite")
    weight = rows[:, 3] if rows.shape[1] == 4 else np.ones(len(rows))
    if weights is not None:
        if np.shape(weights) != weight.shape:
            raise InputError(f"weights has shape {np.shape(weights)}; give one for each spot")
        weight = weight * np.asarray(weights, float)
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("the spots' weights must be finite numbers, 0 or more")
    theta = rows[:, 2].copy() if rows.shape[1] > 2 else None
    return Spots(np.ascontiguousarray(rows[:, :2]), weight, theta)


def merge(spots: Spots, resolution: float | None) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the distinct spots, and for each spot the place of its own among them.

    The heaviest spot of a group stands for it, and keeps its own weight. Spots of weight 0 get -1.
    """
    kept = np.argsort(-spots.weight, kind="stable")[: np.count_nonzero(spots.weight)]
    owner = np.full(len(spots.xy), -1)
    owner[kept] = kept
    rules: list[Callable[[np.ndarray], np.ndarray]] = [_identical, _isolated, _close]
    if resolution is not None:
        rules = [partial(thin, resolution=require_positive("resolution", resolution))]
    for rule in rules:
        if len(kept) < 3:
            break
        labels = rule(spots.xy[kept])
        _, first, group = np.unique(labels, return_index=True, return_inverse=True)
        target = np.full(len(owner) + 1, -1)
        target[kept] = kept[first][group]
        owner, kept = target[owner], kept[np.sort(first)]
    if len(kept) < 3:
        raise InputError(f"a contour needs at least 3 distinct spots; got {len(kept)}")
    kept = np.sort(kept)
    return kept, np.where(owner < 0, -1, np.searchsorted(kept, owner))


def usual_gap(xy: np.ndarray) -> float:
    """The median distance from a spot to its nearest neighbour."""
    return float(np.median(KDTree(xy).query(xy, [2])[0]))


def _identical(xy: np.ndarray) -> np.ndarray:
    return np.unique(xy[:, 0] + 1j * xy[:, 1], return_inverse=True)[1]


def _isolated(xy: np.ndarray) -> np.ndarray:
    """Join groups that are tiny beside the gap round them. The larger, the tinier it must be."""
    largest = min(_CLUMP, int((2 * len(xy)) ** 0.5))  # a few large groups are shapes far apart
    distances, others = KDTree(xy).query(xy, largest + 1)
    size = np.arange(2, distances.shape[1])
    apart = distances[:, 2:] > distances[:, 1:-1] * np.maximum(7, size**1.7)
    members = np.where(apart, size, 1).max(axis=1)
    i, j = np.nonzero(np.arange(distances.shape[1]) < members[:, None])
    return _components(len(xy), i, others[i, j])


def _close(xy: np.ndarray) -> np.ndarray:
    """Join compact groups far below the usual spacing. A chain is a small shape, and stays."""
    distances, others = KDTree(xy).query(xy, min(9, len(xy)))
    radius = 0.15 * np.quantile(distances[:, 1], 0.75)
    i, j = np.nonzero(distances < radius)
    labels = _components(len(xy), i, others[i, j])
    sums = np.column_stack([np.bincount(labels, axis) for axis in xy.T])
    centres = sums / np.bincount(labels)[:, None]
    extent = np.zeros(len(centres))
    np.maximum.at(extent, labels, np.hypot(*(xy - centres[labels]).T))
    return np.where(extent[labels] < 1.5 * radius, labels, len(centres) + np.arange(len(xy)))


def thin(xy: np.ndarray, resolution: float) -> np.ndarray:
    """For each spot, the first one kept within `resolution`; kept spots are further apart."""
    tree, labels = KDTree(xy), np.full(len(xy), -1)
    for spot in range(len(xy)):
        if labels[spot] < 0:
            near = np.array(tree.query_ball_point(xy[spot], resolution * (1 - 1e-7)))
            labels[near[labels[near] < 0]] = spot
    return labels


def _components(count: int, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    links = coo_array((np.ones(len(i)), (i, j)), shape=(count, count))
    return connected_components(links, directed=False)[1]

"""The centre lines of a mask, and the places, directions and widths of their free ends."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from rototrans.files.pixels import grown

_PRUNINGS = 2
_THIN = 1.5  # px, below which a line is a chain of pixels


class Reading(NamedTuple):
    """How an end is read. Lengths are in the line's own widths."""

    spur: float  # a branch no longer than this is a corner of the line's outline
    skip: float  # the last stretch, whose middle a slanting cut displaces
    look: float  # over which the direction is averaged, beyond
    least_look: float  # px
    near: float  # the share of that over which the place is
    drop: float  # how much wider a line must be than its branch, to end beside it
    clear: float  # how far ahead of such an end there must be nothing


class Centres(NamedTuple):
    """Points x + iy along the middles of lines, about 1 px apart, and the width at each."""

    z: np.ndarray
    width: np.ndarray


class Ends(NamedTuple):
    """Free ends. Each starts at `z`, a little inside its line, and points outward at `theta`."""

    z: np.ndarray
    theta: np.ndarray
    width: np.ndarray
    length: np.ndarray  # of the stretch from which the direction was taken

    def chosen(self, which: np.ndarray) -> "Ends":
        return Ends(*(column[which] for column in self))


def trace(mask: np.ndarray, reading: Reading) -> tuple[Centres, Ends]:
    """The centre lines and ends of mask[y, x]. A line that leaves the image has no end there."""
    padded = np.pad(mask, 1)
    side, outline = padded.shape[1], KDTree(np.argwhere(grown(padded) & ~padded))
    at = np.flatnonzero(skeletonize(padded))
    if not len(at):
        return Centres(*np.empty((2, 0))), Ends(*np.empty((4, 0)))
    thickness = 2 * outline.query(np.column_stack(np.divmod(at, side)))[0] - 1
    for _ in range(_PRUNINGS):
        paths, joined = _branches(at, side, reading.spur * thickness.max())
        last = paths[np.arange(len(paths)), (paths >= 0).sum(axis=1) - 1]
        length = np.hypot(*np.subtract(np.divmod(at[paths[:, 0]], side), np.divmod(at[last], side)))
        spurs = paths[joined & (length <= reading.spur * thickness[last])]
        kept = np.setdiff1d(np.arange(len(at)), spurs[:, :-1][spurs[:, 1:] >= 0])
        at, thickness = at[kept], thickness[kept]
    # Each pixel counts for the nearest node, which gives middles and widths to a part of a pixel.
    pixels = np.argwhere(padded)
    owner = KDTree(np.column_stack(np.divmod(at, side))).query(pixels)[1]
    area = np.bincount(owner)
    z = (np.bincount(owner, pixels[:, 1]) + 1j * np.bincount(owner, pixels[:, 0])) / area - (1 + 1j)

    def ends_from(least: float) -> Ends:
        on = thickness >= least
        paths, joined = _branches(at[on], side, (reading.skip + 3 * reading.look) * thickness.max())
        return _fitted(paths, joined, z[on], area[on], thickness[on], reading)

    ends, least = ends_from(0), _THIN
    # A wide line that is cut beside a thin branch seems to run on into it. Without the thin lines
    # it has an end, with nothing ahead.
    while least < thickness.max():
        more = ends_from(least)
        ahead = _ahead(more, reading.clear * np.linspace(1, 1.5, 3)[:, None])
        new = (more.width > reading.drop * least) & ~values_at(mask, ahead, True).any(axis=0)
        if len(ends.z):
            distance, nearest = KDTree(rows(ends.z)).query(rows(more.z))
            known = (distance < 1.5 * more.width) & (2 * ends.width[nearest] > more.width)
            new &= ~(known & (np.cos(more.theta - ends.theta[nearest]) > 0))
        ends = Ends(*(np.r_[old, column[new]] for old, column in zip(ends, more, strict=True)))
        least *= 1.5
    inside = values_at(np.broadcast_to(True, mask.shape), _ahead(ends, 1 + reading.skip), False)
    return Centres(z, thickness), ends.chosen(inside)


def rows(z: np.ndarray) -> np.ndarray:
    """Points x + iy as rows (x, y)."""
    return np.column_stack([z.real, z.imag])


def _ahead(ends: Ends, widths: float | np.ndarray) -> np.ndarray:
    return ends.z + np.exp(1j * ends.theta) * (2 + widths * ends.width)


def values_at(mask: np.ndarray, z: np.ndarray, beyond: bool) -> np.ndarray:
    x, y = np.rint(z.real).astype(int), np.rint(z.imag).astype(int)
    inside = (x >= 0) & (y >= 0) & (x < mask.shape[1]) & (y < len(mask))
    return np.where(inside, mask[y * inside, x * inside], beyond)


def _branches(at: np.ndarray, side: int, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The path from each free end, for over `length` px, and whether it meets a junction.

    The nodes are at y × side + x, ascending. A path is a row of their numbers, padded with -1.
    """
    wanted = at[:, None] + [1, -1, side, -side, side + 1, side - 1, 1 - side, -1 - side]
    around = np.minimum(np.searchsorted(at, wanted.T).T, len(at) - 1)
    linked = at[around] == wanted
    # A diagonal is a link only where no two others go round it.
    linked[:, 4:] &= ~(linked[:, [0, 1, 0, 1]] | linked[:, [2, 2, 3, 3]])
    degree = linked.sum(axis=1)
    first, last = (
        np.where(linked, around, len(at)).min(axis=1),
        np.where(linked, around, -1).max(axis=1),
    )
    path = [np.flatnonzero(degree == 1)]
    path.append(first[path[0]])
    joined = degree[path[1]] > 2
    while len(path) < length + 16 and (path[-1] >= 0).any():
        before, here = path[-2:]
        onward = np.where(first[here] == before, last[here], first[here])
        path.append(np.where((here >= 0) & (degree[here] == 2), onward, -1))
        joined |= (path[-1] >= 0) & (degree[path[-1]] > 2)
    return np.column_stack(path), joined


def _fitted(
    paths: np.ndarray,
    joined: np.ndarray,
    z: np.ndarray,
    area: np.ndarray,
    thickness: np.ndarray,
    reading: Reading,
) -> Ends:
    """A straight line through each path's middles, weighted toward its end."""
    along, valid = np.arange(paths.shape[1]), paths >= 0
    count = valid.sum(axis=1, keepdims=True)
    z, area, thickness = z[paths], area[paths], thickness[paths]
    own = valid & (along < np.maximum(count - joined[:, None] * count // 3, 2))
    rough = np.where(own & (along < 4 + 3 * thickness), thickness, 0).max(axis=1, keepdims=True)
    skip = np.minimum(reading.skip * rough, (count - 2) / 3)
    look = np.hypot(reading.look * rough, reading.least_look)
    begun = valid * np.clip(along - skip + 1, 0, 1)

    def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.sum(values * weights, axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)

    def fading(length: np.ndarray) -> np.ndarray:
        return begun * np.exp(-(((along - skip) / length) ** 2) / 2)

    weights = fading(look)
    centred = along - mean(along, weights)
    variance = mean(centred**2, weights)
    step = mean(z * centred, weights) / variance
    start = mean(z - step * (along - skip), fading(reading.near * look))
    width = mean(area, weights * (own + 1e-6)) / np.maximum(abs(step), 1)
    columns = start, np.angle(-step), np.minimum(width, rough + 1), np.sqrt(12 * variance + 1)
    return Ends(*(column[:, 0] for column in columns))

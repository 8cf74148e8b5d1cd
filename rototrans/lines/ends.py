"""The centre lines of a mask, and the places, directions and widths of their free ends."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from rototrans.files.pixels import grown
from rototrans.runtime.errors import LimitError

MAX_ENDS = 200_000
BATCH = 400  # ends that are worked on at once
_LONGEST_PATH = 500  # px
_PRUNINGS = 2
_AROUND = 21  # points of a centre line, among which a corner shows
_SECTIONS, _ACROSS = 24, 10  # across an end, and the samples on each side of its axis
_THIN = 1.5  # px, below which a line is a chain of pixels


class Reading(NamedTuple):
    """How an end is read. Lengths are in the line's own widths."""

    spur: float  # a branch no longer than this is a corner of the line's outline
    skip: float  # the last stretch of a skeleton, which a slanting cut bends
    look: float  # over which the direction is averaged
    least_look: float  # px
    near: float  # the share of that over which the place is
    turn: float  # rad, by which a first guess may be wrong
    swell: float  # how far a cross-section's width may differ from the line's
    drop: float  # how much wider a line must be than its branch, to end beside it
    clear: float  # the share of the room ahead of such an end that the mask may fill


class Centres(NamedTuple):
    """Points x + iy along the middles of lines, about 1 px apart."""

    z: np.ndarray
    width: np.ndarray
    piece: np.ndarray  # the number of the mask's connected part
    corner: np.ndarray  # x + iy: where the line's bend or fork points; 0 where it is straight


class Ends(NamedTuple):
    """Free ends. Each starts at `z`, a little inside its line, and points outward at `theta`."""

    z: np.ndarray
    theta: np.ndarray
    width: np.ndarray
    length: np.ndarray  # of the stretch from which the direction was taken
    piece: np.ndarray

    def chosen(self, which: np.ndarray | slice) -> Ends:
        return Ends(*(column[which] for column in self))


def trace(mask: np.ndarray, reading: Reading) -> tuple[Centres, Ends]:
    """The centre lines and ends of mask[y, x]. A line that leaves the image has no end there."""
    padded = np.pad(mask, 1)
    side, outline = padded.shape[1], KDTree(np.argwhere(grown(padded) & ~padded))
    at = np.flatnonzero(skeletonize(padded))
    if not len(at):
        return Centres(*np.empty((4, 0))), Ends(*np.empty((5, 0)))
    thickness = 2 * outline.query(np.column_stack(np.divmod(at, side)))[0] - 1
    for _ in range(_PRUNINGS):
        paths, joined = _branches(at, side, reading.spur * thickness.max())
        last = paths[np.arange(len(paths)), (paths >= 0).sum(axis=1) - 1]
        length = np.hypot(*np.subtract(np.divmod(at[paths[:, 0]], side), np.divmod(at[last], side)))
        spurs = paths[joined & (length <= reading.spur * thickness[last])]
        kept = np.setdiff1d(np.arange(len(at)), spurs[:, :-1][spurs[:, 1:] >= 0])
        at, thickness = at[kept], thickness[kept]
    piece = ndimage.label(padded, np.ones((3, 3)))[0].ravel()[at]
    z = at % side - 1 + 1j * (at // side - 1)
    distance, around = KDTree(rows(z)).query(rows(z), range(1, min(_AROUND, len(z)) + 1))
    centres = Centres(z, thickness, piece, (z - z[around].mean(axis=1)) / (distance[:, -1] + 1))

    found, least = [], 0.0
    while not least or least * reading.drop < thickness.max():
        on = thickness >= least
        paths, joined = _branches(at[on], side, (reading.skip + 3 * reading.look) * thickness.max())
        thick = Centres(*(part[on] for part in centres))
        for start in range(0, len(paths) + 1, BATCH):
            some = slice(start, start + BATCH)
            ends = _along_skeleton(paths[some], joined[some], thick, reading)
            ends = _refined(mask, ends.chosen(ends.width >= reading.drop * least), reading)
            room = _room_ahead(mask, ends)
            free = values_at(np.broadcast_to(True, mask.shape), room, False).mean(axis=1) > 0.5
            # A wide line that is cut beside a thin branch seems to run on into it. Without the
            # thin lines it has an end, with nothing ahead.
            if least:
                free &= values_at(mask, room, True).mean(axis=1) < reading.clear
            found.append(ends.chosen(free))
        least = max(1.5 * least, _THIN)
    return centres, _distinct(Ends(*map(np.concatenate, zip(*found, strict=True))))


def _distinct(ends: Ends) -> Ends:
    """Of the readings of one end, and the corners of its outline, that with the longest sides."""
    kept = np.ones(len(ends.z), bool)
    near = KDTree(rows(ends.z)).query_ball_point(rows(ends.z), ends.width)
    for n in np.argsort(-ends.length):
        if kept[n] and len(near[n]) > 1:
            others = np.array(
                [i for i in near[n] if i != n and ends.piece[i] == ends.piece[n]], int
            )
            same = (np.cos(ends.theta[others] - ends.theta[n]) > -0.5) | (
                3 * ends.length[others] < ends.length[n]
            )
            kept[others[same]] = False
    return ends.chosen(kept)


def rows(z: np.ndarray) -> np.ndarray:
    """Points x + iy as rows (x, y)."""
    return np.column_stack([z.real, z.imag])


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
    if len(path[0]) > MAX_ENDS:
        raise LimitError(
            f"the mask has {len(path[0]):,} ends, over the limit of {MAX_ENDS:,}; remove its "
            "specks, or cut it into tiles"
        )
    path.append(first[path[0]])
    joined = degree[path[1]] > 2
    while len(path) < min(length + 16, _LONGEST_PATH) and (path[-1] >= 0).any():
        before, here = path[-2:]
        onward = np.where(first[here] == before, last[here], first[here])
        path.append(np.where((here >= 0) & (degree[here] == 2), onward, -1))
        joined |= (path[-1] >= 0) & (degree[path[-1]] > 2)
    return np.column_stack(path), joined


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sum(values * weights, axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)


def _along_skeleton(
    paths: np.ndarray, joined: np.ndarray, centres: Centres, reading: Reading
) -> Ends:
    """First guesses: a straight line through each path, weighted toward its end."""
    along, valid = np.arange(paths.shape[1]), paths >= 0
    count = valid.sum(axis=1, keepdims=True)
    z, thickness = centres.z[paths], centres.width[paths]
    own = valid & (along < np.maximum(count - joined[:, None] * count // 3, 2))
    width = np.where(own & (along < 4 + 3 * thickness), thickness, 0).max(axis=1, keepdims=True)
    skip = np.minimum(reading.skip * (width - 1), (count - 2) / 3)
    look = np.hypot(reading.look * width, reading.least_look)
    weights = valid * np.clip(along - skip + 1, 0, 1) * np.exp(-(((along - skip) / look) ** 2) / 2)
    centred = along - _mean(along, weights)
    variance = _mean(centred**2, weights)
    step = _mean(z * centred, weights) / variance
    start = z[np.arange(len(z)), skip[:, 0].astype(int)]
    theta, length = np.angle(-step[:, 0]), np.sqrt(12 * variance[:, 0] + 1)
    return Ends(start, theta, width[:, 0], length, centres.piece[paths[:, 0]])


def _refined(mask: np.ndarray, ends: Ends, reading: Reading) -> Ends:
    """From each first guess, and from it turned either way, the fit with the longest sides."""
    count = len(ends.z)
    tried = ends.chosen(np.tile(np.arange(count), 3))
    turns = np.repeat([0, reading.turn, -reading.turn], count) * (1 - 1 / tried.width)
    tried = _between_sides(mask, tried._replace(theta=tried.theta + turns), reading)
    best = tried.length.reshape(3, count).argmax(axis=0) * count + np.arange(count)
    return _between_sides(mask, tried.chosen(best), reading)


def _between_sides(mask: np.ndarray, ends: Ends, reading: Reading) -> Ends:
    """Better ones: a straight line through the middles of sections that have the usual width.

    That leaves out the sections that a slanting cut narrows, or a junction widens.
    """
    width, heading = ends.width[:, None], np.exp(1j * ends.theta)[:, None]
    look = np.hypot(reading.look * width, reading.least_look)
    back = -(width + 1) + (width + 1 + 2.5 * look) * np.linspace(0, 1, _SECTIONS)
    step = (width + 2) / _ACROSS
    left = step[..., None] * np.arange(-_ACROSS, _ACROSS + 1)
    points = ends.z[:, None, None] + heading[..., None] * (1j * left - back[..., None])
    ink = ndimage.map_coordinates(mask, [points.imag, points.real], float, 1, "grid-constant")
    # Each section is the run of ink that holds the point nearest to the axis.
    run = np.cumsum(ink < 0.3, axis=2)
    first = np.argmax((ink >= 0.3) / (1 + abs(left)), axis=2)[..., None]
    own = np.take_along_axis(run, first, axis=2)
    ink *= (run == own) | ((run == own + 1) & (ink < 0.3))
    size = ink.sum(axis=2) * step
    middle = np.sum(ink * left, axis=2) * step / np.maximum(size, 1e-9)
    fading = np.exp(-((np.maximum(back, 0) / look) ** 2) / 2) * (size > 0.4 * width) + 1e-9
    usual = np.minimum(_mean(size, fading), width + 1)
    for _ in range(3):
        fits = np.exp(-(((size - usual) / (reading.swell * (usual + 1))) ** 2) / 2)
        usual = _mean(size, weights := fading * fits + 1e-12)
    centred = back - _mean(back, weights)
    variance = _mean(centred**2, weights)
    # The first guess counts too, where the sections are too few to say anything.
    slope = _mean(middle * centred, weights) / (variance + 0.1 * (usual + 1) ** 2)
    front = np.take_along_axis(
        back, np.argmax(weights > 0.5 * weights.max(axis=1, keepdims=True), axis=1)[:, None], 1
    )
    nearby = weights * np.exp(-(((back - front) / (reading.near * look)) ** 2) / 2)
    z = ends.z[:, None] + heading * (1j * _mean(middle - slope * (back - front), nearby) - front)
    columns = z, np.angle(heading * (1 - 1j * slope)), np.maximum(usual / np.hypot(1, slope), 0.7)
    astray = (middle - _mean(middle, weights) - slope * centred) / (reading.swell * (usual + 2))
    length = np.sum(weights * np.exp(-(astray**2) / 2), axis=1) * (back[:, 1] - back[:, 0]) + 0.5
    return Ends(columns[0][:, 0], columns[1][:, 0], columns[2][:, 0], length, ends.piece)


def _room_ahead(mask: np.ndarray, ends: Ends) -> np.ndarray:
    """Points [end, n] that fill a box, a little wider than the line, just past each end's tip."""
    width, heading = ends.width[:, None], np.exp(1j * ends.theta)[:, None]
    forward = (width + 2) * np.linspace(0, 1, 9)
    inked = values_at(mask, ends.z[:, None] + heading * forward, False)
    tip = np.take_along_axis(
        forward, np.minimum(np.cumprod(inked, axis=1).sum(axis=1), 8)[:, None], 1
    )
    box = np.add.outer(np.linspace(0.3, 0.9, 4), 0.6j * np.linspace(-1, 1, 7)).ravel()
    return ends.z[:, None] + heading * (tip + (width + 2) * box)

"""Which ends belong together: the odds of each link under the model, and their competition."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from rototrans.completion.links import link_table
from rototrans.completion.prior import Prior
from rototrans.lines.ends import BATCH, Centres, Ends, rows
from rototrans.model.parameters import Model
from rototrans.runtime.errors import LimitError

MAX_CANDIDATES = 10_000_000
_ROUNDS = 40
_TRUE, _CUT = 0.5, 2.0  # ends of each kind that are assumed at each width, before any is seen
_ARRIVALS = np.linspace(-1.2, 1.2, 25)  # rad from the chord, at which a link may meet a side


class Odds(NamedTuple):
    """The constants of the pairing."""

    doubt: float  # of a direction, in rad, times the length that gave it, in widths
    likeness: float  # the spread of log(width + 1) between the two ends of a gap
    pair: float  # a factor on the odds of joining two ends
    side: float  # and of joining a line's side
    fork: float  # and a link's side, since one gap may have taken a whole junction
    thicker: float  # the power by which a line is less likely to join a thinner one's side
    corner: float  # how much a corner that points at an end attracts it
    apart: float  # a factor on links between parts of the mask that nothing else connects
    stub: float  # the length, in widths, below which an end may be a mere bump
    wide: float  # the power by which ends wider than most are less often true ones


class Chosen(NamedTuple):
    """Links from the ends `start` to the ends or centres `stop`, met at the angle `theta`."""

    start: np.ndarray
    stop: np.ndarray
    theta: np.ndarray
    probability: np.ndarray


class Green:
    """The model's Green's function between oriented points up to `longest` px apart.

    It is scaled by the decay: the density of where, and at which angle, a contour ends.
    """

    def __init__(self, model: Model, longest: float) -> None:
        self.longest, self.decay = longest, model.decay
        self.lengths, self.table = _table(model, longest)

    def __call__(
        self,
        gap: np.ndarray,
        theta: np.ndarray,
        blur: np.ndarray,
        arrivals: np.ndarray,
        last_blur: np.ndarray,
    ) -> np.ndarray:
        """[link, arrival]: over `gap`, x + iy, from `theta` to `arrivals` relative to the gap.

        The blurs are standard deviations of the two angles, beyond the model's own.
        """
        m = np.arange(self.table.shape[-1])
        place = np.interp(abs(gap), self.lengths, np.arange(len(self.lengths)))
        below = np.minimum(place.astype(int), len(self.lengths) - 2)
        density = np.zeros((len(gap), arrivals.shape[-1]))
        for row in np.unique(below):
            at = np.flatnonzero(below == row)
            share = (place[at] - row)[:, None]
            out = np.exp(
                -1j * np.outer(theta[at] - np.angle(gap[at]), m) - np.outer(blur[at], m) ** 2 / 2
            )
            low, high = (
                out.real @ even.T + 1j * (out.imag @ odd.T)
                for even, odd in self.table[row : row + 2]
            )
            arrived = (low + share * (high - low)) * np.where(m, 2, 1)
            arrived *= np.exp(-(np.outer(last_blur[at], m) ** 2) / 2)
            if arrivals.ndim == 1:
                density[at] = (arrived @ np.exp(1j * np.outer(m, arrivals))).real
            else:
                density[at, 0] = (arrived * np.exp(1j * arrivals[at] * m)).real.sum(axis=1)
        return (
            np.maximum(density, 0)
            * (abs(gap) <= self.lengths[-1])[:, None]
            * self.decay
            / (2 * np.pi)
        )


@lru_cache(4)
def _table(model: Model, longest: float) -> tuple[np.ndarray, np.ndarray]:
    lengths, table = link_table(Prior(model, 0.0), longest)
    strength = abs(table).max(axis=(0, 1, 2))
    size = np.flatnonzero(strength > 1e-3 * strength[0])[-1] + 1  # the harmonics that matter
    kept = np.r_[0 : len(lengths) - 1 : 3, len(lengths) - 1]
    return lengths[kept], table[kept, :, :size, :size]


def _facing(
    ends: Ends, z: np.ndarray, other: KDTree, longest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each end with each point of `z`, whose tree is `other`, in a disc ahead of it."""
    middles = ends.z + np.exp(1j * ends.theta) * 0.4 * longest
    one = KDTree(rows(middles))
    if (count := one.count_neighbors(other, 0.6 * longest)) > MAX_CANDIDATES:
        raise LimitError(
            f"{len(middles):,} ends could be linked in {count:,} ways, over the limit of "
            f"{MAX_CANDIDATES:,}; remove specks from the mask, lower max_gap, or cut it into tiles"
        )
    near = one.sparse_distance_matrix(other, 0.6 * longest, output_type="ndarray")
    i, j = near["i"], near["j"]
    ahead = ((z[j] - ends.z[i]) * np.exp(-1j * ends.theta[i])).real > 0.5
    return i[ahead], j[ahead]


def doubt(ends: Ends, odds: Odds) -> np.ndarray:
    """The standard deviation of each end's direction, beyond the model's source angle."""
    return np.minimum(odds.doubt * np.hypot(ends.width, 1) / ends.length, 1)


def _trust(ends: Ends, odds: Odds) -> np.ndarray:
    return 1 / (1 + (odds.stub * (ends.width + 1) / ends.length) ** 6)


def side_weights(ends: Ends, centres: Centres, green: Green, odds: Odds) -> Chosen:
    """For each end that has one ahead, the likeliest centre to join, and the weight of them all."""
    tree, found = KDTree(rows(centres.z)), []
    for start in range(0, len(ends.z) + 1, BATCH):
        some = _sides(ends.chosen(slice(start, start + BATCH)), centres, tree, green, odds)
        found.append(some._replace(start=some.start + start))
    return Chosen(*map(np.concatenate, zip(*found, strict=True)))


def _sides(ends: Ends, centres: Centres, tree: KDTree, green: Green, odds: Odds) -> Chosen:
    i, j = _facing(ends, centres.z, tree, green.longest)
    gap, blur = centres.z[j] - ends.z[i], doubt(ends, odds)[i]
    beyond = abs(gap) > ends.width[i] + 1.5  # past the end's own tip
    i, j, gap, blur = i[beyond], j[beyond], gap[beyond], blur[beyond]
    density = green(gap, ends.theta[i], blur, _ARRIVALS, 0 * blur)
    weight = density.sum(axis=1) * (_ARRIVALS[1] - _ARRIVALS[0])
    weight *= np.minimum((centres.width[j] + 1.5) / (ends.width[i] + 1), 1) ** odds.thicker
    weight *= np.where(ends.piece[i] == centres.piece[j], 1, odds.apart)
    weight *= _trust(ends, odds)[i]
    weight *= np.exp(odds.corner * np.clip(-(centres.corner[j] * abs(gap) / gap).real, 0, 0.3))
    order = np.lexsort((-weight, i))
    best = order[np.diff(i[order], prepend=-1) > 0]
    arrival = np.angle(gap[best]) + _ARRIVALS[density[best].argmax(axis=1)]
    return Chosen(i[best], j[best], arrival, np.bincount(i, weight)[i[best]])


def pair_ends(
    ends: Ends, centres: Centres, green: Green, odds: Odds, area: float
) -> tuple[Chosen, np.ndarray]:
    """The candidate pairs, and for each end the odds that a gap made it.

    True ends lie at random in the `area`, and the two ends of a gap as the model says. How common
    each kind is, at each width, is estimated from the ends themselves, so that few links are made
    where few line up. Belief propagation gives a link's probability, as an end can have only one.
    """
    i, j = _facing(ends, ends.z, KDTree(rows(ends.z)), green.longest)
    i, j = i[i < j], j[i < j]
    gap, blur, size = ends.z[j] - ends.z[i], doubt(ends, odds), np.log1p(ends.width)
    arrival = ends.theta[j] + np.pi
    link = green(gap, ends.theta[i], blur[i], (arrival - np.angle(gap))[:, None], blur[j])[:, 0]
    link *= odds.pair * 2 * np.pi * area * np.exp(-(((size[i] - size[j]) / odds.likeness) ** 2) / 2)
    link *= np.where(ends.piece[i] == ends.piece[j], 1, odds.apart)
    link *= np.maximum(*_trust(ends, odds)[[i, j]])
    count, blunt = len(size), np.exp(odds.wide * np.clip(size - np.median(size), 0, 1.5))
    sides = side_weights(ends, centres, green, odds)
    side = np.bincount(sides.start, odds.side * sides.probability, count)
    classes = np.exp(-(((size[:, None] - np.arange(0, size.max() + 1, 0.25)) / odds.likeness) ** 2))
    classes /= classes.sum(axis=1, keepdims=True)
    alone, to_i, to_j = np.full(count, 0.5), np.zeros(len(i)), np.zeros(len(i))
    for _ in range(_ROUNDS):
        true, cut = classes @ (alone @ classes + _TRUE), classes @ ((1 - alone) @ classes + _CUT)
        true /= blunt
        scale = np.sqrt(cut) / true
        weight, free = link * scale[i] * scale[j], 1 + side * cut / true
        total = free + np.bincount(i, to_i, count) + np.bincount(j, to_j, count)
        spare_i, spare_j = (
            np.maximum(total[i] - to_i, free[i]),
            np.maximum(total[j] - to_j, free[j]),
        )
        to_i, to_j = weight / spare_j, weight / spare_i
        alone = 1 / (free + np.bincount(i, to_i, count) + np.bincount(j, to_j, count))
    # To join the side of the last stretch of a line is no rival to joining its end.
    met = np.full(count, np.inf, complex)
    met[sides.start] = centres.z[sides.stop]
    for spare, one, other in ((spare_i, i, j), (spare_j, j, i)):
        spare -= (free[one] - 1) * (abs(met[one] - ends.z[other]) < ends.length[other])
    return Chosen(i, j, arrival, weight / (weight + spare_i * spare_j)), cut / true


def likeliest_pairs(pairs: Chosen, least: float) -> Chosen:
    """The pairs from the likeliest down to `least`, with no end twice."""
    used: set[int] = set()
    kept = []
    for n in np.argsort(-pairs.probability)[: np.count_nonzero(pairs.probability >= least)]:
        if used.isdisjoint(both := (pairs.start[n], pairs.stop[n])):
            used.update(both)
            kept.append(n)
    return Chosen(*(column[kept] for column in pairs))

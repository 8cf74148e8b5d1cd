"""Curves from pictures of them: the borders between labelled regions, or the middles of lines.

Either is first a graph of short links. A curve follows the links, and at a junction it goes on
along the straightest branch, as the bar of a T does. Each link belongs to one curve.
"""

from itertools import combinations

import numpy as np

_LOOK = 6  # links over which a branch's direction is taken
_STRAIGHT = 0.5  # the cosine of the sharpest turn that a curve takes through a junction
_SHORTEST = 4  # links; shorter curves are specks and spurs


def is_thin(labels: np.ndarray) -> bool:
    """Whether the labels other than 0 are lines up to 2 px wide, and not regions."""
    across = (labels[:, :-2] == labels[:, 1:-1]) & (labels[:, 2:] == labels[:, 1:-1])
    solid = across[1:-1] & (labels[:-2, 1:-1] == labels[1:-1, 1:-1])
    solid &= (labels[2:, 1:-1] == labels[1:-1, 1:-1]) & (labels[1:-1, 1:-1] != 0)
    return bool(np.count_nonzero(solid) < 0.02 * np.count_nonzero(labels))


def outlines(labels: np.ndarray) -> list[np.ndarray]:
    """The borders between unequal labels [row, column], as (x, y) at the pixels' corners."""
    labels, side = labels[::-1], labels.shape[1] + 1
    y, x = np.nonzero(labels[:, 1:] != labels[:, :-1])
    upright = y * side + x + 1
    y, x = np.nonzero(labels[1:] != labels[:-1])
    level = (y + 1) * side + x
    chains = _followed(np.r_[upright, level], np.r_[upright + side, level + 1], side)
    return [chain - 0.5 for chain in chains]


def centres(labels: np.ndarray) -> list[np.ndarray]:
    """The middles of the lines of each label other than 0, as (x, y)."""
    from scipy.ndimage import find_objects
    from skimage.morphology import skeletonize

    values, numbers = np.unique(labels[::-1], return_inverse=True)
    numbers = np.where(labels[::-1] == 0, 0, numbers.reshape(labels.shape) + 1)
    chains = []
    for number, box in enumerate(find_objects(numbers, len(values)), 1):
        if box is not None:
            on = np.pad(skeletonize(numbers[box] == number), 1)
            side, on = on.shape[1], on.ravel()
            at = np.flatnonzero(on)
            starts = {step: at[on[at + step]] for step in (1, side)}
            for sideways in (1, -1):  # a diagonal is a link only where no two others go round it
                alone = on[at + side + sideways] & ~on[at + side] & ~on[at + sideways]
                starts[side + sideways] = at[alone]
            ends = np.concatenate([start + step for step, start in starts.items()])
            corner = (box[1].start - 1, box[0].start - 1)
            chains += [
                c + corner for c in _followed(np.concatenate([*starts.values()]), ends, side)
            ]
    return chains


def _followed(starts: np.ndarray, ends: np.ndarray, side: int) -> list[np.ndarray]:
    """The curves through the links, whose nodes are y * side + x."""
    # Link k has the tips 2k and 2k + 1. A curve that arrives at a tip leaves by its partner.
    node = np.column_stack([starts, ends]).ravel()
    place = np.column_stack([node % side, node // side]).astype(float)
    partner = _partners(node, place).tolist()
    seen, curves = bytearray(len(starts)), []
    loose = [tip for tip, other in enumerate(partner) if other < 0]
    for tip in (*loose, *range(0, len(node), 2)):  # what no loose end leads to is closed
        tips = [tip]
        while tip >= 0 and not seen[tip >> 1]:
            seen[tip >> 1] = True
            tips.append(tip ^ 1)
            tip = partner[tip ^ 1]
        if len(tips) > _SHORTEST:
            curves.append(place[tips])
    return curves


def _partners(node: np.ndarray, place: np.ndarray) -> np.ndarray:
    order = np.argsort(node, kind="stable")
    _, first, degree = np.unique(node[order], return_index=True, return_counts=True)
    partner = np.full(len(node), -1)
    one, other = order[first[degree == 2]], order[first[degree == 2] + 1]
    partner[one], partner[other] = other, one
    far = np.arange(len(node)) ^ 1
    for _ in range(_LOOK - 1):
        far = np.where(partner[far] >= 0, partner[far] ^ 1, far)
    heading = np.exp(1j * np.angle((place[far] - place) @ [1, 1j]))
    for start, count in zip(first[degree > 2], degree[degree > 2], strict=True):
        pairs = combinations(order[start : start + count], 2)
        for cosine, a, b in sorted(((heading[a] / heading[b]).real, a, b) for a, b in pairs):
            if cosine < -_STRAIGHT and partner[a] < 0 and partner[b] < 0:
                partner[a], partner[b] = b, a
    return partner

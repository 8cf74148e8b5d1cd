"""Closing gaps, beside morphological closing and straight joins.

    python benchmarks/gaps.py vessels DRIVE     the last ten retinas' marked vessels
    python benchmarks/gaps.py outlines BSDS     the first person's outlines in each .mat file
    python benchmarks/gaps.py tune DRIVE        the constants of lines/joining.py, on the first ten

Discs of radius 4 to 12 px, centred anywhere on the centre lines and 10 px apart, are cut out.
"""

import sys
from collections import namedtuple
from pathlib import Path

import numpy as np
from lines import REPORTED, TUNING, descend, marked
from scipy import io, ndimage
from skimage.morphology import isotropic_closing, isotropic_dilation, skeletonize
from timing import verdict

import rototrans as rt
from rototrans.lines import joining
from rototrans.lines.ends import trace

EIGHT = np.ones((3, 3), bool)
KINDS = ("tips", "plain gaps", "junctions")  # by how many lines leave what was cut out


def cut(truth, rng, count):
    """The mask with holes, the truth, and the kind, from 1, of each pixel of lost centre line."""
    centre, holes, discs = skeletonize(truth), np.zeros_like(truth), []
    y, x = np.ogrid[: len(truth), : truth.shape[1]]
    for point in rng.permutation(np.argwhere(centre)):
        radius = rng.uniform(4, 12)
        if all(np.hypot(*(point - other)) > radius + size + 10 for other, size in discs):
            discs.append((point, radius))
            holes |= np.hypot(y - point[0], x - point[1]) <= radius
            if len(discs) == count:
                break
    lost, pieces = ndimage.label(centre & holes, EIGHT)
    near = ndimage.grey_dilation(lost, 3)
    exits, number = ndimage.label(centre & ~holes & (near > 0), EIGHT)
    leaving = np.bincount(ndimage.maximum(near, exits, 1 + np.arange(number)), minlength=pieces + 1)
    return truth & ~holes, truth, leaving.clip(1, 3)[lost] * (lost > 0)


def shares(mend, cases):
    """Restored within 2 px; added on a true line, and within 1 px of one; restored of each kind."""
    restored, lost, added = np.zeros(4), np.zeros(4), np.zeros(3)
    for mask, truth, kinds in cases:
        new = mend(mask) & ~mask
        restored += np.bincount(kinds[isotropic_dilation(new | mask, 2)], minlength=4)
        lost += np.bincount(kinds.ravel(), minlength=4)
        added += truth[new].sum(), ndimage.binary_dilation(truth, EIGHT)[new].sum(), new.sum()
    whole = restored[1:].sum() / lost[1:].sum()
    return 100 * np.r_[whole, added[:2] / max(added[2], 1), restored[1:] / lost[1:]]


def straight_joins(mask, longest=30, slant=0.6):
    """The same ends, nearest first, where both point at each other."""
    ends, links, used = trace(mask, joining.READING)[1], [], set()
    gap = ends.z - ends.z[:, None]
    facing = abs(np.angle(gap * np.exp(-1j * ends.theta)[:, None])) < slant
    pairs = np.argwhere(np.triu(facing & facing.T & (abs(gap) < longest), 1))
    for i, j in sorted(pairs.tolist(), key=lambda pair: abs(gap[*pair])):
        if used.isdisjoint((i, j)):
            used.update((i, j))
            z, width = (
                np.linspace(*values[[i, j]], 2 * longest) for values in (ends.z, ends.width)
            )
            links.append(joining.Bridge(z, width, 1, False))
    return joining.draw(mask, links)


def compare(truths, count):
    rng = np.random.default_rng(1)
    cases = [cut(truth, rng, count) for truth in truths]
    lost = sum(np.bincount(kinds.ravel(), minlength=4)[1:] for *_, kinds in cases)
    kinds = (f"{kind} ({share:.0%})" for kind, share in zip(KINDS, lost / lost.sum(), strict=True))
    print("| % | restored | added on a line | within 1 px |", " | ".join(kinds), "|")
    for name, mend in {
        "nothing": lambda mask: mask,
        "closing, radius 8": lambda mask: isotropic_closing(mask, 8),
        "straight joins": straight_joins,
        "close_gaps, probability 0.8": lambda mask: rt.close_gaps(mask, probability=0.8).image,
        "close_gaps": lambda mask: rt.close_gaps(mask).image,
    }.items():
        found = shares(mend, cases)
        print(f"| {name} |", " | ".join(f"{share:.0f}" for share in found), "|")
    ends = sum(len(trace(truth, joining.READING)[1].z) for truth in truths)
    links = [rt.close_gaps(truth).links for truth in truths]
    joined = sum(2 * len(table) - table["to_side"].sum() for table in links)
    print(f"With nothing cut, {joined} of {ends} ends are joined.")
    return found


def vessels(folder):
    restored, true, *_ = compare(marked(folder, REPORTED), 40)
    verdict("centre lines restored", restored, at_least=95, unit="%")
    verdict("added pixels on a vessel", true, at_least=95, unit="%")


def outlines(folder):
    people = (io.loadmat(file)["groundTruth"] for file in sorted(Path(folder).glob("*.mat")))
    compare([drawings[0, 0]["Boundaries"][0, 0] > 0 for drawings in people], 10)


def tune(folder, *steps):
    rng = np.random.default_rng(0)
    cases = [cut(truth, rng, 40) for truth in marked(folder, TUNING)]
    groups = joining.READING, joining.ODDS, joining.WALK
    names = [name for group in groups for name in group._fields]
    start = namedtuple("Constants", [*names, "least"])(*sum(groups, ()), joining.PROBABILITY)

    def cost(tried):
        constants = [group._make(getattr(tried, n) for n in group._fields) for group in groups]
        restored, true, near, *_ = shares(
            lambda mask: joining.draw(
                mask, joining.find_links(mask, None, None, tried.least, constants)[0]
            ),
            cases,
        )
        return 200 - restored - 0.35 * (true + near)

    descend(cost, start, [*map(float, steps)] or (1.5, 1.2))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

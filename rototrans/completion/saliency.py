"""One eigenproblem for each traced contour, and the saliency that they give the spots.

The leading mode of a whole scene lies on one shape and says nothing of the others. So each contour
gets its own Q, which leaves out the spots of the other contours.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from rototrans.completion.lattice import blurred_nodes, lattice_propagator
from rototrans.completion.modes import Mode, leading_mode, spot_propagator
from rototrans.completion.prior import Prior, fitted_prior, stride
from rototrans.completion.spots import Spots, thin
from rototrans.completion.tracing import Loop, chance, smooth_curve
from rototrans.runtime.errors import SolverError


@dataclass(frozen=True)
class Contour:
    """A loop and its mode.

    Attributes:
        strength: Its weight beside other contours.
        spots: The spots that take part in the mode.
        share, tilt, source: Those of the mode, for each of `spots`.
    """

    loop: Loop
    mode: Mode
    strength: float
    spots: np.ndarray
    share: np.ndarray
    tilt: np.ndarray
    source: np.ndarray


def among_spots(
    spots: Spots, loops: list[Loop], priors: list[Prior], fitted: bool
) -> Iterator[Contour]:
    """Solve on the spots themselves. `fitted` says that the priors are not the user's."""
    tree, unclaimed = KDTree(spots.xy), np.ones(len(spots.xy), bool)
    unclaimed[np.concatenate([loop.spots for loop in loops])] = False
    for loop, prior in zip(loops, priors, strict=True):
        first = loop is loops[0]
        if first and not (fitted and stride(len(loop.spots)) > 1):
            others = np.flatnonzero(unclaimed)
        else:
            reach = min(1.5 * (prior.cutoff + 1 / prior.model.decay), 3 * prior.cutoff)
            others = np.concatenate(tree.query_ball_point(spots.xy[loop.spots], reach))
            others = others[unclaimed[others]]
        part = np.union1d(others, loop.spots)
        own, insist = np.isin(part, loop.spots), fitted or not first
        try:
            mode, node = _spot_mode(spots[part], own, prior, insist)
        except SolverError:  # a corner or a gap that this prior all but rules out
            if not insist:
                raise
            loose = fitted_prior(spots[loop.spots]).loosened()
            mode, node = _spot_mode(spots[part], own, loose, insist)
        sharers = np.bincount(node)[node]
        strength = max(loop.evidence - chance(len(spots.xy)), 1e-3)
        shares = mode.share[node] / sharers, mode.tilt[node] / sharers
        yield Contour(loop, mode, strength, part, *shares, mode.source[node])


def _spot_mode(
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


def on_lattice(
    b: np.ndarray, spots: Spots, loops: list[Loop], priors: list[Prior]
) -> Iterator[Contour]:
    """Solve on the image b[x, y]. Each spot gets the visits to the nodes that are nearest to it."""
    curves = [smooth_curve(spots.xy[loop.spots]) for loop in loops]
    tree, every_curve = KDTree(spots.xy), KDTree(np.vstack(curves))
    for loop, prior, curve in zip(loops, priors, curves, strict=True):
        nodes, width = blurred_nodes(b, prior), prior.model.source_width
        if len(loops) > 1:  # fade out what is far from this contour, or nearer to another
            reach = 2 * (prior.cutoff + 1 / prior.model.decay)
            away = KDTree(curve).query(nodes.xy, distance_upper_bound=reach)[0]
            nodes, away = nodes[away < math.inf], away[away < math.inf]
            detour = away - every_curve.query(nodes.xy)[0]
            fade = np.exp(-((detour / width) ** 2)) * np.minimum(3 - 3 * away / reach, 1) ** 2
            nodes = replace(nodes, weight=nodes.weight * fade)[fade > 1e-6]
        mode = leading_mode(nodes, prior, lattice_propagator(nodes.xy, prior), 1e-5)
        part, owner = np.unique(tree.query(nodes.xy)[1], return_inverse=True)
        tilt = np.bincount(owner, mode.tilt.real) + 1j * np.bincount(owner, mode.tilt.imag)
        source = mode.source[KDTree(nodes.xy).query(spots.xy[part])[1]]
        share = np.bincount(owner, mode.share)
        yield Contour(loop, mode, mode.eigenvalue, part, share, tilt, source)

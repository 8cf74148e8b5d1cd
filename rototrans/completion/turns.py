"""How likely a link is to leave and arrive at given angles to its chord: the Green's function.

Lengths are in units of the link, which is what frees the search from scale. A *walk* is a Model
in those units. A table holds one density for each of several walks, side by side.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from scipy.special import jv, roots_legendre

from rototrans.model.parameters import Model
from rototrans.runtime.cache import code_digest, recall, remember
from rototrans.runtime.errors import InputError
from rototrans.spectral.harmonics import orders, resolve

NODES = 128  # of a table, along each of its two angles
SHARPEST_SOURCE = (0.05, 0.1)  # the width and angle that the nodes resolve
FALLS = (1.5, 4.0)  # the least and the most e-folds by which a walk's field falls along a link
_DEPTH = 11.0
_WRAP = ((0, 1), (0, 1), (0, 0))
_FLOOR = 2e-5  # of a density; the Green's function is not computed more finely


def _walk(alpha: float, turn: float, blur: float = 1.0, curvature: float = 0.0) -> Model:
    """The walk whose turns along one link have the scale `turn`, in rad."""
    width, angle = (blur * least for least in SHARPEST_SOURCE)
    return Model(math.sqrt(2 * turn**alpha), FALLS[0], width, angle, alpha, curvature)


WALKS = (
    *(_walk(2, turn) for turn in (0.05, 0.13, 0.28)),
    *(_walk(1.2, turn) for turn in (0.04, 0.12, 0.3)),
    *(_walk(0.7, turn) for turn in (0.03, 0.12, 0.35)),
    *(_walk(1.2, turn, blur=2.5) for turn in (0.06, 0.2, 0.5)),
    *(_walk(1.6, 0.07, curvature=curvature) for curvature in (-0.42, -0.2, 0.2, 0.42)),
    *(_walk(2, 0.1, blur=2, curvature=curvature) for curvature in (-0.3, 0.3)),
)
"""With no model, a path learns which of these it follows: smooth, cornered, blurred or round."""
_WINDING = replace(_walk(0.7, 0.35), decay=3.0)  # it reaches every pair of angles


def link_walk(model: Model, length: float) -> Model:
    """The model as a link of this length sees it.

    Decay weighs the detours of a link against its direct paths. It is kept within `FALLS`: past
    them the Green's function is infinite in the plane, or lost in rounding at the link's end.
    """
    if not (model.speed or model.operator.widest_spreading):
        raise InputError("with speed = 0 and no diffusion in the plane, no contour leaves its spot")
    walk = model.in_units_of(length)
    decays = (walk.speed + walk.operator.widest_spreading) * np.geomspace(1e-7, 30, 60)
    falls = [1 / replace(walk.operator, decay=decay).reach(1) for decay in decays]
    return replace(
        walk,
        decay=np.clip(walk.decay, *np.interp(FALLS, falls, decays)),
        source_width=np.clip(walk.source_width, SHARPEST_SOURCE[0], 0.3),
        source_angle=max(walk.source_angle, SHARPEST_SOURCE[1]),
    )


@lru_cache(maxsize=64)
def link_density(walk: Model) -> np.ndarray:
    """The joint density [leaving, arriving] of a link's two directions, measured from its chord."""
    density = _green(walk, 1)[0]
    return np.maximum(density / (density.sum() * (2 * np.pi / NODES) ** 2), _FLOOR)


def _green(walk: Model, powers: int) -> np.ndarray:
    """The kernels [power, leaving, arriving] of A⁻¹, A⁻², ... at distance 1, up to one factor.

    Both ends are blurred by the source. The harmonics of the kernel of P are
    K[m, n] = ∫ i^(m-n) J[m-n](k) P[m, n](k) k dk.
    """
    width, size = 2**0.5 * walk.source_width, math.ceil(2 * _DEPTH**0.5 / walk.source_angle)
    top, m = 2 * _DEPTH**0.5 / width, orders(size)
    nodes, weights = roots_legendre(int(0.6 * top) + 24)
    harmonics = np.zeros((powers, len(m), len(m)), complex)
    for k, weight in zip(top * (nodes + 1) / 2, weights, strict=True):
        spare = math.ceil(2 * k) + 8  # harmonics that a path gains on its way
        values = np.eye(len(m) + 2 * spare, len(m), -spare, complex)
        waves = 1j ** (orders(2 * size) % 4) * jv(orders(2 * size), k)
        waves = waves[m[:, None] - m + 2 * size] * (weight * k * math.exp(-((k * width) ** 2) / 4))
        for power in range(powers):
            values = resolve(walk.operator, np.full(len(m), k, complex), values)
            harmonics[power] += waves * values[spare:-spare]
    angles = 2 * np.pi * np.arange(NODES) / NODES
    synthesis = np.exp(1j * np.outer(angles, m) - (m * walk.source_angle) ** 2 / 4)
    return (synthesis @ harmonics @ synthesis.conj().T).real.mT


def turn_density(links: np.ndarray) -> np.ndarray:
    """The density [last turn, turn] of the turn between two chords, given the turn before it.

    Spots with no orientation hide the walk's direction, so it is summed out of three links.
    """
    step, index = 2 * np.pi / NODES, np.arange(NODES)
    # A turn is the direction at a spot seen from the chord before it, less that from the one after.
    arriving = links.sum(axis=0)[(index[:, None] + index) % NODES]
    leaving = links.sum(axis=1)[(index[:, None] - index) % NODES]
    joint = arriving @ links @ leaving
    return joint / (joint.sum(axis=1, keepdims=True) * step)


def _detours() -> np.ndarray:
    """The moments of the travel time t come from A⁻² = ∫ t exp(-t A) dt, and so on."""
    once, twice, thrice = _green(_WINDING, 3)
    moments = np.stack([np.log(twice / once), np.log(2 * thrice * once / twice**2)], axis=2)
    return np.maximum(moments - moments[0, 0], 0)


@cache
def _standard() -> dict[str, np.ndarray]:
    """The tables that do not depend on the input."""
    key = f"turns {code_digest(Path(__file__))}"
    if (entry := recall(key)) is None:
        links = np.array([link_density(walk) for walk in WALKS], np.float32)
        remember(key, entry := {"links": links, "detours": _detours()})
    return entry


@lru_cache(maxsize=4)
def turn_table(walks: Sequence[Model], oriented: bool) -> np.ndarray:
    """[first angle, second angle, walk], with the first node of each angle repeated at its end.

    It is the density of the next spot's bearing, times its orientation's odds against chance.
    """
    links = _standard()["links"] if walks == WALKS else map(link_density, walks)
    table = np.stack([np.pi * one if oriented else turn_density(one) for one in links], axis=2)
    return np.pad(table, _WRAP, "wrap").astype(np.float32)


def detour_table(oriented: bool) -> np.ndarray:
    """The mean and the variance of log(a link's length / its chord), laid out like `turn_table`.

    Spots are spaced along a contour, so two that it joins by a sharp turn lie closer together.
    With no orientations the turn within a link is unknown, and both are 0.
    """
    return np.pad(_standard()["detours"] * oriented, _WRAP, "wrap")

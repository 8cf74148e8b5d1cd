"""The gaps of a completion field: which source goes to which sink."""

import numpy as np
from scipy.spatial import KDTree

from rototrans.model.group import wrap_angle

_CANDIDATES = 64  # the nearest sinks, among which a source chooses
_BEND = 0.2  # rad²: the variance of the turn across a gap of any length


def paired(sources: np.ndarray, sinks: np.ndarray) -> np.ndarray:
    """Rows of (source, sink): each source with the sink that it faces best, and each sink likewise.

    The choice has no scale and no model, so that a long gap counts beside a short one.
    """
    turned = np.array([0, 0, np.pi, 0])
    backward = _choices(sinks + turned, sources + turned)[:, ::-1]
    return np.unique(np.vstack([_choices(sources, sinks), backward]), axis=0)


def facing(sources: np.ndarray, sinks: np.ndarray) -> np.ndarray:
    """Those of the pairs that choose each other, and lie ahead of each other."""
    turned = np.array([0, 0, np.pi, 0])
    backward = set(map(tuple, _choices(sinks + turned, sources + turned)[:, ::-1].tolist()))
    pairs = _choices(sources, sinks)
    pairs = pairs[[tuple(pair) in backward for pair in pairs.tolist()]]
    a, b, _ = _slants(sources[pairs[:, 0]], sinks[pairs[:, 1]])
    return pairs[np.maximum(np.abs(a), np.abs(b)) < np.pi / 3]


def _slants(sources: np.ndarray, sinks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The directions at both ends, measured from the chord; and its length."""
    chords = (sinks[..., :2] - sources[..., :2]) @ [1, 1j]
    a, b = (wrap_angle(ends[..., 2] - np.angle(chords)) for ends in (sources, sinks))
    return a, b, np.abs(chords)


def _choices(sources: np.ndarray, sinks: np.ndarray) -> np.ndarray:
    """Each source with the sink that an arc-like path reaches most easily, if any is apart."""
    count = min(len(sinks), _CANDIDATES)
    near = KDTree(sinks[:, :2]).query(sources[:, :2], range(1, count + 1))[1]
    a, b, length = _slants(sources[:, None], sinks[near])
    with np.errstate(divide="ignore"):
        cost = (
            2 * (a * a + a * b + b * b) / _BEND
            + 2 * np.log(length)
            - np.log(sinks[near, 3] + 1e-300)
        )
    cost[(length <= 1e-6 * length.max()) | (sinks[near, 3] * sources[:, 3:] == 0)] = np.inf
    index = np.flatnonzero(np.isfinite(cost).any(axis=1))
    return np.column_stack([index, near[index, cost[index].argmin(axis=1)]])

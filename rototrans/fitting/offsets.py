"""Where the pairs in a bin really lie.

A node collects a few dozen turned whole-pixel offsets. Their centre is a little off the node, and
their spread across the contour varies from node to node by a factor 2. Near the origin, where a few
nodes decide a fit, ignoring this moves sigma by 1%.
"""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from rototrans.histogram.projection import stencil

_REACH = 14  # px; further out, many nodes share each feature of the field
_STEP = 0.5  # px, of the second difference


def sampling(nodes: np.ndarray, angles: int) -> tuple[np.ndarray, csr_array]:
    """Points x + iy, and the matrix that takes a field at them to the bins at `nodes`.

    The mean spread is part of `source_width`, so only each node's departure from it is applied.
    """
    near = np.flatnonzero(np.abs(nodes) < _REACH)
    index = np.rint([nodes.real[near], nodes.imag[near]]).astype(int) + _REACH
    centres, excess = (moment[*index] for moment in _moments(angles))
    points, middle = nodes.copy(), np.ones(len(nodes))
    points[near], side = centres, excess / (2 * _STEP**2)
    middle[near] -= 2 * side
    rows = np.concatenate([np.arange(len(nodes)), near, near], dtype=np.int32)
    matrix = csr_array(
        (np.concatenate([middle, side, side]), (rows, np.arange(len(rows), dtype=np.int32)))
    )
    return np.concatenate([points, centres + 1j * _STEP, centres - 1j * _STEP]), matrix


@lru_cache(maxsize=1)
def _moments(angles: int) -> tuple[np.ndarray, np.ndarray]:
    """For each node [x, y], the centre of its offsets, and their variance in y less the mean."""
    side = 2 * _REACH + 1
    nodes, weights = stencil(_REACH, angles)
    dy, dx, turn, _ = np.ogrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1, :angles, :1]
    offsets = (dx + 1j * dy) * np.exp(-2j * np.pi * turn / angles)
    mass, x, y, square = (
        np.bincount(nodes.ravel(), (weights * part).ravel(), side**2).reshape(side, side)
        for part in (1, offsets.real, offsets.imag, offsets.imag**2)
    )
    x, y, square = np.array([x, y, square]) / np.maximum(mass, 1)
    variance = square - y**2
    return x + 1j * y, np.where(mass > 0, variance - np.average(variance, weights=mass), 0)

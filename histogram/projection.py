"""From offsets in the image to offsets in the reference edge's frame.

Pairs and exposure are spread over the grid with the same integer weights. Their ratio is therefore
free of moiré, and sums do not depend on their order.
"""

import math
from functools import lru_cache

import numpy as np

from rototrans.histogram.edges import Sites
from rototrans.runtime.jit import kernel

_STEPS = 16  # a turned offset is placed to a sixteenth of a pixel
PAIR = _STEPS**2  # the weights of one pair add up to this
_BLOCK = 16  # px: a mask is searched in blocks of this side


@lru_cache(maxsize=2)
def stencil(radius: int, angles: int) -> tuple[np.ndarray, np.ndarray]:
    """The four nodes, as flat indices of [x, y], and their weights, for each [dy, dx, angle].

    The weight is 0 at nodes beyond the radius, and for the offset 0, which no image can show.
    """
    dy, dx, step = np.ogrid[-radius : radius + 1, -radius : radius + 1, :angles]
    cos, sin = (np.round(wave(2 * np.pi * step / angles), 12) for wave in (np.cos, np.sin))
    x, u = np.divmod(np.rint(_STEPS * (cos * dx + sin * dy)).astype(np.int32), _STEPS)
    y, v = np.divmod(np.rint(_STEPS * (cos * dy - sin * dx)).astype(np.int32), _STEPS)
    x, y = np.stack([x, x + 1, x, x + 1], -1), np.stack([y, y, y + 1, y + 1], -1)
    weights = np.stack([_STEPS - u, u] * 2, -1) * np.stack([_STEPS - v] * 2 + [v] * 2, -1)
    weights[x * x + y * y > radius**2] = weights[radius, radius] = 0
    nodes = ((x + radius) * (2 * radius + 1) + y + radius) % (2 * radius + 1) ** 2
    return nodes.astype(np.uint32), weights.astype(np.uint32)


@kernel()
def project_pairs(
    counts: np.ndarray, dy: int, nodes: np.ndarray, weights: np.ndarray, observed: np.ndarray
) -> None:
    """Add both orders of a row of `PairSums` to observed[node, theta], theta as on the grid."""
    angles, radius = len(counts), len(nodes) // 2
    reach = min(radius, int(math.sqrt((radius + 1.5) ** 2 - dy**2)))  # no weight lies beyond
    # Unsigned indices need no test for a negative one. The row dy = 0 holds each pair twice.
    first, n = np.uint64(radius - reach if dy else radius), np.uint64(angles)
    both = np.empty((np.uint64(radius + reach + 1) - first, angles), np.uint32)
    for a in range(angles):
        # Seen from an upper edge that points the opposite way, the offset is the same.
        opposite = (a + angles // 2) % angles
        for turn in range(angles):  # the grid's first theta is half a turn and one step
            upper, lower = (opposite + 1 + turn) % angles, (a + 1 + turn) % angles
            up, down = counts[a, upper], counts[lower, opposite]
            for i in range(np.uint64(len(both))):
                both[i, turn] = up[first + i] + down[first + i]
        for i in range(np.uint64(len(both))):
            for corner in range(4):
                weight = np.uint64(weights[dy + radius, first + i, a, corner])
                node = nodes[dy + radius, first + i, a, corner]
                for theta in range(n):
                    observed[node, theta] += weight * np.uint64(both[i, theta])


def exposure(sites: Sites, radius: int, angles: int) -> np.ndarray:
    """The pairs expected in each [x, y] and any one angle, had the partners been placed at random.

    Each edge adds the image's density of partners, at the offsets where it could have had one.
    """
    area, side = sites.width * sites.height, 2 * radius + 1
    views = _views(sites.x, sites.y, sites.angle, sites.width, sites.height, radius, angles)
    if sites.hidden is not None:
        area -= int(np.count_nonzero(sites.hidden))
        blocks = sites.hidden
        for axis in (0, 1):
            blocks = np.logical_or.reduceat(blocks, range(0, blocks.shape[axis], _BLOCK), axis)
        hidden = np.zeros((angles, side, side), np.int32)
        _hidden_views(sites.x, sites.y, sites.angle, sites.hidden.view(np.uint8), blocks, hidden)
        views[:side, :side] -= hidden.transpose(1, 2, 0)
    spread = _project_views(views, *stencil(radius, angles))
    return spread.reshape(side, side) * ((len(sites.x) - 1) / (area * angles * PAIR))


@kernel()
def _views(
    x: np.ndarray, y: np.ndarray, angle: np.ndarray, width: int, height: int, radius: int, n: int
) -> np.ndarray:
    """For each [dy, dx, angle], the edges from which that offset is inside the rectangle."""
    side = 2 * radius + 1
    views = np.zeros((side + 1, side + 1, n), np.int32)
    for i in range(len(x)):  # mark the corners of what the edge sees, and integrate below
        left, right = max(0, radius - x[i]), min(side, radius + width - x[i])
        bottom, top = max(0, radius - y[i]), min(side, radius + height - y[i])
        views[bottom, left, angle[i]] += 1
        views[bottom, right, angle[i]] -= 1
        views[top, left, angle[i]] -= 1
        views[top, right, angle[i]] += 1
    for row in range(side):
        running = np.zeros(n, np.int32)
        for column in range(side):
            here, above = views[row, column], views[row + 1, column]
            for a in range(n):
                above[a] += here[a]
                running[a] += here[a]
                here[a] = running[a]
    return views


@kernel()
def _hidden_views(
    x: np.ndarray,
    y: np.ndarray,
    angle: np.ndarray,
    hidden: np.ndarray,
    blocks: np.ndarray,
    views: np.ndarray,
) -> None:
    """For each [angle, dy, dx], count the edges from which that offset is hidden."""
    radius = views.shape[1] // 2
    for i in range(len(x)):
        left, right = max(0, x[i] - radius), min(hidden.shape[1], x[i] + radius + 1)
        bottom, top = max(0, y[i] - radius), min(hidden.shape[0], y[i] + radius + 1)
        first, start = np.uint64(left), np.uint64(left - x[i] + radius)
        for band in range(bottom // _BLOCK, (top - 1) // _BLOCK + 1):
            near = False
            for block in range(left // _BLOCK, (right - 1) // _BLOCK + 1):
                near |= blocks[band, block]
            if not near:
                continue
            for row in range(max(bottom, band * _BLOCK), min(top, (band + 1) * _BLOCK)):
                a, dy = np.uint64(angle[i]), np.uint64(row - y[i] + radius)
                for k in range(np.uint64(right - left)):
                    views[a, dy, start + k] += hidden[np.uint64(row), first + k]


@kernel()
def _project_views(views: np.ndarray, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    side, _, angles, _ = nodes.shape
    spread = np.zeros(side * side, np.int64)
    for row in range(side):
        for column in range(side):
            for a in range(angles):
                count = np.int64(views[row, column, a])
                for corner in range(4):
                    spread[nodes[row, column, a, corner]] += weights[row, column, a, corner] * count
    return spread

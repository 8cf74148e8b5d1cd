"""Counting pairs of edges by offset and by their two angles.

A tile of the image is painted as words with one bit for each angle. An edge's partners are then the
window of words above it, and the counts for one angle are the sum of its edges' windows, bit by
bit. The sums are kept in bit planes: plane k holds the binary digit k of every counter. So one
instruction serves up to 512 counters, and an edge costs the same however many partners it has.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from rototrans.histogram.edges import Sites
from rototrans.runtime import lanes
from rototrans.runtime.jit import kernel

Chunk = tuple[int, int]
"""The edges start:stop, which lie within one row of tiles."""

_TILE = 512  # px, so that a painted tile stays in the cache
_WORK = 1 << 28  # words that one chunk may add, between two chances to stop
_LOG_BITS = 5
_BITS = 1 << _LOG_BITS  # of a word
_PLANES = 48  # of which only those in use are ever paged in
_DIGITS = 31  # that are read out at once: no sum of two such counters can overflow
_BATCH = 16  # windows that are added at once
_RUN = 240  # windows that are summed in registers, in 8 binary digits


def chunks(sites: Sites, radius: int) -> list[Chunk]:
    """Parts of an image that can be counted apart."""
    rows = np.flatnonzero(np.diff(sites.y // _TILE, prepend=-1, append=-1)).tolist()
    size = _WORK // ((radius + 1) * (2 * radius + 1))
    return [
        (at, min(at + size, end)) for start, end in pairwise(rows) for at in range(start, end, size)
    ]


def curves_apart(sites: Sites, radius: int) -> Sites:
    """The edges with each curve moved up out of the others' reach, which leaves its own pairs."""
    assert sites.curve is not None
    order = np.argsort(sites.curve, kind="stable")
    rise = np.minimum(np.diff(sites.y[order], prepend=0), radius + 1)
    rise[np.diff(sites.curve[order], prepend=-1) > 0] = radius + 1
    return sites._replace(x=sites.x[order], y=rise.cumsum(dtype=np.int32), angle=sites.angle[order])


class PairSums:
    """The pairs whose partner is not below its reference. Each edge is its own partner too."""

    def __init__(self, radius: int, angles: int) -> None:
        words, columns = -(-angles // _BITS), -(-(2 * radius + 1) // lanes.WIDTH) * lanes.WIDTH
        self._planes = _aligned_zeros(_PLANES, angles, words, radius + 1, columns)
        # Edges that share a pixel and an angle are counted in binary, with a layer for each digit.
        # The last rows stay blank, as the window of no edge.
        self._canvas = _aligned_zeros(_BITS, words, _TILE + 2 * radius + 1, _TILE + columns)
        self._used = 0  # planes

    def add(self, sites: Sites, chunk: Chunk) -> None:
        """Add the pairs whose reference is in the chunk."""
        used = _add_chunk(sites.x, sites.y, sites.angle, *chunk, self._canvas, self._planes)
        self._used = max(self._used, used)

    def take(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Empty the sums, as (dy, shift, counts): each stands for counts << shift pairs.

        They are indexed [reference's angle, partner's angle, dx + radius, and spare columns].
        """
        _, angles, _, rows, columns = self._planes.shape
        counts = _aligned_zeros(angles, angles, columns)
        for shift in range(0, self._used, _DIGITS):
            for dy in range(rows):
                _read_out(self._planes[shift : min(shift + _DIGITS, self._used)], dy, counts)
                yield dy, shift, counts
        self._used = 0


def _aligned_zeros(*shape: int) -> np.ndarray:
    """Words that start on the border of a vector."""
    words = np.zeros((size := np.prod(shape)) + lanes.WIDTH, np.uint32)
    return words[-words.ctypes.data // 4 % lanes.WIDTH :][:size].reshape(shape)


@kernel()
def _add_chunk(
    x: np.ndarray,
    y: np.ndarray,
    angle: np.ndarray,
    start: int,
    stop: int,
    canvas: np.ndarray,
    planes: np.ndarray,
) -> int:
    """Returns the number of planes that it reached."""
    _, angles, words, rows, _ = planes.shape
    radius, width, used = rows - 1, canvas.shape[3], 0
    first, last = np.searchsorted(y, y[start]), np.searchsorted(y, y[stop - 1] + rows)
    members, ends = _by_tile(x, first, last, radius)
    windows = np.empty(len(members) + _BATCH * angles, np.int32)
    bounds, places = np.empty(angles + 1, np.int64), np.empty(len(members), np.uint64)
    flat, layer_size, word_size = canvas.ravel(), np.uint64(canvas[0].size), canvas[0, 0].size
    for tile in range(len(ends) - 1):
        near, left = members[ends[tile] : ends[tile + 1]], tile * _TILE
        bounds[:] = 0
        for i in near:
            bounds[np.uint32(angle[i] + 1)] += (start <= i) & (i < stop) & _within(x[i] - left)
        if not bounds.any():
            continue
        for b in range(angles):
            bounds[b + 1] = bounds[b] + -(-bounds[b + 1] // _BATCH) * _BATCH
        windows[: bounds[-1]] = (_TILE + radius) * width
        filled, layers, bottom = bounds.copy(), 1, y[start]
        for n, i in enumerate(near):  # unsigned indices need no test for a negative one
            corner, a = (y[i] - bottom) * width + x[i] - left, np.uint32(angle[i])
            if (start <= i) & (i < stop) & _within(x[i] - left):
                windows[np.uint64(filled[a])] = corner
                filled[a] += 1
            places[n] = at = np.uint64((a >> _LOG_BITS) * word_size + corner + radius)
            bit, layer = np.uint32(1 << (a & _BITS - 1)), 1
            while flat[at] & bit:
                flat[at] ^= bit
                at, layer = at + layer_size, layer + 1
            flat[at] |= bit
            layers = max(layers, layer)
        for layer in range(layers):
            for word in range(words):
                for b in range(angles):
                    for k in range(bounds[b], bounds[b + 1], _RUN):
                        run, place = windows[k : min(k + _RUN, bounds[b + 1])], b * words + word
                        reached = _add_windows(canvas[layer, word], run, planes[layer:], place)
                        used = max(used, layer + reached)
            painted = canvas[layer].ravel()
            for at in places[: len(near)]:
                painted[at] = 0
    return used


@kernel(inline="always")
def _within(column: int) -> bool:
    return (column >= 0) & (column < _TILE)


@kernel()
def _by_tile(x: np.ndarray, first: int, last: int, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """Of the edges first:last, members[ends[t] : ends[t + 1]] are within reach of the tile t."""
    ends = np.zeros((x[first:last].max() + radius) // _TILE + 3, np.int64)
    for i in range(first, last):
        for tile in range(max(x[i] - radius, 0) // _TILE, (x[i] + radius) // _TILE + 1):
            ends[tile + 2] += 1
    for tile in range(1, len(ends)):
        ends[tile] += ends[tile - 1]
    members = np.empty(ends[-1], np.uint32)
    for i in range(first, last):
        for tile in range(max(x[i] - radius, 0) // _TILE, (x[i] + radius) // _TILE + 1):
            members[ends[tile + 1]] = i
            ends[tile + 1] += 1
    return members, ends[:-1]


@kernel(inline="always")
def _add_three(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """The low and the high digit of each sum of three bits."""
    return a ^ b ^ c, a ^ (a ^ b) & (a ^ c)


@kernel(inline="always")
def _add_four(
    ones: Any, twos: Any, image: np.ndarray, offset: int, windows: np.ndarray, at: int
) -> tuple[Any, Any, Any]:
    """The two lowest digits after four more windows, and the carry to the third."""
    a = lanes.load(image, offset + windows[np.uint64(at)])
    b = lanes.load(image, offset + windows[np.uint64(at + 1)])
    c = lanes.load(image, offset + windows[np.uint64(at + 2)])
    d = lanes.load(image, offset + windows[np.uint64(at + 3)])
    ones, first = _add_three(ones, a, b)
    ones, second = _add_three(ones, c, d)
    twos, carry = _add_three(twos, first, second)
    return ones, twos, carry


@kernel()
def _add_windows(image: np.ndarray, windows: np.ndarray, planes: np.ndarray, place: int) -> int:
    """Add the windows that start at these flat indices to each plane's window number `place`.

    This is the carry-save tree of Harley and Seal. Returns the number of planes that it reached.
    """
    rows, columns = planes.shape[3:]
    zero, stride, used = lanes.spread(0), planes[0].size, 0
    digits = int(np.log2(len(windows))) + 1
    for dy in range(rows):
        for dx in range(0, columns, lanes.WIDTH):
            offset = dy * image.shape[1] + dx
            d0 = d1 = d2 = d3 = d4 = d5 = d6 = d7 = zero
            for at in range(0, len(windows), _BATCH):
                d0, d1, a = _add_four(d0, d1, image, offset, windows, at)
                d0, d1, b = _add_four(d0, d1, image, offset, windows, at + 4)
                d2, first = _add_three(d2, a, b)
                d0, d1, a = _add_four(d0, d1, image, offset, windows, at + 8)
                d0, d1, b = _add_four(d0, d1, image, offset, windows, at + 12)
                d2, second = _add_three(d2, a, b)
                d3, carry = _add_three(d3, first, second)
                d4, carry = d4 ^ carry, d4 & carry
                d5, carry = d5 ^ carry, d5 & carry
                d6, d7 = d6 ^ carry, d7 | d6 & carry
            here, carry, plane = (place * rows + dy) * columns + dx, zero, 0
            while plane < digits or lanes.some(carry):
                total, carry = _add_three(lanes.load(planes, here + plane * stride), d0, carry)
                lanes.store(planes, here + plane * stride, total)
                d0, d1, d2, d3, d4, d5, d6, d7, plane = d1, d2, d3, d4, d5, d6, d7, zero, plane + 1
            used = max(used, plane)
    return used


@kernel()
def _read_out(planes: np.ndarray, dy: int, counts: np.ndarray) -> None:
    """Move one row of the planes into counts[reference's angle, partner's angle, column]."""
    depth, angles, words, rows, columns = planes.shape
    zero, one, stride = lanes.spread(0), lanes.spread(1), planes[0].size
    for a in range(angles):
        for word in range(words):
            for dx in range(0, columns, lanes.WIDTH):
                here, top = ((a * words + word) * rows + dy) * columns + dx, depth
                while top and not lanes.some(lanes.load(planes, here + (top - 1) * stride)):
                    top -= 1
                for b in range(word * _BITS, min(angles, (word + 1) * _BITS)):
                    count, bit = zero, lanes.spread(b % _BITS)
                    for plane in range(top - 1, -1, -1):
                        count = (
                            count << one | lanes.load(planes, here + plane * stride) >> bit & one
                        )
                    lanes.store(counts, (a * angles + b) * columns + dx, count)
                for plane in range(top):
                    lanes.store(planes, here + plane * stride, zero)


@kernel()
def add_shifted(counts: np.ndarray, shift: int, total: np.ndarray) -> None:
    """total += counts << shift, less the spare columns."""
    for a in range(len(total)):
        for b in range(len(total)):
            source, target = counts[a, b], total[a, b]
            for column in range(len(target)):
                target[column] += np.int64(source[column]) << shift


def both_orders(total: np.ndarray) -> np.ndarray:
    """Ordered pairs [dx, dy, reference's angle, partner's angle], angles as on the grid.

    `total` has those with dy ≥ 0, as [dy, reference's angle, partner's angle, dx].
    """
    rows, angles, _, columns = total.shape
    counts = np.empty((columns, columns, angles, angles), np.int64)
    for dy in range(rows):
        row = np.roll(total[dy], (angles - 1) // 2, axis=(0, 1)).transpose(2, 0, 1)
        counts[:, rows - 1 + dy], counts[::-1, rows - 1 - dy] = row, row.swapaxes(1, 2)
    return counts

"""Counting pairs of edges by offset and by their two angles.

Each pair is counted once, from its lower edge. The image is cut into narrow upright strips, and
each strip lists every edge within reach of it, in order of y. An edge's partners are then one
stretch of its strip's list, and a pair's counter is the difference of two numbers. The few partners
that are too far to the side fall into spare columns of the table.
"""

import numpy as np

from rototrans.histogram.edges import Sites
from rototrans.runtime.jit import kernel

Chunk = tuple[int, int, int]
"""(start, stop, end): the edges start:stop have all their partners in start:end."""

_CHUNK = 1 << 17  # edges whose strips are built at once
_FETCH = 4096  # edges from which most counters are hit


def strip_bits(radius: int) -> int:
    """Strips are 2 ** this many px wide: about a quarter of the radius."""
    return max(1, radius.bit_length() - 3)


def empty_table(radius: int, angles: int) -> np.ndarray:
    """Counters [lower edge's angle, dy, upper edge's angle, dx and spare columns].

    Neighbouring edges mostly share their angle, so with dx last they share a cache line too.
    """
    spare = (1 << strip_bits(radius)) - 1
    return np.zeros((angles, radius + 1, angles, 2 * (radius + spare) + 1), np.uint32)


def chunks(sites: Sites, radius: int) -> list[Chunk]:
    """Parts of an image that can be counted apart."""
    starts = range(0, len(sites.y), _CHUNK)
    stops = [min(start + _CHUNK, len(sites.y)) for start in starts]
    ends = np.searchsorted(sites.y, sites.y[np.array(stops, int) - 1] + radius, "right")
    return list(zip(starts, stops, ends.tolist(), strict=True))


def curves_apart(sites: Sites, radius: int) -> Sites:
    """The edges with each curve moved up out of the others' reach, which leaves its own pairs."""
    assert sites.curve is not None
    order = np.argsort(sites.curve, kind="stable")
    rise = np.minimum(np.diff(sites.y[order], prepend=0), radius + 1)
    rise[np.diff(sites.curve[order], prepend=-1) > 0] = radius + 1
    return sites._replace(x=sites.x[order], y=rise.cumsum(dtype=np.int32), angle=sites.angle[order])


@kernel()
def build_strips(
    x: np.ndarray, y: np.ndarray, angle: np.ndarray, count: int, table: np.ndarray, bits: int
) -> tuple[np.ndarray, np.ndarray]:
    """The strips' lists of keys, and (start, stop, origin) for the first `count` edges.

    An edge's pairs belong in the counters keys[start:stop] - origin of the flattened table, modulo
    2³². The edges are returned by angle, so that the counters in use stay in the cache.
    """
    angles, rows, _, columns = table.shape
    radius, last = rows - 1, 0
    for i in range(len(x)):
        last = max(last, x[i] >> bits)
    filled, place = np.zeros(last + 2, np.int64), np.zeros(angles + 1, np.int64)
    for i in range(len(x)):
        for strip in range(max(0, x[i] - radius) >> bits, min(last, (x[i] + radius) >> bits) + 1):
            filled[strip + 1] += 1
        place[angle[i] + 1] += i < count
    for strip in range(last + 1):
        filled[strip + 1] += filled[strip]
    for a in range(angles):
        place[a + 1] += place[a]
    keys, spans = np.empty(filled[-1], np.uint32), np.empty((count, 3), np.uint32)
    slot, closed = np.empty(count, np.int32), 0
    for i in range(len(x)):
        while closed < count and y[closed] + radius < y[i]:
            spans[slot[closed], 1] = filled[x[closed] >> bits]
            closed += 1
        pixel = y[i] * angles * columns + x[i]
        for strip in range(max(0, x[i] - radius) >> bits, min(last, (x[i] + radius) >> bits) + 1):
            keys[np.uint64(filled[np.uint64(strip)])] = pixel + angle[i] * columns
            filled[np.uint64(strip)] += 1
        if i < count:
            slot[i] = place[angle[i]]
            place[angle[i]] += 1
            spans[slot[i], 0] = filled[x[i] >> bits]
            spans[slot[i], 2] = pixel - angle[i] * rows * angles * columns - columns // 2
    for i in range(closed, count):
        spans[slot[i], 1] = filled[x[i] >> bits]
    return keys, spans


@kernel()
def count_spans(keys: np.ndarray, spans: np.ndarray, table: np.ndarray) -> int:
    """Add the pairs of `spans` to the table. The result only keeps the fetches in the code."""
    counters, block = table.reshape(-1), table[0].size
    fetched = checksum = 0
    for i in range(len(spans)):
        partners, origin = keys[spans[i, 0] : spans[i, 1]], spans[i, 2]
        if len(spans) >= _FETCH and len(partners) and np.uint32(partners[0] - origin) >= fetched:
            # A new angle: its counters reach the cache faster in order than as pairs hit them.
            fetched = (np.uint32(partners[0] - origin) // block + 1) * block
            for j in range(fetched - block, fetched, 16):
                checksum += counters[j]
        fours = len(partners) // 4
        for j in range(fours):  # read ahead of the writes, which the compiler may not
            a, b = partners[4 * j] - origin, partners[4 * j + 1] - origin
            c, d = partners[4 * j + 2] - origin, partners[4 * j + 3] - origin
            counters[np.uint32(a)] += 1
            counters[np.uint32(b)] += 1
            counters[np.uint32(c)] += 1
            counters[np.uint32(d)] += 1
        for j in range(4 * fours, len(partners)):
            counters[np.uint32(partners[j] - origin)] += 1
    return checksum


@kernel()
def drain(table: np.ndarray, total: np.ndarray) -> None:
    """Add `table` to `total`, which has no spare columns, and clear it."""
    columns, side = table.shape[3], total.shape[3]
    spare = np.uint64((columns - side) // 2)
    source, target = table.reshape(-1, columns), total.reshape(-1, side)
    for row in range(len(source)):
        for i in range(np.uint64(side)):
            target[row, i] += source[row, spare + i]
        for i in range(np.uint64(columns)):
            source[row, i] = 0


def both_orders(total: np.ndarray) -> np.ndarray:
    """Ordered pairs [dx, dy, reference's angle, partner's angle], angles as on the grid."""
    angles, rows, _, columns = total.shape
    counts = np.zeros((columns, columns, angles, angles), np.int64)
    for dy in range(rows):
        row = np.roll(total[:, dy], (angles - 1) // 2, axis=(0, 1)).transpose(2, 0, 1)
        counts[:, rows - 1 + dy] += row
        counts[::-1, rows - 1 - dy] += row.swapaxes(1, 2)
    return counts

"""Cutting a plane into tiles that overlap, and sharing them among ranks and threads."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from rototrans.runtime.cores import available_cores
from rototrans.runtime.parallel import Comm, large, together
from rototrans.runtime.progress import Progress

TILE = 1024  # px along a side, with the margins
_THREADS = 4  # each holds a tile's score, about 0.25 GB

Window = tuple[slice, ...]


def by_tiles(
    work: Callable[[Window], np.ndarray],
    shape: tuple[int, ...],
    margin: int,
    comm: Comm,
    progress: Progress,
) -> np.ndarray:
    """What `work` would give on the whole plane, if it sees only `margin` px round it. Collective.

    All windows have one size, so that `work` can keep what depends on it.
    """
    tiles = list(product(*(_spans(size, margin) for size in shape)))[comm.rank :: comm.size]
    pieces = []

    def one(tile: tuple[Window, ...]) -> tuple[Window, np.ndarray]:
        window, inside, place = zip(*tile, strict=True)
        return place, work(window)[inside].copy()

    threads = min(available_cores(), _THREADS, len(tiles))
    with together(comm, BaseException), threadpool_limits(1), ExitStack() as stack:
        pool = ThreadPoolExecutor(max(threads, 1))
        stack.callback(pool.shutdown, cancel_futures=True)
        for done in pool.map(one, tiles) if threads > 1 else map(one, tiles):
            pieces.append(done)
            progress("tiles", len(pieces), len(tiles))
    whole = np.empty(shape, np.float32)
    for share in large(comm).allgather(pieces):
        for place, piece in share:
            whole[place] = piece
    return whole


def _spans(size: int, margin: int) -> list[tuple[slice, slice, slice]]:
    """Along one axis: each window, the part of it that is kept, and where that lies."""
    count = max(math.ceil((size - 2 * margin) / max(TILE - 2 * margin, 2 * margin)), 1)
    length = math.ceil((size - 2 * margin) / count) + 2 * margin
    starts = [round(i * (size - length) / max(count - 1, 1)) for i in range(count)]
    cuts = [0, *(start + margin for start in starts[1:]), size]
    return [
        (slice(start, start + length), slice(low - start, high - start), slice(low, high))
        for start, low, high in zip(starts, cuts, cuts[1:], strict=False)
    ]

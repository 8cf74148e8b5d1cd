"""Running totals. All are integers, so the order in which they are added leaves no trace."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rototrans.histogram import pairs
from rototrans.histogram.edges import Sites
from rototrans.histogram.projection import exposure, project_pairs, stencil
from rototrans.histogram.settings import Settings
from rototrans.runtime.parallel import Comm

_FRACTION = 2.0**32  # exposure is summed as whole pairs and this many parts of one
_STEP = 1 << 28  # pairs between two chances to stop
_CAPACITY = (1 << 31) - 1  # pairs that a table may hold: no sum of two counters can overflow


class Outcome(NamedTuple):
    """What became of one item."""

    edges: int
    status: str  # "counted", "too small" or "failed"
    note: str
    scene: str = ""  # a digest of its edges
    kurtosis: float = math.nan
    directions: int = 0  # of a list: a bit for each 64th of a turn that its angles fall in
    polarity: bool = True


@dataclass
class Tally:
    """The counts of some items.

    Attributes:
        pairs: Each pair once, as `pairs.drain` leaves them.
        observed: The projected pairs [group, node, theta].
        exposure: The expected pairs [group, whole or fraction, x, y].
        outcomes: By item.
    """

    pairs: np.ndarray
    observed: np.ndarray
    exposure: np.ndarray
    outcomes: dict[int, Outcome] = field(default_factory=dict)

    @classmethod
    def empty(cls, settings: Settings, groups: int) -> Tally:
        radius, side, angles = settings.radius, 2 * settings.radius + 1, settings.angles
        return cls(
            np.zeros((angles, radius + 1, angles, side), np.int64),
            np.zeros((groups, side * side, angles), np.int64),
            np.zeros((groups, 2, side, side), np.int64),
        )

    def pool(self, comm: Comm, everywhere: bool) -> None:
        """Move all ranks' counts to rank 0, or give every rank their sum. Collective."""
        if comm.size == 1:
            return
        from mpi4py.MPI import IN_PLACE

        for part in (*self.pairs, *self.observed, self.exposure):  # parts stay in the cache
            if everywhere:
                comm.Allreduce(IN_PLACE, part)
            elif comm.rank == 0:
                comm.Reduce(IN_PLACE, part)
            else:
                comm.Reduce(part, None)
                part[:] = 0
        shares = comm.gather(self.outcomes) or []
        self.outcomes = {index: one for share in shares for index, one in share.items()}
        if everywhere:
            self.outcomes = comm.bcast(self.outcomes)

    @property
    def expected(self) -> np.ndarray:
        """The exposure [group, x, y], in pairs."""
        return self.exposure[:, 0] + self.exposure[:, 1] / _FRACTION


class Counter:
    """One thread's table, which it empties into a tally that it shares under `lock`."""

    def __init__(self, settings: Settings, lock: threading.Lock, stopped: threading.Event) -> None:
        self._radius, self._angles = settings.radius, settings.angles
        self._lock, self._stopped = lock, stopped
        self._table = pairs.empty_table(self._radius, self._angles)
        self._exposure = np.zeros((2, 2 * self._radius + 1, 2 * self._radius + 1), np.int64)
        self._projected = np.zeros((self._exposure[0].size, self._angles), np.uint64)
        self._held = 0

    def expose(self, sites: Sites) -> None:
        """Add an image's exposure."""
        if len(sites.x) > 1:
            fraction, whole = np.modf(exposure(sites, self._radius, self._angles))
            self._exposure += np.array([whole, np.ceil(fraction * _FRACTION)], np.int64)

    def count(self, sites: Sites, chunks: Iterable[pairs.Chunk], tally: Tally, group: int) -> None:
        """Count the pairs of an image's chunks. They reach `tally` by `flush` and `drain`."""
        bits = pairs.strip_bits(self._radius)
        for start, stop, end in chunks:
            x, y, angle = sites.x[start:end], sites.y[start:end], sites.angle[start:end]
            keys, spans = pairs.build_strips(x, y, angle, stop - start, self._table, bits)
            sizes = spans[:, 1] - spans[:, 0]
            stride = max(1, _STEP // max(1, int(sizes.max())))
            for first in range(0, len(spans), stride):
                if self._stopped.is_set():
                    return
                size = int(sizes[first : first + stride].sum(dtype=np.int64))
                if self._held + size > _CAPACITY:
                    self.flush(tally, group)
                    self.drain(tally)
                pairs.count_spans(keys, spans[first : first + stride], self._table)
                self._held += size

    def flush(self, tally: Tally, group: int) -> None:
        """Add to `group` the projection and exposure of what was counted since the last flush."""
        projected = np.zeros_like(self._projected)
        project_pairs(self._table, *stencil(self._radius, self._angles), projected)
        new, self._projected = projected - self._projected, projected
        with self._lock:
            tally.observed[group] += new.view(np.int64)
            tally.exposure[group] += self._exposure
        self._exposure[:] = 0

    def drain(self, tally: Tally) -> None:
        """Empty the table, which must have been flushed, into the tally's pairs."""
        with self._lock:
            pairs.drain(self._table, tally.pairs)
        self._projected[:] = self._held = 0

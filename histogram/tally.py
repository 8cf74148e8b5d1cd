"""Running totals. All are integers, so the order in which they are added leaves no trace."""

import math
import threading
from collections import defaultdict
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
        pairs: Those with dy ≥ 0, as `pairs.both_orders` takes them.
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
            np.zeros((radius + 1, angles, angles, side), np.int64),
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
    """One thread's sums, which it empties into a tally that it shares under `lock`."""

    def __init__(self, settings: Settings, lock: threading.Lock, stopped: threading.Event) -> None:
        self._radius, self._angles = settings.radius, settings.angles
        self._lock, self._stopped = lock, stopped
        self._sums = pairs.PairSums(self._radius, self._angles)
        self._edges = np.zeros(self._angles, np.int64)  # in the sums, where each is a pair too
        self._exposure = np.zeros((2, 2 * self._radius + 1, 2 * self._radius + 1), np.int64)

    def expose(self, sites: Sites) -> None:
        """Add an image's exposure."""
        if len(sites.x) > 1:
            fraction, whole = np.modf(exposure(sites, self._radius, self._angles))
            self._exposure += np.array([whole, np.ceil(fraction * _FRACTION)], np.int64)

    def count(self, sites: Sites, chunks: Iterable[pairs.Chunk]) -> None:
        """Count the pairs of an image's chunks."""
        for chunk in chunks:
            if self._stopped.is_set():
                return
            self._sums.add(sites, chunk)
            self._edges += np.bincount(sites.angle[slice(*chunk)], minlength=self._angles)

    def flush(self, tally: Tally, group: int) -> None:
        """Move to the tally, and to its `group`, what was counted since the last flush."""
        projected = defaultdict[int, np.ndarray](
            lambda: np.zeros_like(tally.observed[0], np.uint64)
        )
        for dy, shift, counts in self._sums.take():
            project_pairs(counts, dy, *stencil(self._radius, self._angles), projected[shift])
            with self._lock:
                pairs.add_shifted(counts, shift, tally.pairs[dy])
        same = np.arange(self._angles)
        with self._lock:
            tally.pairs[0, same, same, self._radius] -= self._edges
            tally.observed[group] += sum(p.view(np.int64) << s for s, p in projected.items())
            tally.exposure[group] += self._exposure
        self._exposure[:] = self._edges[:] = 0

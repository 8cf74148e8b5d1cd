"""One run over many images: who counts what, and when the counts are put together."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby, islice

from rototrans.files.names import printable
from rototrans.histogram.checkpoint import Checkpoint
from rototrans.histogram.detect import TooSmallError
from rototrans.histogram.edges import Sites
from rototrans.histogram.inputs import Item
from rototrans.histogram.pairs import chunks, curves_apart
from rototrans.histogram.reading import Reader
from rototrans.histogram.settings import Settings
from rototrans.histogram.sharing import Batch, share
from rototrans.histogram.tally import Counter, Outcome, Tally
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, together
from rototrans.runtime.progress import Progress

_ROUNDS = (2.0, 60.0)  # s between checkpoints: the first interval doubles up to the second
_BATCH_TIME = 0.5  # s: long beside a table's projection, short beside the wait for a checkpoint
_BATCH = 32  # items at most, in case the next ones cost far more than those so far
_STAGE = "counting pairs of edges"


@dataclass
class Job:
    """The counting of `items` on this rank. `group_of` gives the group of each."""

    items: list[Item]
    settings: Settings
    reader: Reader
    group_of: list[int]
    _stopped: threading.Event = field(default_factory=threading.Event)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _counters: dict[int, Counter] = field(default_factory=dict)  # by thread

    def run(self, path: PathLike | None, threads: int, comm: Comm, progress: Progress) -> Tally:
        """Count all items, with a checkpoint at `path`. Collective."""
        checkpoint = tally = None
        with together(comm):
            if path is not None and comm.rank == 0:
                checkpoint = Checkpoint(path, self.items, (self.settings, self.reader))
                tally = checkpoint.load()
        self._tally = tally or Tally.empty(self.settings, max(self.group_of) + 1)
        order = sorted(range(len(self.items)), key=self.group_of.__getitem__)
        self._waiting = deque(i for i in order if i not in self._tally.outcomes)
        self._workers = comm.allreduce(threads)
        resumed = len(self._tally.outcomes)
        self._finished, self._start = 0, time.monotonic()

        def report(finished: int) -> None:
            self._finished += finished
            progress(_STAGE, resumed + self._finished, len(self.items))

        self._interval = _ROUNDS[0] if checkpoint else math.inf
        self._pool, self._threads = ThreadPoolExecutor(threads), threads
        try:
            while True:
                self._deadline = math.inf  # set by the round's first batch
                share(self._take, self._work, report, self._pool, threads, comm)
                finished = comm.bcast(not self._waiting)
                self._tally.pool(comm, everywhere=finished)
                if finished:
                    return self._tally
                with together(comm):
                    if checkpoint:
                        checkpoint.save(self._tally)
                self._interval = min(2 * self._interval, _ROUNDS[1])
        finally:
            self._stopped.set()
            self._pool.shutdown(wait=False)

    def _take(self) -> Batch:
        """The next items; fewer toward the end, so that all workers finish together."""
        waiting, now = self._waiting, time.monotonic()
        if not waiting or now > self._deadline:
            return []
        self._deadline = min(self._deadline, now + self._interval)
        timely = self._finished * _BATCH_TIME / max(now - self._start, _BATCH_TIME / 10)
        size = min(_BATCH, int(min(timely, len(waiting) / 4) / self._workers))
        # Each change of group costs a projection, so a batch ends with a group where it can.
        groups = [self.group_of[index] for index in islice(waiting, size + 1)]
        return [waiting.popleft() for _ in range(groups.index(groups[-1]) or max(1, size))]

    def _work(self, batch: Batch) -> None:
        for group, indices in groupby(batch, self.group_of.__getitem__):
            self._work_on_group(group, indices)

    def _work_on_group(self, group: int, indices: Iterable[int]) -> None:
        for index in indices:
            if self._stopped.is_set():
                return
            item = self.items[index].content
            try:
                drawings, outcome = self.reader.read(self.items[index], self.settings)
            except (InputError, MemoryError) as error:
                status = "too small" if isinstance(error, TooSmallError) else "failed"
                cause = str(error).removeprefix(f"{item}: " if isinstance(item, str) else "")
                drawings, outcome = [], Outcome(0, status, printable(cause or "out of memory"))
            for sites in drawings:
                self._counter.expose(sites)
                if self.settings.pairs == "same":
                    sites = curves_apart(sites, self.settings.radius)
                self._count(sites, group)
            self._tally.outcomes[index] = outcome
        self._counter.flush(self._tally, group)

    @property
    def _counter(self) -> Counter:
        if (thread := threading.get_ident()) not in self._counters:
            self._counters[thread] = Counter(self.settings, self._lock, self._stopped)
        return self._counters[thread]

    def _count(self, sites: Sites, group: int) -> None:
        """Count one image. Threads that have nothing else to do take part in a large one."""
        parts = chunks(sites, self.settings.radius)
        shared = iter(parts)

        def take_part() -> None:
            self._counter.count(sites, shared)
            self._counter.flush(self._tally, group)

        wanted = min(self._threads, len(parts) // 2) - 1
        others = [self._pool.submit(take_part) for _ in range(wanted)]
        self._counter.count(sites, shared)
        for other in others:
            if not other.cancel():
                other.result()

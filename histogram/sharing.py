"""Sharing batches of work among threads and ranks, each taking the next when it is free.

Threads do the work. The main thread only hands it out, so it answers other ranks and Ctrl-C at
once, and it alone calls MPI.
"""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from rototrans.runtime.parallel import Comm, together

Batch = list[int]

_POLL = 0.002  # s between rank 0's looks for a request
_IDLE = 0.2  # s between looks for Ctrl-C


class _Dispatcher:
    """Rank 0's end. Another rank sends (its rank, items newly finished, wants more, has failed)."""

    def __init__(
        self, comm: Comm, take: Callable[[], Batch], report: Callable[[int], None]
    ) -> None:
        self._comm, self._take, self._report = comm, take, report
        self.others = comm.size - 1

    def next(self, finished: int) -> Batch:
        self._report(finished)
        return self._take()

    def serve(self) -> None:
        finished = 0
        while self.others and (message := self._comm.improbe()):
            rank, count, wants, failed = message.recv()
            finished += count
            if failed:
                self._take = list
            if wants:
                self._comm.send(self._take(), rank)
            else:
                self.others -= 1
        if finished:
            self._report(finished)

    def leave(self, finished: int, failed: bool) -> None:
        if failed:
            self._take, self._report = list, lambda finished: None
        self._report(finished)
        while self.others:
            self.serve()
            time.sleep(_POLL)


class _Client:
    """Every other rank's end."""

    others = 0

    def __init__(self, comm: Comm) -> None:
        self._comm = comm

    def next(self, finished: int) -> Batch:
        self._comm.send((self._comm.rank, finished, True, False), 0)
        return self._comm.recv(source=0)

    def serve(self) -> None:
        pass

    def leave(self, finished: int, failed: bool) -> None:
        self._comm.send((self._comm.rank, finished, False, failed), 0)


def share(
    take: Callable[[], Batch],
    work: Callable[[Batch], None],
    report: Callable[[int], None],
    pool: ThreadPoolExecutor,
    threads: int,
    comm: Comm,
) -> None:
    """Run `work` on every batch that `take` gives, until it gives an empty one. Collective.

    `take` and `report`, which is told how many more items are finished, are called on rank 0 only.
    """
    channel = comm.Dup() if comm.size > 1 else comm  # apart from the caller's own messages
    source = _Dispatcher(channel, take, report) if comm.rank == 0 else _Client(channel)
    running: dict[Future[None], int] = {}
    finished, more = 0, True
    with together(comm, BaseException):
        try:
            while more or running:
                while more and len(running) < threads:
                    batch, finished = source.next(finished), 0
                    if more := bool(batch):
                        running[pool.submit(work, batch)] = len(batch)
                source.serve()
                for future in wait(
                    running, _POLL if source.others else _IDLE, FIRST_COMPLETED
                ).done:
                    future.result()
                    finished += running.pop(future)
            source.leave(finished, failed=False)
        except BaseException:
            source.leave(0, failed=True)
            raise
    if channel is not comm:
        channel.Free()

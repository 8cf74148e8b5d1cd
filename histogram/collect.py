"""The co-occurrence histogram of a set of images."""

import warnings
from typing import Any

import numba
import numpy as np

from rototrans.histogram.edges import Edges, checked_shape
from rototrans.histogram.inputs import gather, is_table, largest, name_of
from rototrans.histogram.job import Job
from rototrans.histogram.pairs import both_orders
from rototrans.histogram.projection import PAIR
from rototrans.histogram.result import Histogram, Source
from rototrans.histogram.settings import Settings
from rototrans.histogram.tally import Tally
from rototrans.model.grid import Grid
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError, require_count
from rototrans.runtime.memory import available_memory
from rototrans.runtime.parallel import Comm, communicator, launched
from rototrans.runtime.progress import Progress, silent

_BYTES_PER_PIXEL = 24  # what a thread needs, with room to spare
_BYTES_PER_CELL = 8


def cooccurrence(
    items: Any,
    *,
    filter_width: float = Settings.filter_width,
    support: int | None = None,
    quantile: float | None = None,
    threshold: float | None = None,
    log: bool = Settings.log,
    thin: bool = Settings.thin,
    polarity: bool = Settings.polarity,
    radius: int = Settings.radius,
    angles: int = Settings.angles,
    shape: tuple[int, int] | None = None,
    degrees: bool = False,
    checkpoint: PathLike | None = None,
    threads: int | None = None,
    comm: Comm = None,
    progress: Progress = silent,
) -> Histogram:
    """Count how often an edge occurs at each offset and angle from another. Collective.

    `Settings` describes the options from `filter_width` to `angles`. A file that cannot be read is
    left out with a warning, and listed in the result's `failures`.

    Args:
        items: A folder, file, pattern, array or `Edges`, or a list of them; the same on all ranks.
        shape: The (height, width) of the images from which tables of edges come.
        degrees: The tables' angles are in degrees.
        checkpoint: A file in which to keep the counts so far, and from which to resume. It is
            left in place, so remove it once the result is saved.
        threads: For each rank. By default one under an MPI launcher, and otherwise one a core.
    """
    settings = Settings(
        filter_width, support, quantile, threshold, log, thin, polarity, radius, angles
    )
    comm = communicator(comm)
    job = Job(
        gather(items, comm), settings, None if shape is None else checked_shape(shape), degrees
    )
    threads = _default_threads(job, comm) if threads is None else require_count("threads", threads)
    histogram = _assemble(job, job.run(checkpoint, threads, comm, progress))
    if comm.rank == 0:
        _warn(histogram, job)
    return histogram


def _default_threads(job: Job, comm: Comm) -> int:
    """One for each core, as far as the memory goes."""
    if launched() or comm.size > 1:
        return 1
    need = _BYTES_PER_PIXEL * largest(job.items) + _BYTES_PER_CELL * job.settings.cells
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return max(1, min(cores, int(available_memory() // need)))


def _warn(histogram: Histogram, job: Job) -> None:
    if any(isinstance(item, Edges) or is_table(item) for item in job.items):
        assert histogram.pairs is not None
        used = histogram.pairs.any((0, 1, 3))
        one_arc = np.count_nonzero(used != np.roll(used, 1)) == 2
        if len(used) >= 8 and one_arc and used.sum() - len(used) // 2 in (0, 1):
            warnings.warn(
                "the edges' angles fill just half a turn; if they are orientations with no "
                "polarity, turn polarity off",
                stacklevel=3,
            )
    if failures := histogram.failures:
        warnings.warn(
            f"left out {len(failures)} of {len(job.items)} images, listed in the histogram's "
            f"failures; the first is {failures[0]}",
            stacklevel=3,
        )


def _assemble(job: Job, tally: Tally) -> Histogram:
    settings, grid = job.settings, Grid.centred(job.settings.radius, job.settings.angles)
    groups = [group for group in range(job.groups) if tally.exposure[group].any()]
    place = {group: at for at, group in enumerate(groups)}
    sources = tuple(
        Source(name_of(item, i), *tally.outcomes[i], place.get(job.group_of(i), -1))
        for i, item in enumerate(job.items)
    )
    if not any(tally.observed[group].any() for group in groups):
        raise InputError(_why_empty(sources, settings))
    exposure, half = tally.expected[groups], settings.angles // 2
    for group, at in place.items():  # in place, to spare the memory
        if at != group:
            tally.observed[at] = tally.observed[group]
    observed = tally.observed[: len(groups)].reshape(-1, *grid.shape)
    counts = both_orders(tally.pairs)
    if not settings.polarity:  # turn the partner round, then the reference
        observed += np.roll(observed, half, 3)
        observed += observed[:, ::-1, ::-1]
        exposure = 2 * (exposure + exposure[:, ::-1, ::-1])
        counts += np.roll(counts, half, 3)
        counts += np.roll(counts, half, 2)
    return Histogram(grid, observed, PAIR, exposure, counts, settings, sources)


def _why_empty(sources: tuple[Source, ...], settings: Settings) -> str:
    first, others = sources[0], len(sources) - 1
    counted = [source for source in sources if source.status == "counted"]
    if not counted:
        return f"{first}" + (f"; none of the other {others} can be used either" if others else "")
    where = counted[0].name + (f" and {len(counted) - 1} more" if len(counted) > 1 else "")
    failed = [source for source in sources if source.status == "failed"]
    also = f"; besides, {failed[0]}" if failed else ""
    if any(source.edges for source in counted):
        return f"{where}: no two edges lie within {settings.radius} px of each other{also}"
    remedy = "blank or masked throughout" if settings.threshold is None else "lower the threshold"
    return f"{where}: no edges were found ({remedy}){also}"

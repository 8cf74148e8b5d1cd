"""The co-occurrence histogram of a set of images."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from rototrans.files.pixels import Choice
from rototrans.files.point_tables import Conventions
from rototrans.files.units import PixelSize, PixelSizeLike, as_pixel_size, shared_pixel_size
from rototrans.histogram.edges import checked_centre, checked_shape
from rototrans.histogram.inputs import Item, gather, largest, named, with_masks
from rototrans.histogram.job import Job
from rototrans.histogram.pairs import both_orders
from rototrans.histogram.projection import PAIR
from rototrans.histogram.reading import Reader, fills_half_a_turn
from rototrans.histogram.result import Histogram, Source, most_groups
from rototrans.histogram.scenes import NEGLIGIBLE, grouped, scenes, strays
from rototrans.histogram.settings import PIXEL_CENTRE, Settings
from rototrans.histogram.tally import Tally
from rototrans.model.grid import Grid
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.cores import available_cores
from rototrans.runtime.errors import InputError, require_count
from rototrans.runtime.memory import available_memory
from rototrans.runtime.parallel import Comm, communicator, on_root, together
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
    lines: str | None = None,
    polarity: bool | None = None,
    radius: int = Settings.radius,
    angles: int = Settings.angles,
    same_curve: bool = False,
    within: Any = None,
    channel: int | str | None = None,
    frame: int | None = None,
    shape: tuple[int, int] | None = None,
    pixel_centre: float = PIXEL_CENTRE,
    degrees: bool = False,
    y_down: bool = False,
    clockwise: bool | None = None,
    unit: str | None = None,
    pixel_size: PixelSizeLike = None,
    checkpoint: PathLike | None = None,
    threads: int | None = None,
    comm: Comm = None,
    progress: Progress = silent,
) -> Histogram:
    """Count how often an edge occurs at each offset and angle from another. Collective.

    `Settings` describes the options from `filter_width` to `angles`, `read_image` describes
    `channel` and `frame`, and `Conventions` those from `degrees` to `pixel_size`, which say what
    tables mean. A file that cannot be read is left out with a warning, and listed in the result's
    `failures`.

    Args:
        items: A folder, file, pattern, array, DataFrame, `Edges` or `Curves`, or a list of them;
            the same on all ranks.
        polarity: By default it is on, unless there are curves or line centres among the inputs,
            or the angles of the edge lists fill half a turn.
        same_curve: Count only the pairs whose two edges are on one curve.
        within: One mask for all images or one for each, as files or arrays. Nothing is counted
            where a mask is 0.
        shape: The (height, width) of the images from which tables come.
        pixel_centre: The x and y that the tables give to the first pixel's centre; see `Edges`.
        checkpoint: A file in which to keep the counts so far, and from which to resume. It is
            left in place, so remove it once the result is saved.
        threads: For each rank. By default one for each core that the rank has to itself.
    """
    detector = (filter_width, support, quantile, threshold, log, thin)
    stated = True if polarity is None else polarity
    settings = Settings(*detector, stated, radius, angles, lines, "same" if same_curve else "all")
    reader = Reader(
        Choice(channel, frame),
        Conventions(degrees, y_down, clockwise, unit, pixel_size),
        None if shape is None else checked_shape(shape),
        checked_centre(pixel_centre),
    )
    comm = communicator(comm)
    found = with_masks(_items(items, reader, comm), within, comm)
    sizes = {item.name: getattr(item.content, "pixel_size", None) for item in found}
    size = shared_pixel_size({"this count": as_pixel_size(pixel_size)} | sizes)
    threads = (
        _default_threads(found, settings) if threads is None else require_count("threads", threads)
    )
    job, tally = _count(found, settings, reader, checkpoint, threads, comm, progress)
    if polarity is None:
        settings = replace(settings, polarity=_has_polarity(tally))
    histogram = _assemble(job, tally, settings, size)
    with together(comm):  # a warning may be an error
        if comm.rank == 0:
            _warn(histogram)
    return histogram


def _items(given: Any, reader: Reader, comm: Comm) -> list[Item]:
    items = named(gather(given, comm))
    with together(comm):
        return [part for item in items for part in reader.split(item)]


def _count(
    items: list[Item],
    settings: Settings,
    reader: Reader,
    checkpoint: PathLike | None,
    threads: int,
    comm: Comm,
    progress: Progress,
) -> tuple[Job, Tally]:
    """Count with the images of each scene in one group."""
    most = most_groups(settings.radius, settings.angles)
    known = on_root(comm, lambda: scenes([item.scene_keys() for item in items]))
    job = Job(items, settings, reader, grouped(known, most))
    tally = job.run(checkpoint, threads, comm, progress)
    # Copies under other names show only once they are read, and by then the groups are summed.
    found = scenes([(known[i], tally.outcomes[i].scene or known[i]) for i in range(len(items))])
    if strays(found, job.group_of) > NEGLIGIBLE * len(items):
        del tally
        job = Job(items, settings, reader, grouped(found, most))
        tally = job.run(None, threads, comm, progress)
    return job, tally


def _default_threads(items: list[Item], settings: Settings) -> int:
    """One for each core, as far as the memory goes."""
    if (cores := available_cores()) == 1:
        return 1
    need = _BYTES_PER_PIXEL * largest(items) + _BYTES_PER_CELL * settings.cells
    return max(1, min(cores, int(available_memory() // need)))


def _has_polarity(tally: Tally) -> bool:
    directions = 0
    for outcome in tally.outcomes.values():
        directions |= outcome.directions
    return all(one.polarity for one in tally.outcomes.values()) and not fills_half_a_turn(
        directions
    )


def _warn(histogram: Histogram) -> None:
    total = len(histogram.sources)
    if failures := histogram.failures:
        warnings.warn(
            f"left out {len(failures)} of {total} images, listed in the histogram's "
            f"failures; the first is {failures[0]}",
            stacklevel=3,
        )
    if noted := [one for one in histogram.sources if one.status == "counted" and one.note]:
        warnings.warn(
            f"left out a part of {len(noted)} of {total} images, as the histogram's sources "
            f"note; the first is {noted[0]}",
            stacklevel=3,
        )


def _assemble(job: Job, tally: Tally, settings: Settings, size: PixelSize | None) -> Histogram:
    grid = Grid.centred(settings.radius, settings.angles)
    groups = [group for group, exposure in enumerate(tally.exposure) if exposure.any()]
    place = {group: at for at, group in enumerate(groups)}
    sources = tuple(
        Source(item.name, *one[:3], place.get(group, -1), one.scene, one.kurtosis)
        for i, (item, group) in enumerate(zip(job.items, job.group_of, strict=True))
        for one in [tally.outcomes[i]]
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
    return Histogram(grid, observed, PAIR, exposure, counts, settings, sources, size)


def _why_empty(sources: tuple[Source, ...], settings: Settings) -> str:
    first, others = sources[0], len(sources) - 1
    counted = [source for source in sources if source.status == "counted"]
    if not counted:
        return f"{first}" + (f"; none of the other {others} can be used either" if others else "")
    where = counted[0].name + (f" and {len(counted) - 1} more" if len(counted) > 1 else "")
    failed = [source for source in sources if source.status == "failed"]
    remarks = failed or [source for source in counted if source.note]
    also = f"; besides, {remarks[0]}" if remarks else ""
    if any(source.edges for source in counted):
        return f"{where}: no two edges lie within {settings.radius} px of each other{also}"
    remedy = "blank or masked throughout" if settings.threshold is None else "lower the threshold"
    return f"{where}: no edges were found ({remedy}){also}"

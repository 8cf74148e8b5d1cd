"""rototrans histogram, and the options and messages that `analyze` shares with it."""

import functools
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import rototrans
from rototrans.commands.common import progress_display, say, writing_file, writing_folder
from rototrans.commands.options import PATH, group, option, output_options, switch, take
from rototrans.commands.reading import IMAGE_OPTIONS, image_options, table_options
from rototrans.histogram.settings import DEFAULT_QUANTILE, PIXEL_CENTRE, Settings
from rototrans.runtime.atomic import atomic
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import communicator, on_root, together

if TYPE_CHECKING:
    from rototrans.histogram.result import Histogram

PARTIAL = 3  # the exit status when results were written, but some inputs could not be read
_STORED = (".nc", ".npz", ".mat")

images_argument = click.argument("images", nargs=-1, type=PATH)
_DETECTOR = {
    "filter_width": (float, "Standard deviation of the edge filter, in px."),
    "support": (int, "Side of the edge filter, in px. Default: three widths each way."),
    "quantile": (
        float,
        f"Keep the gradients above this quantile of each image's. Default: {DEFAULT_QUANTILE}.",
    ),
    "threshold": (float, "In place of a quantile: the least gradient, in white per px."),
    "log": (bool, "Filter the logarithm of the intensity."),
    "thin": (bool, "Keep only the peak across each edge."),
    "lines": (str, "dark or bright: find the centres of such lines in place of edges."),
}
detector_options = group(
    *(option(name, text, getattr(Settings, name), kind) for name, (kind, text) in _DETECTOR.items())
)
histogram_options = group(
    detector_options,
    option(
        "polarity",
        "Tell a dark-to-light edge from a light-to-dark one. Default: where the inputs do.",
        kind=bool,
    ),
    option("radius", "The longest offset, in px.", Settings.radius),
    option("angles", "Number of angles in a full turn.", Settings.angles),
    option("shape", "Height and width of the edge lists' images, in px.", kind=(int, int)),
    switch("same_curve", "Count only pairs on one curve, in tables with a curve column."),
    option("within", "Count only within this mask, or this folder's masks in order.", kind=PATH),
    image_options,
    table_options,
    option(
        "pixel_centre",
        "The edge lists' x and y of the first pixel's centre: 0, 0.5 or 1.",
        PIXEL_CENTRE,
    ),
    option("threads", "For each rank. Default: one for each core that it has to itself.", kind=int),
)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print the readers' warnings as one line each."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}", error=True)
        warnings.filterwarnings("ignore", "left out .* images")  # `name_skipped` lists them all
        # The decoders' own remarks name no file.
        warnings.filterwarnings("ignore", module="PIL")
        for decoder in ("tifffile", "imagecodecs"):
            logging.getLogger(decoder).setLevel(logging.CRITICAL)
        yield


def name_skipped(histogram: Histogram) -> int:
    """Print a line for each input that was not counted in full, and return the exit status."""
    for source in histogram.sources:
        if source.note:
            say(f"{'error' if source.status == 'failed' else 'note'}: {source}", error=True)
    return PARTIAL if histogram.failures else 0


@click.command("histogram")
@images_argument
@output_options
@option("show_edges", "Also draw the edges over each image, into this folder.", kind=PATH)
@option("axes", "Import a 3-D array with these axes, such as y,x,theta.")
@option("zero_index", "Import: the index, from 0, at which edges are parallel.", kind=float)
@switch("half_turn", "Import: the angles cover π, not 2π.")
@option("step", "Import: spacing of x and y, in px.", kind=float)
@option("variable", "Import: which array of the file.")
@histogram_options
@plain_warnings()
def command(
    images: tuple[Path, ...],
    output: Path | None,
    overwrite: bool,
    show_edges: Path | None,
    variable: str | None,
    half_turn: bool,
    **options: Any,
) -> None:
    """Count the co-occurrences of edges in images, edge lists or folders; with none, the sample.

    Given histograms (.nc), add them; given a 3-D array (.npy, .npz, .mat), import it. A run that
    was killed resumes when it is started again. The exit status is 3 if the histogram was written
    without some files that could not be read.
    """
    from rototrans.histogram.checkpoint import checkpoint_beside
    from rototrans.histogram.curve_files import holds_outlines
    from rototrans.histogram.imported import read_histogram
    from rototrans.histogram.sample import sample_images

    comm, paths = communicator(), list(images) or sample_images()
    layout = take(options, ("axes", "zero_index", "step"))
    stored = [path for path in paths if path.suffix.lower() in _STORED and not path.is_dir()]
    with writing_file("histogram.nc", resumable=True) as target:
        if not all(map(holds_outlines, stored)) or any(v is not None for v in layout.values()):
            layout |= {"variable": variable, "half_turn": half_turn}
            read = functools.partial(read_histogram, pixel_size=options["pixel_size"], **layout)
            histogram = on_root(comm, lambda: _total(paths, read))
            histogram.save(target, comm)
        else:
            if show_edges is not None:
                _draw_edges(paths, options)
            with checkpoint_beside(target, comm) as checkpoint, progress_display() as progress:
                if checkpoint.exists():
                    say(f"resuming from {checkpoint}", error=True)
                histogram = rototrans.cooccurrence(
                    paths, **options, checkpoint=checkpoint, progress=progress
                )
                histogram.save(target, comm)
    status = name_skipped(histogram)
    say(f"{histogram}\nwrote {target}")
    click.get_current_context().exit(status)


def _total(paths: list[Path], read: Callable[[Path], Histogram]) -> Histogram:
    total = read(paths[0])
    for path in paths[1:]:
        part = read(path)
        try:
            total += part
        except InputError as error:
            raise InputError(f"{paths[0]} and {path}: {error}") from None
    return total


def _draw_edges(paths: list[Path], options: dict[str, Any]) -> None:
    from rototrans.figures.edges import edge_overlay
    from rototrans.files.folders import OVERLAY_SUFFIX
    from rototrans.files.images import IMAGE_SUFFIXES
    from rototrans.histogram.inputs import gather, named, with_masks

    comm, detector = communicator(), {name: options[name] for name in _DETECTOR}
    Settings(**detector)  # a bad option is no bad image
    detector |= {name: options[name] for name in IMAGE_OPTIONS}
    items = with_masks(named(gather(paths, comm)), options["within"], comm)
    items = [item for item in items if item.content.lower().endswith(IMAGE_SUFFIXES)]
    stems = [Path(item.content).stem for item in items]
    if len({stem.lower() for stem in stems}) < len(stems):
        stems = [f"{index}-{stem}" for index, stem in enumerate(stems)]
    names = [stem + OVERLAY_SUFFIX for stem in stems]
    with (
        writing_folder(names, option="show_edges") as folder,
        together(comm),
        progress_display() as progress,
        warnings.catch_warnings(action="ignore", category=UserWarning),  # the count repeats them
    ):
        for index in range(comm.rank, len(items), comm.size):
            progress("drawing edges", index, len(items))
            name, file, within = items[index]
            try:
                figure = edge_overlay(file, title=name, within=within, **detector)
            except InputError:  # the count names it
                continue
            with atomic(folder / names[index]) as draft:
                figure.savefig(draft, dpi="figure", pil_kwargs={"compress_level": 1})

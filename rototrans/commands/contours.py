"""rototrans contours"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import rototrans
from rototrans.commands.common import progress_display, say, writing_folder
from rototrans.commands.complete import describe, prior_options, save_figure, take_prior
from rototrans.commands.histogram import _DETECTOR, plain_warnings
from rototrans.commands.options import PATH, group, option, output_options, switch, take
from rototrans.commands.reading import IMAGE_OPTIONS, TABLE_OPTIONS, image_options, table_options
from rototrans.completion.options import EDGE_FILTER, READ_AS, READINGS
from rototrans.runtime.atomic import atomic
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import communicator, on_root

if TYPE_CHECKING:
    import numpy as np

    from rototrans.completion.contents import Contents
    from rototrans.completion.traced import Contours

_LISTED = 20  # contours in the printed summary
_TRACED = ["contours.nc", "contours.csv", "contours.png", "labels.png"]
_SOLVED = ["saliency.nc", "saliency.png"]


@click.command("contours")
@click.argument("spots", type=PATH)
@output_options
@switch("open", "Find open curves, in place of closed ones.")
@switch("saliency", "Solve the eigenproblem over all the spots, and trace nothing.")
@switch("lattice", "The same, with the image expanded on a lattice of Gaussians.")
@option("read_as", "Default: what the image holds.", metavar="|".join(READINGS))
@click.option("--edges/--spots", default=None, help="Short for --read-as edges, and spots.")
@prior_options
@option("cutoff", "Shorter links do not count.", kind=float)
@option("resolution", "Closer spots count as one.", kind=float)
@option("max_contours", "Default: all beyond chance.", kind=int)
@group(*(option(n, text, EDGE_FILTER.get(n), kind) for n, (kind, text) in _DETECTOR.items()))
@image_options
@table_options
def command(spots: Path, output: Path | None, overwrite: bool, **given: Any) -> None:
    """Find the salient contours among spots, or in an image.

    SPOTS is a table of x, y and, if known, theta and weight; or an image. By default each contour
    learns a model of its own; if a parameter is given, the others suit the spots.
    """
    open_curves, solve = given.pop("open"), given.pop("saliency") or given["lattice"]
    if solve and (open_curves or given.pop("max_contours") is not None):
        raise InputError("the eigenproblem traces nothing: leave out --open and --max-contours")
    source = click.get_current_context().get_parameter_source
    detector = take(given, _DETECTOR)
    detector = {n: value for n, value in detector.items() if source(n) != ParameterSource.DEFAULT}

    def work() -> None:
        from rototrans.completion.finding import closed_contours, open_contours
        from rototrans.completion.prior import suited_model
        from rototrans.completion.saliency import saliency
        from rototrans.figures.completion import saliency_overlay
        from rototrans.files.names import naming

        contents, image = _read(spots, detector, given)
        model = take_prior(given, lambda: suited_model(_distinct(spots, contents, given)))
        call: Any = saliency if solve else open_contours if open_curves else closed_contours
        with naming(spots), progress_display() as progress:
            found = call(contents, model, **given, progress=progress)
        say(f"{len(found.spots):,} spots, read as {READ_AS[found.reading]}")
        found.save(folder / names[0])
        if solve:
            save_figure(saliency_overlay(found, image), folder / names[1])
            say(f"{describe(found.model)}, cutoff {found.cutoff:.4g}")
            say(f"leading eigenvalue {found.eigenvalue:.6g}; wrote {', '.join(names)} in {folder}")
        else:
            _report(found, image, folder)

    with writing_folder(names := _SOLVED if solve else _TRACED) as folder, plain_warnings():
        on_root(communicator(), work)


def _read(
    path: Path, detector: dict[str, Any], given: dict[str, Any]
) -> tuple[Contents, np.ndarray | None]:
    """The spots, and the image to draw behind them. Removes its options from `given`."""
    from rototrans.completion.contents import contents_of, is_table, read_spots
    from rototrans.files.names import naming
    from rototrans.files.point_tables import as_points

    choice, conventions = take(given, IMAGE_OPTIONS), take(given, TABLE_OPTIONS)
    short = {True: "edges", False: "spots", None: None}[given.pop("edges")]
    read_as = given.pop("read_as") or short
    if is_table(path):
        if read_as or detector:
            raise InputError(f"{path}: it is a table; leave out the options that read an image")
        table = as_points(path, **conventions)
        with naming(path):
            return contents_of(table), None
    image = rototrans.read_image(path, **choice)
    with naming(path):
        return read_spots(image, read_as, **detector), image


def _distinct(path: Path, contents: Contents, given: dict[str, Any]) -> np.ndarray:
    from rototrans.files.names import naming

    with naming(path):
        return contents.spots.xy[contents.distinct(given["resolution"])[0]]


def _report(found: Contours, image: np.ndarray | None, folder: Path) -> None:
    from PIL import Image

    _, table, picture, labels = (folder / name for name in _TRACED)
    found.to_csv(table)
    save_figure(rototrans.figures.contours_overlay(found, image), picture)
    labelled = Image.fromarray(found.labels())
    with atomic(labels) as draft:
        labelled.save(draft, "PNG")
    if found.count:
        say(f"model: {describe(found.model)}")
    else:
        say(f"no contour found: the best candidate could be chance{', or be open' * found.closed}")
    for number, contour in enumerate(found.contours[: min(found.count, _LISTED)]):
        say(f"contour {number}: {len(contour)} spots, evidence {found.evidence[number]:.1f}")
    say(f"wrote {found.count} contour(s) to {', '.join(_TRACED)} in {folder}")

"""rototrans complete, and the options that `contours` shares with it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import rototrans
from rototrans.commands.common import progress_display, say, writing_folder
from rototrans.commands.histogram import plain_warnings
from rototrans.commands.options import (
    PATH,
    group,
    option,
    output_options,
    suited_model_options,
    switch,
    take,
    take_model,
)
from rototrans.commands.reading import IMAGE_OPTIONS, TABLE_OPTIONS, image_options, table_options
from rototrans.completion.options import METHOD
from rototrans.model.parameters import METHODS, Model
from rototrans.runtime.atomic import atomic
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import communicator, on_root

if TYPE_CHECKING:
    from matplotlib.figure import Figure

prior_options = group(
    option("model", "Take the model from this stored result, such as a fit.", kind=PATH),
    suited_model_options,
)


def take_prior(given: dict[str, Any], suited: Callable[[], Model]) -> Model | None:
    """Remove `prior_options` from `given`. What they leave open comes from `suited`."""
    path, values = given.pop("model"), take_model(given)
    if path is None:
        return replace(suited(), **values) if values else None
    if not isinstance(model := getattr(rototrans.load(path), "model", None), Model):
        raise InputError(f"{path}: it holds no model; give a fit, a solution or contours")
    return replace(model, **values)


@click.command("complete")
@click.argument("sources", type=PATH)
@click.argument("sinks", type=PATH, required=False)
@output_options
@prior_options
@option("method", "The solver.", METHOD, metavar="|".join(METHODS))
@option("tol", "Relative l2 error of the product.", kind=float)
@option("time", "Also store the density at this time.", kind=float)
@option("image", "An image to draw the field over.", kind=PATH)
@switch("across", "Contours cross the ends of an image's lines, and do not continue them.")
@image_options
@table_options
def command(
    sources: Path,
    sinks: Path | None,
    output: Path | None,
    overwrite: bool,
    image: Path | None,
    across: bool,
    **options: Any,
) -> None:
    """Compute the completion field from sources to sinks, or across the gaps of an image.

    SOURCES and SINKS are tables of x, y, theta and, if wanted, weight; at a sink, theta is the
    direction of arrival. If SOURCES is an image, the ends of its lines and its corners are both.
    The model's parameters default to values that suit the points.
    """
    from rototrans.completion.contents import is_table
    from rototrans.completion.corners import contour_ends
    from rototrans.completion.fields import both_ways, suggested_model
    from rototrans.files.names import naming
    from rototrans.files.point_tables import read_sources

    comm, (stored, picture) = communicator(), (names := ["completion.nc", "completion.png"])
    choice, conventions = take(options, IMAGE_OPTIONS), take(options, TABLE_OPTIONS)
    with writing_folder(names) as folder, plain_warnings():
        backdrop = None if image is None else rototrans.read_image(image, **choice)
        if sinks is not None:
            if across:
                raise InputError("--across applies to an image; a table states its own directions")
            height = None if backdrop is None else len(backdrop)
            starts, ends = (read_sources(t, height=height, **conventions) for t in (sources, sinks))
        elif is_table(sources):
            raise InputError(f"{sources}: a table of sources needs a table of sinks beside it")
        else:
            pixels = rototrans.read_image(sources, **choice)
            with naming(sources):
                starts, ends = both_ways(contour_ends(pixels, across=across))
            say("read the image's line ends and corners as sources and sinks")
            backdrop = pixels if backdrop is None else backdrop
        suited = partial(suggested_model, starts, ends, sinks is None)
        model = take_prior(options, suited) or suited()
        with progress_display() as progress:
            result = rototrans.completion_field(
                starts, ends, model, **options, comm=comm, progress=progress
            )
        result.save(folder / stored, comm)
        draw = rototrans.figures.completion_overlay
        on_root(comm, lambda: save_figure(draw(result, backdrop), folder / picture))
    say(f"{len(starts)} source(s), {len(ends)} sink(s); {describe(result.model)}")
    say(f"estimated error {result.error_estimate:.1e}; wrote {', '.join(names)} in {folder}")


def describe(model: Model) -> str:
    """The parameters, less those of the general equation that are at their defaults."""
    values = enumerate(vars(model).items())
    return ", ".join(f"{k} {v:.4g}" for at, (k, v) in values if at < 4 or v != getattr(Model, k))


def save_figure(figure: Figure, path: Path) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=130)

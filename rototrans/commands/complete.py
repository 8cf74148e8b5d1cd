"""rototrans complete, and the options that `contours` shares with it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import rototrans
from rototrans.commands.common import output_folder, progress_display, say
from rototrans.commands.options import (
    PATH,
    option,
    output_options,
    suited_model_options,
    switch,
    take_model,
)
from rototrans.completion.options import METHOD
from rototrans.model.parameters import METHODS, Model
from rototrans.runtime.atomic import atomic
from rototrans.runtime.parallel import communicator, on_root

if TYPE_CHECKING:
    from matplotlib.figure import Figure

degrees_option = switch("degrees", "The tables' angles are in degrees.")


@click.command("complete")
@click.argument("sources", type=PATH)
@click.argument("sinks", type=PATH)
@output_options
@suited_model_options
@degrees_option
@option("method", "The solver.", METHOD, metavar="|".join(METHODS))
@option("tol", "Relative l2 error of the product.", kind=float)
@option("time", "Also store the density at this time.", kind=float)
@option("image", "An image to draw the field over.", kind=PATH)
def command(
    sources: Path,
    sinks: Path,
    output: Path | None,
    overwrite: bool,
    degrees: bool,
    image: Path | None,
    **options: Any,
) -> None:
    """Compute the completion field from sources to sinks.

    Each is a table of x, y, theta and, if wanted, weight; at a sink, theta is the direction of
    arrival. The model's parameters default to values that suit the points.
    """
    from rototrans.completion.fields import suggested_model
    from rototrans.files.point_tables import read_sources

    comm = communicator()
    stored, picture = names = ["completion.nc", "completion.png"]
    folder = output_folder(output, names, overwrite)
    starts, ends = read_sources(sources, degrees), read_sources(sinks, degrees)
    backdrop = None if image is None else rototrans.read_image(image)
    model = replace(suggested_model(starts, ends), **take_model(options))
    with progress_display() as progress:
        result = rototrans.completion_field(
            starts, ends, model, **options, comm=comm, progress=progress
        )
    result.save(folder / stored, comm)
    on_root(
        comm,
        lambda: save_figure(
            rototrans.figures.completion_overlay(result, backdrop), folder / picture
        ),
    )
    say(f"{len(starts)} source(s), {len(ends)} sink(s); {describe(model)}")
    say(f"estimated error {result.error_estimate:.1e}; wrote {', '.join(names)} in {folder}")


def describe(model: Model) -> str:
    """The parameters, less those of the general equation that are at their defaults."""
    values = enumerate(vars(model).items())
    return ", ".join(f"{k} {v:.4g}" for at, (k, v) in values if at < 4 or v != getattr(Model, k))


def save_figure(figure: "Figure", path: Path) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=130)

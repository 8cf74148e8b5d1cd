"""rototrans complete, and the options that `contours` shares with it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import rototrans
from rototrans.commands.common import Output, Overwrite, output_folder, progress_display, say
from rototrans.completion.options import METHOD
from rototrans.model.files import atomic
from rototrans.model.parallel import communicator, on_root
from rototrans.model.parameters import METHODS, Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUITS = "Default: to suit the points."
Sigma = Annotated[float | None, typer.Option(help=f"In rad/√(unit of length). {_SUITS}")]
Decay = Annotated[float | None, typer.Option(help=f"1 / the contours' mean length. {_SUITS}")]
SourceWidth = Annotated[float | None, typer.Option(help=f"Width of each point. {_SUITS}")]
SourceAngle = Annotated[float | None, typer.Option(help="Angular width of each point, in rad.")]
Degrees = Annotated[bool, typer.Option("--degrees", help="The tables' angles are in degrees.")]


def command(
    sources: Annotated[Path, typer.Argument(help="A table of x, y, theta and, if wanted, weight.")],
    sinks: Annotated[Path, typer.Argument(help="Likewise; theta is the direction of arrival.")],
    output: Output = None,
    sigma: Sigma = None,
    decay: Decay = None,
    source_width: SourceWidth = None,
    source_angle: SourceAngle = None,
    degrees: Degrees = False,
    method: Annotated[str, typer.Option(metavar="|".join(METHODS))] = METHOD,
    tol: Annotated[float | None, typer.Option(help="Relative l2 error of the product.")] = None,
    time: Annotated[float | None, typer.Option(help="Also store the density at this time.")] = None,
    image: Annotated[Path | None, typer.Option(help="An image to draw the field over.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Compute the completion field from sources to sinks."""
    from rototrans.completion.fields import suggested_model
    from rototrans.model.source import read_sources

    comm = communicator()
    stored, picture = names = ["completion.nc", "completion.png"]
    folder = output_folder(output, names, overwrite)
    starts, ends = read_sources(sources, degrees), read_sources(sinks, degrees)
    backdrop = None if image is None else rototrans.read_image(image)
    model = overridden(suggested_model(starts, ends), sigma, decay, source_width, source_angle)
    with progress_display() as progress:
        result = rototrans.completion_field(
            starts, ends, model, method=method, tol=tol, time=time, comm=comm, progress=progress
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


def overridden(model: Model, *values: float | None) -> Model:
    """`model` with those of sigma, decay, source_width and source_angle that were given."""
    given = zip(vars(model), values, strict=True)
    return replace(model, **{name: value for name, value in given if value is not None})


def describe(model: Model) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in vars(model).items())


def save_figure(figure: "Figure", path: Path) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=130)

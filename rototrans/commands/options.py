"""Options that several commands take. Each group is a decorator, and arrives as keywords."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import reduce
from pathlib import Path
from typing import Any

import click

from rototrans.model.parameters import (
    ANGLES,
    BOUNDARIES,
    DEFAULT_BOUNDARY,
    DEFAULT_TOL,
    RADIUS,
    STEP,
    Model,
)

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path, readable=False)  # the readers name what is wrong with a file

_MODEL = {
    "sigma": "How quickly the direction wanders, in rad/√px.",
    "decay": "Inverse of the contours' mean length, in 1/px.",
    "source_width": "Width of the source, in px.",
    "source_angle": "Angular width of the source, in rad.",
    "alpha": "2 for Gaussian turns; the lower, the more they are corners.",
    "curvature": "A steady anticlockwise turn, in rad/px.",
    "speed": "Of travel along the contour.",
    "tangent_diffusion": "Diffusion along the contour, in px.",
    "normal_diffusion": "Diffusion across the contour, in px.",
}


def option(name: str, text: str, default: Any = None, kind: Any = None, **more: Any) -> Decorator:
    """--name, whose type is that of its default unless `kind` says. A bool also gets --no-name."""
    flag = name.replace("_", "-")
    flags = f"--{flag}/--no-{flag}" if kind is bool or isinstance(default, bool) else f"--{flag}"
    return click.option(flags, default=default, type=kind, help=text, show_default=True, **more)


def switch(name: str, text: str) -> Decorator:
    """--name, which is off unless it is given."""
    return click.option(f"--{name.replace('_', '-')}", is_flag=True, help=text)


def group(*options: Decorator) -> Decorator:
    """One decorator for all of `options`, which --help lists in this order."""
    return lambda function: reduce(lambda inner, add: add(inner), reversed(options), function)


def take(given: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Remove `names` from the keywords that a command was given, and return them."""
    return {name: given.pop(name) for name in names}


def take_model(given: dict[str, Any]) -> dict[str, float]:
    """Remove the model's options from `given`, and return those that have a value."""
    return {name: value for name, value in take(given, _MODEL).items() if value is not None}


output_options = group(
    click.option("--output", "-o", type=PATH, help="Where to write. Default: a new name here."),
    switch("overwrite", "Replace earlier results there."),
)
model_options = group(*(option(f.name, _MODEL[f.name], f.default) for f in fields(Model)))
suited_model_options = group(*(option(f.name, _MODEL[f.name], kind=float) for f in fields(Model)))
"""The same with no defaults, for a command that chooses the rest to suit its input."""
accuracy_options = group(
    option(
        "boundary", "The finite elements' walls.", DEFAULT_BOUNDARY, metavar="|".join(BOUNDARIES)
    ),
    option("tol", "Relative l2 error allowed on the grid.", DEFAULT_TOL),
)
grid_options = group(
    option("radius", "How far the grid reaches, in px.", float(RADIUS)),
    option("angles", "Angles of the grid.", ANGLES),
    option("step", "Spacing of the grid, in px.", STEP),
)

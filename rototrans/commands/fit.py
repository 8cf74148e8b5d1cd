"""rototrans fit, and the options that `analyze` shares with it."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import rototrans
from rototrans.commands.common import progress_display, say, writing_file
from rototrans.commands.options import (
    PATH,
    accuracy_options,
    group,
    option,
    output_options,
    switch,
    take,
)
from rototrans.fitting.options import (
    BACKGROUNDS,
    BOOTSTRAP,
    BOUNDS,
    DEFAULT_PROTOCOL,
    PROTOCOLS,
    RESULT_FILES,
)
from rototrans.model.parameters import METHODS
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import communicator, on_root


def _by_protocol(name: str) -> str:
    values = [getattr(rules, name) for rules in PROTOCOLS.values()]
    return "Default: {}; in the paper's protocol {}.".format(*values)


fit_options = group(
    option("protocol", "Ours, or the paper's.", DEFAULT_PROTOCOL, metavar="|".join(PROTOCOLS)),
    option("background", _by_protocol("background"), metavar="|".join(BACKGROUNDS)),
    option(
        "inner_radius", f"Leave out nearer bins, in px. {_by_protocol('inner_radius')}", kind=float
    ),
    option("outer_radius", "Leave out farther bins, in px.", kind=float),
    option("mask", "The bins to fit: a .npy array [x, y, theta].", kind=PATH),
    option("weights", "Factors on the residuals: a .npy array.", kind=PATH),
    option(
        "detected",
        "Fit an edge filter's errors too. Default: if the edges come from images.",
        kind=bool,
    ),
    option("fix", f"Hold a parameter: {', '.join(BOUNDS)}.", metavar="NAME=VALUE", multiple=True),
    option("free", "Fit only these, beside sigma.", metavar="NAME", multiple=True),
    option("bound", "Bound a parameter.", metavar="NAME=LOW:HIGH", multiple=True),
    option("method", _by_protocol("method"), metavar="|".join(METHODS)),
    accuracy_options,
    option("bootstrap", "Resamples of the images; 0 for no interval.", BOOTSTRAP),
    option("seed", "Of the bootstrap.", 0, click.IntRange(min=0)),
    option("sensitivity", "Fit again with other radii, backgrounds and models.", True),
    option("mixture", "Also fit a non-negative mixture of sigmas.", False),
)
_UNCHANGED = (
    "protocol",
    "background",
    "inner_radius",
    "outer_radius",
    "detected",
    "method",
    "boundary",
    "tol",
    "bootstrap",
    "sensitivity",
    "mixture",
)


def take_fit_options(given: dict[str, Any]) -> dict[str, Any]:
    """Remove `fit_options` from `given`, and return the arguments of `fit` that they stand for."""
    fixed = _assignments("--fix", given.pop("fix"), "VALUE")
    return take(given, _UNCHANGED) | {
        "mask": _array(given.pop("mask")),
        "weights": _array(given.pop("weights")),
        "fixed": {name: values[0] for name, values in fixed.items()},
        "bounds": _assignments("--bound", given.pop("bound"), "LOW:HIGH"),
        "free": [name.replace("-", "_") for name in given.pop("free") or ()] or None,
        "rng": given.pop("seed"),
    }


def stated(options: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's options that the user gave."""
    source = click.get_current_context().get_parameter_source
    return {n: value for n, value in options.items() if source(n) != ParameterSource.DEFAULT}


def _assignments(flag: str, texts: list[str] | None, form: str) -> dict[str, list[float]]:
    found = {}
    for text in texts or []:
        name, _, rest = text.partition("=")
        try:
            values = [float(part) for part, _ in zip(rest.split(":"), form.split(":"), strict=True)]
        except ValueError:
            raise InputError(f"{flag} takes NAME={form}; got {text!r}") from None
        found[name.strip().replace("-", "_")] = values
    return found


def _array(path: Path | None) -> Any:
    if path is None:
        return None
    from numpy.lib.format import open_memmap

    try:
        return open_memmap(path, "r")  # its shape is checked before it is read
    except Exception as error:  # a damaged header surfaces as many types
        raise InputError(f"{path}: cannot read it as a .npy array: {error}") from None


@click.command("fit")
@click.argument("histogram", type=PATH)
@output_options
@switch("json", "Print JSON in place of the text.")
@fit_options
def command(
    histogram: Path, output: Path | None, overwrite: bool, json: bool, **options: Any
) -> None:
    """Fit the correlation length, sigma and alpha to a histogram.

    HISTOGRAM is its file, or the folder of results that holds it. The result is written as NetCDF,
    or as JSON if the output's name ends in .json.
    """
    comm, choices = communicator(), take_fit_options(options)
    source = histogram / RESULT_FILES["histogram"] if histogram.is_dir() else histogram
    with writing_file(RESULT_FILES["fit"], inputs=[source]) as target:
        with progress_display() as progress:
            result = rototrans.fit(source, **choices, progress=progress)
        if target.suffix.lower() == ".json":
            on_root(comm, lambda: result.save_json(target))
        else:
            result.save(target, comm)
    say(result.to_json() if json else result.summary())
    say(f"wrote {target}", error=json)

"""rototrans fit, and the options that `analyze` shares with it."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import rototrans
from rototrans.commands.common import Output, Overwrite, Tol, output_file, progress_display, say
from rototrans.fitting.options import (
    BACKGROUNDS,
    BOOTSTRAP,
    BOUNDS,
    DEFAULT_PROTOCOL,
    PROTOCOLS,
    RESULT_FILES,
)
from rototrans.model.errors import InputError
from rototrans.model.parallel import communicator, on_root
from rototrans.model.parameters import BOUNDARIES, DEFAULT_BOUNDARY, DEFAULT_TOL, METHODS


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


def _by_protocol(name: str) -> str:
    values = [getattr(rules, name) for rules in PROTOCOLS.values()]
    return "Default: {}; in the paper's protocol {}.".format(*values)


def _choices(
    *,
    protocol: Annotated[
        str, _option("Ours, or the paper's.", "|".join(PROTOCOLS))
    ] = DEFAULT_PROTOCOL,
    background: Annotated[
        str | None, _option(_by_protocol("background"), "|".join(BACKGROUNDS))
    ] = None,
    inner_radius: Annotated[
        float | None, _option(f"Leave out nearer bins, in px. {_by_protocol('inner_radius')}")
    ] = None,
    outer_radius: Annotated[float | None, _option("Leave out farther bins, in px.")] = None,
    mask: Annotated[Path | None, _option("The bins to fit: a .npy array [x, y, theta].")] = None,
    weights: Annotated[Path | None, _option("Factors on the residuals: a .npy array.")] = None,
    fix: Annotated[
        list[str] | None, _option(f"Hold a parameter: {', '.join(BOUNDS)}.", "NAME=VALUE")
    ] = None,
    free: Annotated[list[str] | None, _option("Fit only these, beside sigma.", "NAME")] = None,
    bound: Annotated[list[str] | None, _option("Bound a parameter.", "NAME=LOW:HIGH")] = None,
    method: Annotated[str | None, _option(_by_protocol("method"), "|".join(METHODS))] = None,
    boundary: Annotated[
        str, _option("The finite elements' walls.", "|".join(BOUNDARIES))
    ] = DEFAULT_BOUNDARY,
    tol: Tol = DEFAULT_TOL,
    bootstrap: Annotated[int, _option("Resamples of the images; 0 for no interval.")] = BOOTSTRAP,
    seed: Annotated[int, typer.Option(help="Of the bootstrap.", min=0)] = 0,
    sensitivity: Annotated[bool, _option("Fit again with other radii and backgrounds.")] = True,
    mixture: Annotated[bool, _option("Also fit a non-negative mixture of sigmas.")] = False,
) -> dict[str, Any]:
    """The arguments of `fit` that these options stand for."""
    given = dict(locals())
    return {name: given[name] for name in given.keys() - {"fix", "bound", "seed"}} | {
        "mask": _array(mask),
        "weights": _array(weights),
        "fixed": {name: values[0] for name, values in _assignments("--fix", fix, "VALUE").items()},
        "bounds": _assignments("--bound", bound, "LOW:HIGH"),
        "free": [name.replace("-", "_") for name in free] if free else None,
        "rng": seed,
    }


def fit_options(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `fit`. Its parameter `choices` gets them as a dict."""
    added = inspect.signature(_choices).parameters
    kept = dict(inspect.signature(function).parameters) | dict(added)
    del kept["choices"]

    @functools.wraps(function)
    def merged(**given: Any) -> None:
        choices = _choices(**{name: given.pop(name) for name in added})
        function(**given, choices=choices)

    merged.__signature__ = inspect.Signature(list(kept.values()))  # type: ignore[attr-defined]
    merged.__annotations__ = {name: parameter.annotation for name, parameter in kept.items()}
    return merged


def _assignments(option: str, texts: list[str] | None, form: str) -> dict[str, list[float]]:
    found = {}
    for text in texts or []:
        name, _, rest = text.partition("=")
        try:
            values = [float(part) for part, _ in zip(rest.split(":"), form.split(":"), strict=True)]
        except ValueError:
            raise InputError(f"{option} takes NAME={form}; got {text!r}") from None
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


@fit_options
def command(
    histogram: Annotated[
        Path, typer.Argument(help="A histogram's file, or the folder of results that holds it.")
    ],
    output: Output = None,
    overwrite: Overwrite = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the text.")] = False,
    *,
    choices: dict[str, Any],
) -> None:
    """Fit sigma to a histogram.

    The result is written as NetCDF, or as JSON if the output's name ends in .json.
    """
    from rototrans.histogram.imported import read_histogram

    comm = communicator()
    target = output_file(output, RESULT_FILES["fit"], overwrite)
    source = histogram / RESULT_FILES["histogram"] if histogram.is_dir() else histogram
    if target.resolve() == source.resolve():
        raise InputError(f"{target} is the histogram itself; choose another -o")
    counted = on_root(comm, lambda: read_histogram(source))
    with progress_display() as progress:
        result = rototrans.fit(counted, **choices, progress=progress)
    if target.suffix.lower() == ".json":
        on_root(comm, lambda: result.save_json(target))
    else:
        result.save(target, comm)
    say(result.to_json() if json else result.summary())
    say(f"wrote {target}", error=json)

"""A fit as text, as HTML and as plain data."""

import json
import math
from dataclasses import asdict
from html import escape
from typing import Any

from rototrans.fitting.association import cocircularity
from rototrans.fitting.comparison import Comparison
from rototrans.fitting.findings import Findings, Variation
from rototrans.fitting.intervals import sampling_note
from rototrans.fitting.lengths import label, number
from rototrans.fitting.options import (
    BACKGROUNDS,
    BOUNDS,
    DETECTOR,
    DETERMINED,
    HEADLINE,
)

Table = tuple[str, list[tuple[str, str]]]

RIVALS = {
    "paper": "the paper's σ",
    "mumford": "Mumford's model",
    "finite_elements": "this fit by finite elements",
}
_LEAST_SHARE = 0.005


def headline(fit: Findings) -> str:
    """The correlation length, sigma and alpha with their intervals, and all that weakens them."""
    if not fit.has_model:
        return "; ".join([f"No estimate: {fit.reason or fit.status}", *fit.caveats])
    intervals, parts = fit.intervals, []
    for name in HEADLINE:
        if not math.isnan(value := getattr(fit, name)):
            text = fit.lengths.write(name, value, intervals[name])
            held = " (fixed)" if name in BOUNDS and name not in fit.bounds else ""
            parts.append(
                f"{label(name)} = {text}{held}" if name in BOUNDS else f"Correlation length {text}"
            )
    sampling = sampling_note(len(fit.samples), fit.settings["n_groups"])
    return "; ".join(filter(None, [", ".join(parts), fit.reason, *fit.caveats, sampling]))


def tables(fit: Findings) -> list[Table]:
    """Titled rows of (label, value)."""
    found = [
        ("Parameters", _parameters(fit)),
        (f"Error over {int(fit.mask.sum()):,} bins", _errors(fit)),
        ("Data and method", _method(fit)),
        ("With one setting changed", [(row.label, _row(fit, row)) for row in fit.sensitivity]),
        ("Mixture, by share of contour length", _mixture(fit)),
    ]
    return [table for table in found if table[1]]


def _parameters(fit: Findings) -> list[tuple[str, str]]:
    rows, values = [], fit.parameters
    if fit.status in DETERMINED:
        name = "persistence_length"
        rows.append((label(name), fit.lengths.write(name, getattr(fit, name), fit.intervals[name])))
    for name in BOUNDS:
        unused = name in DETECTOR and name not in fit.bounds and not values[name]
        if name in HEADLINE or unused or math.isnan(values[name]):
            continue
        spread, state = "", ""
        if name not in fit.bounds:
            state = "(fixed)"
        elif name in fit.at_bounds:
            state = "(at its bound)"
        elif len(fit.samples):
            spread = f"± {fit.resampled(name).std(ddof=1):.2g}"
        parts = number(name, values[name]), spread, fit.lengths.unit_of(name), state
        rows.append((label(name), " ".join(filter(None, parts))))
    return rows


def _errors(fit: Findings) -> list[tuple[str, str]]:
    rows = [
        ("relative l2 error", f"{fit.relative_error:.3f}"),
        ("of the background alone", f"{fit.background_error:.3f}"),
    ]
    for name, rival in fit.rivals.items():
        detail = f", at σ = {_written(fit, rival, 'sigma')}" * (
            name != "finite_elements" and fit.status in DETERMINED
        )
        rows.append((f"of {RIVALS[name]}", f"{rival.relative_error:.3f}{detail}"))
    return [*rows, ("rms / max", f"{fit.rms_over_max:.2%}")]


def models(fit: Findings) -> list[list[str]]:
    """A heading, then the paper's sigma, Mumford's model and the fit, if it has rivals."""
    parts = {RIVALS[name]: fit.rivals[name] for name in ("paper", "mumford") if name in fit.rivals}
    names = ("sigma", "alpha", "decay", "correlation_length")
    rows = [["", *map(label, names), "relative error"]]
    for title, part in (parts | {"this fit": fit}).items():
        values = (_written(fit, part, name) for name in names)
        rows.append([title, *values, f"{part.relative_error:.3f}"])
    return rows if parts and fit.status in DETERMINED else []


def _written(fit: Findings, part: Comparison, name: str) -> str:
    value = getattr(part.model, name)
    stopped = name == "sigma" and value in fit.bounds.get(name, ())
    return fit.lengths.write(name, fit.lengths.convert(name, value)) + " (at its bound)" * stopped


def _method(fit: Findings) -> list[tuple[str, str]]:
    settings = fit.settings
    radius = fit.lengths.convert("inner_radius", settings["inner_radius"])
    return [
        ("images", f"{settings['n_images'] or 'unknown'}"),
        *([("pixel size", str(fit.pixel_size))] if fit.pixel_size else []),
        ("pairs at θ = 0", f"{collinear_share(fit):.1%}"),
        ("co-circularity", "{:.2f}; without the background {:.2f}".format(*_cocircularity(fit))),
        ("protocol", settings["protocol"]),
        ("model", f"{settings['method']}, {settings['boundary']}"),
        ("background", BACKGROUNDS[settings["background"]]),
        ("inner radius", f"{radius:g} {fit.unit}"),
    ]


def _row(fit: Findings, row: Variation) -> str:
    parts = [
        f"{label(name).removeprefix('correlation ')} {number(name, getattr(row, name))}"
        + f" {fit.unit}" * (name == "correlation_length")
        for name in HEADLINE
        if not math.isnan(getattr(row, name))
    ]
    return ", ".join([*parts, f"error {row.relative_error:.3f}"]) if parts else row.status


def _mixture(fit: Findings) -> list[tuple[str, str]]:
    if fit.mixture is None:
        return []
    shares, error = fit.mixture.distribution, fit.mixture.relative_error
    rows = [
        (f"σ = {fit.lengths.write('sigma', sigma)}", f"{share:.1%}")
        for sigma, share in zip(shares["sigma"].values, shares.values, strict=True)
        if share >= _LEAST_SHARE
    ]
    gain = f"{error / fit.relative_error:.2f} times that of one σ with the same background"
    return [*rows, ("relative l2 error", f"{error:.3f}, {gain}")]


def _cocircularity(fit: Findings) -> tuple[float, float]:
    return cocircularity(fit.density), cocircularity(fit.density - fit.background)


def collinear_share(fit: Findings) -> float:
    """The share of the histogram in its slice theta = 0."""
    return float(fit.density.sel(theta=0, method="nearest").sum() / fit.density.sum())


def as_text(fit: Findings) -> str:
    lines = [headline(fit)]
    for title, rows in tables(fit):
        lines += [title, *(f"  {name:<32}{value}" for name, value in rows)]
    return "\n".join(lines)


def as_html(fit: Findings) -> str:
    parts = []
    for title, rows in tables(fit):
        cells = "".join(f"<tr><td>{escape(a)}</td><td>{escape(b)}</td></tr>" for a, b in rows)
        parts.append(f"<table><caption>{escape(title)}</caption>{cells}</table>")
    return (
        f'<p class="headline"><strong>{escape(headline(fit))}</strong></p><div style="display:flex;'
        f'flex-wrap:wrap;gap:1em 2.5em;align-items:start">{"".join(parts)}</div>'
    )


def as_dict(fit: Findings) -> dict[str, Any]:
    names = ["status", "reason", "caveats", *HEADLINE, "persistence_length", "sigma_interval"]
    names += ["intervals", "parameters", "at_bounds", "relative_error", "background_error"]
    names += ["rms_over_max", "settings", "bounds"]
    levels = (
        fit.background.where(fit.mask).mean(("x", "y"))
        if fit.background.ndim > 1
        else fit.background
    )
    result = {name: getattr(fit, name) for name in names} | {
        "units": {name: fit.lengths.unit_of(name) for name in (*fit.intervals, *BOUNDS)},
        "pixel_size": fit.pixel_size and fit.pixel_size._asdict(),
        "bootstrap_samples": len(fit.samples),
        "collinear_share": collinear_share(fit),
        "cocircularity": dict(
            zip(("histogram", "less_background"), _cocircularity(fit), strict=True)
        ),
        "background": _curve(levels, "level"),
        "error_curve": _curve(fit.error_curve, "error"),
        "sensitivity": [row._asdict() for row in fit.sensitivity],
        "rivals": {name: _numbers(rival) for name, rival in fit.rivals.items()},
        "mixture": fit.mixture
        and _numbers(fit.mixture) | _curve(fit.mixture.distribution, "share"),
    }
    return plain(result)


def plain(result: dict[str, Any]) -> dict[str, Any]:
    """With lists for tuples, and None for NaN."""
    return json.loads(json.dumps(result), parse_constant=lambda _: None)


def _numbers(part: Comparison) -> dict[str, float]:
    values = {name: part.lengths.convert(name, v) for name, v in asdict(part.measured).items()}
    return values | {"relative_error": part.relative_error}


def _curve(values: Any, name: str) -> dict[str, Any]:
    (axis,) = values.dims
    return {axis: values[axis].values.tolist(), name: values.values.tolist()}

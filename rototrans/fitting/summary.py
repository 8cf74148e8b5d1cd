"""A fit as text, as HTML and as plain data."""

from __future__ import annotations

import json
from dataclasses import asdict
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from rototrans.fitting.association import cocircularity
from rototrans.fitting.options import AT_BOUND, FIXED, LEAST_GROUPS, NO_SIGNAL, UNITS

if TYPE_CHECKING:
    from rototrans.fitting.result import Fit

Table = tuple[str, list[tuple[str, str]]]

_BACKGROUNDS = {
    "angle": "one constant for each angle",
    "constant": "one constant",
    "none": "none",
}
_LEAST_SHARE = 0.005


def headline(fit: Fit) -> str:
    """Sigma with its unit and interval, or why there is none."""
    sigma, (low, high) = f"σ = {fit.model.sigma:#.3g} {UNITS['sigma']}", fit.sigma_interval
    if fit.status == NO_SIGNAL:
        return "No estimate of σ: the histogram has no contour signal in the fitted bins"
    if fit.status == AT_BOUND:
        low, high = fit.bounds["sigma"]
        return (
            f"No estimate of σ: the error is least at {fit.model.sigma:.3g}, the end of the range "
            f"{low:g} to {high:g} {UNITS['sigma']}"
        )
    if fit.status == FIXED:
        return f"{sigma}, fixed"
    if len(fit.samples):
        return f"{sigma}, 95% interval {low:#.3g} to {high:#.3g}"
    if (groups := fit.settings["n_groups"]) < LEAST_GROUPS:
        return f"{sigma}; too few images for an interval: it needs {LEAST_GROUPS}, and has {groups}"
    return f"{sigma}; no interval was asked for"


def tables(fit: Fit) -> list[Table]:
    """Titled rows of (label, value)."""
    settings, found = fit.settings, []
    if fit.status not in (NO_SIGNAL, AT_BOUND):
        rows = [("persistence length", f"{fit.persistence_length:.4g} px")]
        rows += [(name.replace("_", " "), _parameter(fit, name)) for name in list(UNITS)[1:]]
        found.append(("Parameters", [*rows, ("scale", f"{fit.scale:.3g}")]))
    errors = [
        ("relative l2 error", f"{fit.relative_error:.3f}"),
        ("of the background alone", f"{fit.background_error:.3f}"),
        ("rms / max", f"{fit.rms_over_max:.2%}"),
    ]
    data = [
        ("images", f"{settings['n_images'] or 'unknown'}"),
        ("pairs at θ = 0", f"{collinear_share(fit):.1%}"),
        ("co-circularity", "{:.2f}; without the background {:.2f}".format(*_cocircularity(fit))),
        ("protocol", settings["protocol"]),
        ("model", f"{settings['method']}, {settings['boundary']}"),
        ("background", _BACKGROUNDS[settings["background"]]),
        ("inner radius", f"{settings['inner_radius']:g} px"),
    ]
    found += [(f"Error over {int(fit.mask.sum()):,} bins", errors), ("Data and method", data)]
    if fit.sensitivity:
        rows = []
        for row in fit.sensitivity:
            value = f"σ = {row.sigma:#.3g}, error {row.relative_error:.3f}"
            rows.append((row.label, row.status if np.isnan(row.sigma) else value))
        found.append(("With one setting changed", rows))
    if fit.mixture is not None:
        shares = fit.mixture.distribution
        rows = [
            (f"σ = {sigma:.3g}", f"{share:.1%}")
            for sigma, share in zip(shares["sigma"].values, shares.values, strict=True)
            if share >= _LEAST_SHARE
        ]
        rows.append(("relative l2 error", f"{fit.mixture.relative_error:.3f}"))
        found.append(("Mixture, by share of contour length", rows))
    return found


def _parameter(fit: Fit, name: str) -> str:
    spread, state = "", ""
    if name not in fit.bounds:
        state = "(fixed)"
    elif name in fit.at_bounds:
        state = "(at its bound)"
    elif len(fit.samples):
        spread = f"± {float(fit.samples.sel(parameter=name).std(ddof=1)):.2g}"
    return " ".join(filter(None, (f"{fit.parameters[name]:.3g}", spread, UNITS[name], state)))


def _cocircularity(fit: Fit) -> tuple[float, float]:
    return cocircularity(fit.density), cocircularity(fit.density - fit.background)


def collinear_share(fit: Fit) -> float:
    """The share of the histogram in its slice theta = 0."""
    return float(fit.density.sel(theta=0, method="nearest").sum() / fit.density.sum())


def as_text(fit: Fit) -> str:
    lines = [headline(fit)]
    for title, rows in tables(fit):
        lines += [title, *(f"  {label:<26}{value}" for label, value in rows)]
    return "\n".join(lines)


def as_html(fit: Fit) -> str:
    parts = []
    for title, rows in tables(fit):
        cells = "".join(f"<tr><td>{escape(a)}</td><td>{escape(b)}</td></tr>" for a, b in rows)
        parts.append(f"<table><caption>{escape(title)}</caption>{cells}</table>")
    return (
        f'<p class="headline"><strong>{escape(headline(fit))}</strong></p><div style="display:flex;'
        f'flex-wrap:wrap;gap:1em 2.5em;align-items:start">{"".join(parts)}</div>'
    )


def as_dict(fit: Fit) -> dict[str, Any]:
    names = ("status", "sigma", "sigma_interval", "persistence_length", "parameters", "bounds")
    names_too = ("at_bounds", "relative_error", "background_error", "rms_over_max", "settings")
    result = {name: getattr(fit, name) for name in (*names, *names_too)} | {
        "units": UNITS | {"persistence_length": "px"},
        "bootstrap_samples": len(fit.samples),
        "collinear_share": collinear_share(fit),
        "cocircularity": dict(
            zip(("histogram", "less_background"), _cocircularity(fit), strict=True)
        ),
        "background": _curve(fit.background, "level"),
        "error_curve": _curve(fit.error_curve, "error"),
        "sensitivity": [row._asdict() for row in fit.sensitivity],
        "mixture": None,
    }
    if (mixture := fit.mixture) is not None:
        shared = {name: value for name, value in asdict(mixture.model).items() if name != "sigma"}
        shared["relative_error"] = mixture.relative_error
        result["mixture"] = _curve(mixture.distribution, "share") | shared
    return json.loads(json.dumps(result), parse_constant=lambda _: None)


def _curve(values: Any, name: str) -> dict[str, Any]:
    (axis,) = values.dims
    return {axis: values[axis].values.tolist(), name: values.values.tolist()}

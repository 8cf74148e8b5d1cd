"""How firmly the data decide the model: the error curve, the sensitivity and the mixture."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from rototrans.figures.common import COLOURS
from rototrans.figures.layout import Given, panels
from rototrans.fitting.lengths import label, number
from rototrans.fitting.options import HEADLINE
from rototrans.fitting.result import Fit
from rototrans.runtime.errors import InputError


def error_curve(fit: Fit, *, axes: Given = None) -> Figure:
    """The least error at each sigma, with the estimate and its interval."""
    figure, ((panel,),) = panels(axes, (1, 1), (7.5, 3.8))
    curve = fit.error_curve
    style = ".-" if len(curve) < 100 else "-"
    panel.plot(curve["sigma"], curve, style, color=COLOURS[1], label="model + background")
    if fit.settings["background"] != "none":
        panel.axhline(fit.background_error, color="0.4", linestyle=":", label="background alone")
    _over_sigma(panel, fit)
    panel.set_ylabel("relative l2 error")
    panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
    panel.legend(frameon=False)
    return figure


def sensitivity(fit: Fit, *, axes: Given = None) -> Figure:
    """The correlation length, sigma and alpha with one setting changed at a time. Three axes."""
    if not (rows := fit.sensitivity):
        raise InputError("this fit varied no setting; that needs sensitivity=True and an estimate")
    figure, (grid,) = panels(axes, (1, 3), (10.5, 1.0 + 0.28 * len(rows)))
    for panel, name in zip(grid, HEADLINE, strict=True):
        values = [getattr(row, name) for row in rows]
        panel.plot(values, range(len(rows)), "o", color=COLOURS[1], clip_on=False)
        _mark_estimate(panel, fit, name)
        panel.set(ylim=(len(rows) - 0.5, -0.5), yticks=[])
        panel.set_xlim(0, 2 if name == "alpha" else 1.1 * panel.get_xlim()[1])
    grid[0].set_yticks(range(len(rows)), [row.label for row in rows], parse_math=False)
    for place, row in enumerate(rows):
        if np.isnan(row.sigma):
            where, blank = grid[1].get_yaxis_transform(), {"color": "white", "pad": 1}
            text = row.status.split(":")[0]
            grid[1].text(0.02, place, text, va="center", transform=where, bbox=blank)
    return figure


def mixture_distribution(fit: Fit, *, axes: Given = None) -> Figure:
    """The share of the contours' length at each sigma."""
    if fit.mixture is None:
        raise InputError("this fit has no mixture; fit again with mixture=True")
    figure, ((panel,),) = panels(axes, (1, 1), (7.5, 3.4))
    shares = 100 * fit.mixture.distribution
    panel.vlines(shares["sigma"], 0, shares, color=COLOURS[1], linewidth=9, label="mixture")
    _over_sigma(panel, fit)
    panel.set_ylabel("share of contour length (%)")
    panel.set_ylim(bottom=0)
    panel.legend(frameon=False)
    return figure


def _mark_estimate(panel: Axes, fit: Fit, name: str) -> None:
    if np.isfinite(value := getattr(fit, name)):
        panel.axvline(value, color=COLOURS[0], label=f"{label(name)} = {number(name, value)}")
    if np.isfinite(ends := fit.intervals[name]).all():
        panel.axvspan(*ends, color=COLOURS[0], alpha=0.12, label="95% interval")
    unit = fit.lengths.unit_of(name)
    panel.set_xlabel(label(name) + f" ({unit})" * bool(unit))


def _over_sigma(panel: Axes, fit: Fit) -> None:
    _mark_estimate(panel, fit, "sigma")
    panel.set_xscale("log")
    panel.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    panel.xaxis.set_major_formatter("{x:g}")

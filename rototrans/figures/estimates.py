"""How firmly the data decide sigma: the error curve, the sensitivity and the mixture."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from rototrans.figures.common import COLOURS, SIGMA, new_figure
from rototrans.fitting.result import Fit
from rototrans.runtime.errors import InputError


def error_curve(fit: Fit) -> Figure:
    """The least error at each sigma, with the estimate and its interval."""
    figure = new_figure(7.5, 3.8)
    axes, curve = figure.subplots(), fit.error_curve
    style = ".-" if len(curve) < 100 else "-"
    axes.plot(curve["sigma"], curve, style, color=COLOURS[1], label="model + background")
    if fit.settings["background"] != "none":
        axes.axhline(fit.background_error, color="0.4", linestyle=":", label="background alone")
    _mark_estimate(axes, fit)
    axes.set_ylabel("relative l2 error")
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.legend(frameon=False)
    return figure


def sensitivity(fit: Fit) -> Figure:
    """Sigma with one setting changed at a time."""
    if not (rows := fit.sensitivity):
        raise InputError("this fit varied no setting; fit again with sensitivity=True")
    figure = new_figure(7.5, 1.2 + 0.28 * len(rows))
    axes = figure.subplots()
    axes.plot([row.sigma for row in rows], range(len(rows)), "o", color=COLOURS[1])
    for place, row in enumerate(rows):
        if np.isnan(row.sigma):
            where, blank = axes.get_yaxis_transform(), {"color": "white", "pad": 1}
            axes.text(
                0.01, place, row.status.split(":")[0], va="center", transform=where, bbox=blank
            )
    axes.set_yticks(range(len(rows)), [row.label for row in rows], parse_math=False)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlim=fit.bounds.get("sigma"))
    _mark_estimate(axes, fit)
    return figure


def mixture_distribution(fit: Fit) -> Figure:
    """The share of the contours' length at each sigma."""
    if fit.mixture is None:
        raise InputError("this fit has no mixture; fit again with mixture=True")
    figure = new_figure(7.5, 3.4)
    axes, shares = figure.subplots(), 100 * fit.mixture.distribution
    axes.vlines(shares["sigma"], 0, shares, color=COLOURS[1], linewidth=9, label="mixture")
    _mark_estimate(axes, fit)
    axes.set_ylabel("share of contour length (%)")
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    return figure


def _mark_estimate(axes: Axes, fit: Fit) -> None:
    if np.isfinite(fit.sigma):
        axes.axvline(fit.sigma, color=COLOURS[0], label=f"σ = {fit.sigma:#.3g}")
    if len(fit.samples):
        axes.axvspan(*fit.sigma_interval, color=COLOURS[0], alpha=0.12, label="95% interval")
    axes.set(xscale="log", xlabel=SIGMA)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")

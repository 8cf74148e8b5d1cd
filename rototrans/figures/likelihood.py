"""Pairs on one contour and on two, drawn as Geisler, Perry, Super and Gallogly (2001) drew them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm

from rototrans.figures.common import X, Y, new_figure
from rototrans.histogram.curve_pairs import CurvePairs
from rototrans.histogram.result import Histogram
from rototrans.runtime.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RINGS, _DIRECTIONS = 6, 36
_RANGE = 100.0  # the colours run from its inverse to it


def likelihood_ratio(pairs: CurvePairs, axes: Axes | Sequence[Axes] | None = None) -> Any:
    """Each distance, direction and orientation from a reference edge, as a coloured stroke.

    The panels show the pairs on one curve and on two, each against a flat distribution, and their
    ratio. Likelier strokes lie on top. Given one `axes` and not three, it draws the ratio alone.
    """
    if not isinstance(pairs, CurvePairs):
        raise InputError(f"this figure needs what curve_pairs returns; got {type(pairs).__name__}")
    panels = np.ravel(new_figure(15, 4.2).subplots(1, 3) if axes is None else axes)  # type: ignore[arg-type]
    if len(panels) not in (1, 3):
        raise InputError(f"this figure needs one or three axes; got {len(panels)}")
    same, different = _in_sectors(pairs.same), _in_sectors(pairs.different)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = same / different
    shown = [
        ("On the same contour", "density / mean density", same),
        ("On different contours", "density / mean density", different),
        ("Likelihood ratio", "same / different", ratio),
    ]
    for panel, (title, label, values) in zip(panels, shown[-len(panels) :], strict=True):
        strokes = _strokes(pairs.same, values)
        panel.add_collection(strokes)
        panel.set_facecolor("0.15")
        reach = pairs.same.grid.axes[0][-1]
        panel.plot([-0.05 * reach, 0.05 * reach], [0, 0], color="white", linewidth=2.5)
        limits = (-1.05 * reach, 1.05 * reach)
        panel.set(xlim=limits, ylim=limits, aspect="equal", xlabel=X, ylabel=Y, title=title)
        panel.figure.colorbar(strokes, ax=panel, label=label, extend="both", shrink=0.85)
    return panels[0].figure


def _distances(histogram: Histogram) -> np.ndarray:
    return histogram.grid.axes[0][-1] * (np.arange(_RINGS) + 1.5) / (_RINGS + 1)


def _in_sectors(histogram: Histogram) -> np.ndarray:
    """The density over its mean [ring, direction, orientation]: θ and θ + π are one stroke."""
    x, y, theta = histogram.grid.axes
    density = histogram.density.values.reshape(-1, 2, len(theta) // 2).mean(1)
    place = (x[:, None] + 1j * y).ravel()[seen := np.isfinite(density[:, 0])]
    density = density[seen] / density[seen].mean()
    # Each sector is a Gaussian window, since near the centre a sharp one would hold no node.
    ring = (np.abs(place) - _distances(histogram)[:, None]) / (0.3 * x[-1] / (_RINGS + 1) + 0.3)
    turn = np.angle(place / np.exp(2j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS)[:, None])
    across = turn * np.abs(place) / np.hypot(0.6 * np.pi / _DIRECTIONS * np.abs(place), 0.4)
    weights = np.exp(-0.5 * (ring[:, None] ** 2 + across**2))
    total = weights.sum(2, keepdims=True)
    return weights @ density / np.where(total > 1e-3, total, np.nan)


def _strokes(histogram: Histogram, values: np.ndarray) -> LineCollection:
    distance, theta = _distances(histogram), histogram.grid.axes[2][: values.shape[2]]
    centre = distance[:, None] * np.exp(2j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS)
    half = np.minimum(0.09 * distance, 0.055 * distance[-1])[:, None, None] * np.exp(1j * theta)
    ends = np.stack([centre[..., None] - half, centre[..., None] + half], -1).reshape(-1, 2)
    order = np.argsort(values, axis=None)[: np.count_nonzero(~np.isnan(values))]
    return LineCollection(
        list(np.stack([ends.real, ends.imag], -1)[order]),
        array=np.clip(values.ravel()[order], 1 / _RANGE, _RANGE),
        norm=LogNorm(1 / _RANGE, _RANGE),
        cmap="RdYlBu_r",
        linewidths=1.1,
    )

"""Closing the gaps in a mask's lines, along the model's likeliest curves."""

import math
from typing import NamedTuple

import numpy as np

from rototrans.completion.elastica import likeliest_curve
from rototrans.lines.ends import Centres, Reading, trace, values_at
from rototrans.lines.pairing import Green, Odds, doubt, likeliest_pairs, pair_ends, side_weights
from rototrans.model.group import wrap_angle
from rototrans.model.parameters import Model


class Walk(NamedTuple):
    """The default model, for lines `_USUAL` px wide."""

    sigma: float
    decay: float
    source_width: float
    source_angle: float


# `benchmarks/gaps.py tune` finds these.
READING = Reading(0.667, 0.467, 1.0, 4.55, 0.4, 0.5, 0.15, 2.25, 0.1)
ODDS = Odds(0.4, 0.3, 0.3, 5.07, 8.0, 4.0, 8.0, 1.88, 1.35, 1.5)
WALK = Walk(0.12, 0.104, 1.6, 0.179)
PROBABILITY = 0.2
_USUAL = 2.5  # px
_LONGEST = 48.0  # px, for such lines


class Bridge(NamedTuple):
    """A curve x + iy from inside one line to inside another, with the width at each point."""

    z: np.ndarray
    width: np.ndarray
    probability: float
    to_side: bool

    def span(self, mask: np.ndarray) -> np.ndarray:
        """The points from where it leaves one line to where it enters the other, if it does."""
        open_ = np.flatnonzero(~values_at(mask, self.z, False))
        padded = np.pad(self.z, 1, "edge")
        return ((padded[1:] + padded[:-1]) / 2)[open_[0] : open_[-1] + 2] if len(open_) else open_


def find_links(
    mask: np.ndarray,
    model: Model | None = None,
    max_gap: float | None = None,
    least: float = PROBABILITY,
    constants: tuple[Reading, Odds, Walk] = (READING, ODDS, WALK),
) -> tuple[list[Bridge], Model]:
    """The links of mask[y, x]: first between ends, then from the other ends to lines and links."""
    reading, odds, walk = constants
    centres, ends = trace(mask, reading)
    scale = max(round(float(np.median(centres.width)) / _USUAL * 2) / 2, 1) if len(centres.z) else 1
    model = model or Model(*walk).in_units_of(1 / scale)
    if not len(ends.z):
        return [], model
    longest = max_gap or _LONGEST * scale
    green = Green(model, longest + 2 * float(np.median(ends.width)))
    cell = _LONGEST * scale / 2
    area = (
        len(np.unique(np.floor(centres.z.real / cell) + 1j * np.floor(centres.z.imag / cell)))
        * cell**2
    )
    pairs, cut = pair_ends(ends, centres, green, odds, area)
    pairs = likeliest_pairs(pairs, least)
    variance = doubt(ends, odds) ** 2 + model.source_angle**2 / 2
    starts = [_Tip(*tip) for tip in zip(ends.z, ends.theta, variance, ends.width, strict=True)]
    links = [
        Bridge(*_curve(starts[i], starts[j]._replace(theta=theta), model), probability, False)
        for i, j, theta, probability in zip(*pairs, strict=True)
    ]
    free = np.setdiff1d(np.arange(len(cut)), [pairs.start, pairs.stop])
    left = ends.chosen(free)
    options = [(centres, odds.side)]
    if links:
        parts = [
            (k.z, k.width, np.full(len(k.z), ends.piece[i]), 0 * k.z)
            for k, i in zip(links, pairs.start, strict=True)
        ]
        drawn = (np.concatenate(column)[::2] for column in zip(*parts, strict=True))
        options.append((Centres(*drawn), odds.side * odds.fork))
    total = np.ones(len(free))
    best: dict[int, tuple[float, complex, float]] = {}
    for targets, factor in options:
        for i, j, theta, weight in zip(*side_weights(left, targets, green, odds), strict=True):
            total[i] += (weight := weight * factor * cut[free[i]])
            if i not in best or weight > best[i][0]:
                best[i] = weight, targets.z[j], theta
    for i, (_, z, theta) in best.items():
        if (probability := 1 - 1 / total[i]) >= least:
            start = starts[free[i]]
            curve = _curve(start, start._replace(z=z, theta=theta), model)
            links.append(Bridge(*curve, probability, True))
    return [link for link in links if 0 < abs(np.diff(link.span(mask))).sum() <= longest], model


class _Tip(NamedTuple):
    z: complex
    theta: float
    variance: float  # of theta
    width: float


def _curve(start: _Tip, stop: _Tip, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Points half a pixel apart along the likeliest curve, and the width at each.

    A measured direction is uncertain. The model expects it to differ from the chord's with the
    variance σ² L / 3, so the likeliest one lies between the two.
    """
    gap = stop.z - start.z
    chord, expected = np.angle(gap), 2 * model.operator.turning(1) * abs(gap) / model.speed / 3
    source, sink = (
        np.array([z.real, z.imag, chord + wrap_angle(theta - chord) / (1 + variance / expected)])
        for z, theta, variance, _ in (start, stop)
    )
    curve = likeliest_curve(source, sink, model)[:, :2] @ [1, 1j]
    along = np.linspace(0, 1, math.ceil(2 * abs(np.diff(curve)).sum()) + 1)
    points = np.interp(along, np.linspace(0, 1, len(curve)), curve)
    return points, start.width + along * (stop.width - start.width)


def draw(mask: np.ndarray, links: list[Bridge]) -> np.ndarray:
    """mask[y, x] with the links, each connected however thin it is."""
    mask = mask.copy()
    for link in links:
        reach = math.ceil(link.width.max() / 2)
        square = np.add.outer(
            1j * np.arange(-reach, reach + 1), np.arange(-reach, reach + 1)
        ).ravel()
        pixels = np.round(link.z)[:, None] + square
        heading = np.exp(1j * np.angle(np.gradient(link.z)))
        least = np.maximum(abs(heading.real), abs(heading.imag))  # the width of a chain of pixels
        offset = (pixels - link.z[:, None]) / heading[:, None]
        half = np.maximum(link.width, least)[:, None] / 2
        pixels = pixels[(abs(offset.imag) <= half + 1e-6) & (abs(offset.real) <= 0.5)]
        x, y = pixels.real.astype(int), pixels.imag.astype(int)
        inside = (x >= 0) & (y >= 0) & (x < mask.shape[1]) & (y < len(mask))
        mask[y[inside], x[inside]] = True
    return mask

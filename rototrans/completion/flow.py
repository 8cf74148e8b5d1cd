"""The field c of a mode: source field × sink field, over the paths that pass the cut-off T.

Let p(t) be the density that the eigensource leaves after time t, L(t) its integral from t on, and
let bars mean reversal. A path through a point counts if its two parts have t + t̄ > T, so

    λ c = L(T/2) L̄(T/2) + ∫ p(t) L̄(T - t) + p̄(t) L(T - t) dt,   over 0 < t < T/2.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from rototrans.completion.links import angular_blur
from rototrans.completion.modes import Mode
from rototrans.model.grid import Grid
from rototrans.spectral.bands import Blobs, bands
from rototrans.spectral.evolution import Evolution
from rototrans.spectral.harmonics import resolve
from rototrans.spectral.synthesis import add_band

DEPTH = 8.0
_STRIP = 30_000_000  # values of p and L held at once


def add_field(field: np.ndarray, grid: Grid, mode: Mode) -> None:
    """Add c to field[x, y, theta]."""
    model, cutoff = mode.prior.model, mode.prior.cutoff
    # The midpoint rule, with steps shorter than a source is wide, is good to about 2%. No usual
    # ratio of cut-off to width makes this a whole number, where rounding would choose the count.
    steps = max(math.ceil(model.speed * cutoff / (1.87 * model.source_width)), 2)
    lapse = cutoff / (2 * steps)
    midpoints = [1] + [2] * (steps - 1)  # in half steps
    busy = mode.share > 1e-5 * mode.share.max()
    emitted = mode.source[busy] * np.sqrt(mode.nodes.weight[busy, None]) * angular_blur(model)
    # Factors that could pass the range of single precision are put back at the end: the units,
    # and the decay up to T, which every term has.
    size = np.abs(emitted).max() / cutoff
    weight = size**2 * math.exp(-model.decay * cutoff) / mode.eigenvalue
    harmonics = np.hstack([emitted[:, :0:-1].conj(), emitted]) / size
    blobs = Blobs(mode.nodes.xy[busy], harmonics, model.source_width)
    # Where s is large s̄ is small, so an uneven s magnifies errors in the product.
    sizes = np.abs(mode.source[mode.share > 0.05 * mode.share.max()]).max(axis=1)
    depth = DEPTH + float(np.clip(np.log(sizes.max() / sizes.min()) - 4, 0, 9))
    parts, lasting = list(bands(model.operator, blobs, depth, cutoff)), model.operator.lasting
    evolutions = [Evolution(lasting, lapse, band.top, band.highest, depth + 2) for band in parts]

    def march(evolve: Evolution, k: np.ndarray, values: np.ndarray) -> np.ndarray:
        """p dt at the midpoints before T/2, L at T/2, and L at the midpoints after it."""
        early = evolve(k, values, [*midpoints, 1])
        early[:-1] *= lapse
        return np.concatenate([early, evolve(k, resolve(model.operator, k, early[-1]), midpoints)])

    # A path between two spots is within half its length of one of them.
    margin = parts[-1].reach / 2 + 2 * model.source_width
    x, y, _ = grid.axes
    rows, columns = (
        range(*np.searchsorted(axis, [along.min() - margin, along.max() + margin]))
        for axis, along in zip((x, y), blobs.centres.T, strict=True)
    )
    if not rows or not columns:
        return
    layers = (2 * steps + 1) * grid.angles
    tall = max(_STRIP // (len(columns) * layers), 1)
    for start in rows[::tall]:
        target = field[start : min(start + tall, rows.stop), columns.start : columns.stop]
        x0, y0 = x[start], y[columns.start]
        width, height = ((count - 0.5) * grid.step for count in target.shape[:2])
        strip = replace(grid, x=(x0, x0 + width), y=(y0, y0 + height))
        fields = np.zeros((*target.shape[:2], layers), np.float32 if depth < 11 else float)
        for band, evolve in zip(parts, evolutions, strict=True):
            add_band(fields, strip, band, blobs, partial(march, evolve))
        for row, values in zip(target, fields, strict=True):
            # The axes are y, time, sense (θ or θ + π) and angle; c is the same in both senses.
            ahead = values.reshape(len(row), 2 * steps + 1, 2, -1)
            c = np.einsum("yta,yta->ya", ahead[:, :, 0], ahead[:, ::-1, 1])
            row += np.tile(np.maximum(c, 0, dtype=float) * weight, 2)

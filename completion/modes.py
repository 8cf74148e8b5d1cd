"""The leading eigenfunction of Q = b^½ P b^½, and the completion field that it gives."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from rototrans.completion.links import angular_blur, link_spots, propagate
from rototrans.completion.prior import Prior
from rototrans.completion.spots import Spots
from rototrans.model.errors import SolverError
from rototrans.model.grid import Grid
from rototrans.solvers.spectral_bands import Blobs, add_band, bands
from rototrans.solvers.spectral_operator import resolve
from rototrans.solvers.spectral_time import Evolution

FIELD_DEPTH = 8.0
_STRIP = 30_000_000  # values of the source fields held at once

Propagator = Callable[[np.ndarray], np.ndarray]
"""P, from the harmonics[node, m ≥ 0] that nodes emit to those that arrive at them."""


@dataclass(frozen=True)
class Mode:
    """An eigenvalue, and the eigensource s[node, m ≥ 0] scaled so that ∫ s s̄ = 1.

    `share` is each node's part of that integral, and `tilt` the same with exp(2iθ) inside it.
    """

    prior: Prior
    nodes: Spots
    eigenvalue: float
    source: np.ndarray
    share: np.ndarray
    tilt: np.ndarray


def spot_propagator(spots: Spots, prior: Prior) -> Propagator:
    return partial(propagate, link_spots(spots.xy, prior))


def leading_mode(nodes: Spots, prior: Prior, propagator: Propagator, tol: float = 1e-10) -> Mode:
    """Solve Q s = λ s. The sink is the source reversed, s̄(θ) = s(θ + π)."""
    root, m = np.sqrt(nodes.weight)[:, None], np.arange(len(angular_blur(prior.model)))
    reverse = (-1.0) ** m
    if nodes.theta is None:  # the unknowns are the harmonics
        start = np.zeros((len(root), 2 * len(m)))
        start[:, :1] = root

        def emit(state: np.ndarray) -> np.ndarray:
            return state.view(complex)

        def absorb(harmonics: np.ndarray) -> np.ndarray:
            return harmonics.view(float)

    else:  # the unknowns are the masses that leave along θ and θ + π
        start, waves = np.repeat(root, 2, axis=1), np.exp(1j * nodes.theta[:, None] * m)
        senses = np.stack([np.ones(len(m)), reverse])

        def emit(state: np.ndarray) -> np.ndarray:
            return state @ senses * waves.conj() / (2 * np.pi)

        def absorb(harmonics: np.ndarray) -> np.ndarray:
            return (harmonics * waves).real @ (senses * np.where(m, 2, 1)).T

    def apply(vector: np.ndarray) -> np.ndarray:
        return absorb(root * propagator(root * emit(vector.reshape(start.shape)))).ravel()

    eigenvalue, vector = _perron(apply, start.ravel(), tol)
    state = vector.reshape(start.shape)
    source = emit(state)
    if nodes.theta is None:
        theta = np.linspace(0, 2 * np.pi, 4 * len(m), endpoint=False)
        values = np.fft.irfft(source, len(theta), norm="forward")
        product = values * np.roll(values, len(theta) // 2, axis=1) * theta[1]
        share, tilt = product.sum(axis=1), product @ np.exp(2j * theta)
        if share.sum() < 0:
            source = np.fft.rfft(np.abs(values), norm="forward")[:, : len(m)]
    else:
        share = 2 * state.prod(axis=1)
        tilt = share * np.exp(2j * nodes.theta)
        source = emit(np.abs(state))
    # A loop can be run either way round. If nothing turns a path round, rounding picks the sign
    # between the two; hence the absolute values.
    total = share.sum()
    if not (eigenvalue > 0 and np.abs(share).sum() < 1.1 * abs(total)):
        raise SolverError(_UNSETTLED)
    share = np.maximum(share / total, 0)
    source = source / math.sqrt(abs(total))
    return Mode(prior, nodes, eigenvalue, source, share / share.sum(), tilt / total)


_UNSETTLED = (
    "no closed contour stands out under this model, so the eigenproblem has no clear solution; "
    "raise sigma, lower decay, or give no model"
)


def _perron(apply: Propagator, start: np.ndarray, tol: float) -> tuple[float, np.ndarray]:
    """The eigenvalue with the largest real part, and its vector.

    A loop of n evenly spaced spots has n eigenvalues of almost equal modulus, λ exp(2πi j/n).
    """
    scale = float(np.linalg.norm(apply(start)) / np.linalg.norm(start))
    if not scale > 0:
        raise SolverError(_UNSETTLED)
    size = len(start)
    operator = LinearOperator((size, size), lambda vector: apply(vector) / scale, dtype=float)
    try:
        values, vectors = eigs(
            operator, 1, which="LR", v0=start, ncv=min(size, 40), tol=tol, maxiter=400, rng=0
        )
    except ArpackError:
        raise SolverError(_UNSETTLED) from None
    vector = vectors[:, 0] * (start @ vectors[:, 0]).conjugate()
    return scale * float(values[0].real), np.ascontiguousarray(vector.real)


def add_field(field: np.ndarray, grid: Grid, mode: Mode, weight: float) -> None:
    """Add `weight` × c, the source field times the sink field over paths that pass the cut-off.

    Let L[a] be the source field of travel times past a/n of the cut-off, and bars mean reversal.
    Σ_{a+b=j} L[a] L̄[b] - Σ_{a+b=j+1, a,b>0} L[a] L̄[b] counts the times (t, t̄) above a staircase:
    one just above the line t + t̄ = cutoff for j = n, one just below it for j = n - 1. They are
    mixed so that the count is exact for exp(-decay t). With n = 1, the first is the whole product
    less short × short.
    """
    model, cutoff = mode.prior.model, mode.prior.cutoff
    slices = int(np.clip(math.ceil(cutoff / (1.3 * model.source_width)), 3, 8))
    lapse = max(model.decay * cutoff / slices, 1e-4)
    below = (lapse + math.expm1(-lapse)) / (2 * math.sinh(lapse / 2)) ** 2
    busy = mode.share > 1e-5 * mode.share.max()
    emitted = mode.source[busy] * np.sqrt(mode.nodes.weight[busy, None]) * angular_blur(model)
    # Sizes that come from the units could pass the range of single precision.
    size = np.abs(emitted).max() / cutoff
    emitted /= size
    xy = mode.nodes.xy[busy]
    blobs = Blobs(xy, np.hstack([emitted[:, :0:-1].conj(), emitted]), model.source_width)
    # Where s is large s̄ is small, so an uneven s magnifies errors in the product.
    sizes = np.abs(mode.source[mode.share > 0.05 * mode.share.max()]).max(axis=1)
    depth = FIELD_DEPTH + float(np.clip(np.log(sizes.max() / sizes.min()) - 4, 0, 9))
    parts = list(bands(model, blobs, depth, cutoff))
    steps = [Evolution(model, cutoff / slices, b.top, b.highest, depth + 2) for b in parts]

    def march(evolve: Evolution, k: np.ndarray, values: np.ndarray) -> np.ndarray:
        return evolve(k, resolve(model, k, values), slices)

    # A path between two spots is within half its length of one of them.
    margin = parts[-1].reach / 2 + 2 * model.source_width
    x, y, _ = grid.axes
    rows, columns = (
        range(*np.searchsorted(axis, [along.min() - margin, along.max() + margin]))
        for axis, along in zip((x, y), xy.T, strict=True)
    )
    if not rows or not columns:
        return
    tall, half = max(_STRIP // (len(columns) * grid.angles * (slices + 1)), 1), grid.angles // 2
    for start in rows[::tall]:
        target = field[start : min(start + tall, rows.stop), columns.start : columns.stop]
        x0, y0 = x[start], y[columns.start]
        width, height = ((count - 0.5) * grid.step for count in target.shape[:2])
        strip = replace(grid, x=(x0, x0 + width), y=(y0, y0 + height))
        fields = np.zeros(
            (*target.shape[:2], (slices + 1) * grid.angles), "f4" if depth < 11 else "f8"
        )
        for band, evolve in zip(parts, steps, strict=True):
            add_band(fields, strip, band, blobs, partial(march, evolve))
        for row, values in zip(target, fields, strict=True):
            ahead, behind = np.moveaxis(values.reshape(-1, slices + 1, 2, half), 2, 0)
            c = (1 - below) * _staircase(ahead, behind, slices)
            c += below * _staircase(ahead, behind, slices - 1)
            row += np.tile(np.maximum(c, 0, dtype=float) * (weight * size**2 / mode.eigenvalue), 2)


def _staircase(ahead: np.ndarray, behind: np.ndarray, j: int) -> np.ndarray:
    corners = np.einsum("yat,yat->yt", ahead[:, : j + 1], behind[:, j::-1])
    return corners - np.einsum("yat,yat->yt", ahead[:, 1 : j + 1], behind[:, j:0:-1])

"""The leading eigenfunction of Q = b^½ P b^½."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from rototrans.completion.links import angular_blur, link_spots, propagate
from rototrans.completion.prior import Prior
from rototrans.completion.spots import Spots
from rototrans.runtime.errors import SolverError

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


class _Posed(NamedTuple):
    """Q on flat vectors of unknowns, which are shaped like `start` when `emit` takes them."""

    apply: Propagator
    turn_round: Propagator
    emit: Propagator
    start: np.ndarray


def _pose(nodes: Spots, prior: Prior, propagator: Propagator) -> _Posed:
    root, m = np.sqrt(nodes.weight)[:, None], np.arange(len(angular_blur(prior.model)))
    reverse = (-1.0) ** m
    if nodes.theta is None:  # the unknowns are the harmonics
        start = np.zeros((len(root), 2 * len(m)))
        start[:, :1] = root

        def emit(state: np.ndarray) -> np.ndarray:
            return state.view(complex)

        def absorb(harmonics: np.ndarray) -> np.ndarray:
            return harmonics.view(float)

        def turn_round(vector: np.ndarray) -> np.ndarray:
            return (vector.reshape(start.shape) * np.repeat(reverse, 2)).ravel()

    else:  # the unknowns are the masses that leave along θ and θ + π
        start, waves = np.repeat(root, 2, axis=1), np.exp(1j * nodes.theta[:, None] * m)
        senses = np.stack([np.ones(len(m)), reverse])

        def emit(state: np.ndarray) -> np.ndarray:
            return state @ senses * waves.conj() / (2 * np.pi)

        def absorb(harmonics: np.ndarray) -> np.ndarray:
            return (harmonics * waves).real @ (senses * np.where(m, 2, 1)).T

        def turn_round(vector: np.ndarray) -> np.ndarray:
            return vector.reshape(start.shape)[:, ::-1].ravel()

    def apply(vector: np.ndarray) -> np.ndarray:
        return absorb(root * propagator(root * emit(vector.reshape(start.shape)))).ravel()

    return _Posed(apply, turn_round, emit, start)


def growth(nodes: Spots, prior: Prior, propagator: Propagator, steps: int) -> float:
    """A quick λ: the power method's mean growth over the second half of `steps`."""
    apply, _, _, state = _pose(nodes, prior, propagator)
    sizes = []
    for _ in range(steps):
        state = apply(state.ravel())
        sizes.append(max(float(np.linalg.norm(state)), 1e-300))
        state /= sizes[-1]
    return math.exp(np.log(sizes[steps // 2 :]).mean())


def leading_mode(nodes: Spots, prior: Prior, propagator: Propagator, tol: float = 1e-10) -> Mode:
    """Solve Q s = λ s. The sink is the source reversed, s̄(θ) = s(θ + π)."""
    apply, turn_round, emit, start = _pose(nodes, prior, propagator)
    m = np.arange(len(angular_blur(prior.model)))
    eigenvalue, vector = _perron(apply, turn_round, start.ravel(), tol)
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
    # If too little turns round, rounding picks the sign between a loop's two senses; hence the
    # absolute values.
    total = share.sum()
    if not (eigenvalue > 0 and np.abs(share).sum() < 1.1 * abs(total)):
        raise SolverError(_UNSETTLED)
    share = np.maximum(share / total, 0)
    source = source / math.sqrt(abs(total))
    return Mode(prior, nodes, eigenvalue, source, share / share.sum(), tilt / total)


_UNSETTLED = (
    "no closed contour stands out under this model, so the eigenproblem has no clear solution; "
    "raise sigma, lower decay or alpha, or give no model"
)


def _perron(
    apply: Propagator, turn_round: Propagator, start: np.ndarray, tol: float
) -> tuple[float, np.ndarray]:
    """The eigenvalue with the largest real part, and its vector.

    A loop of n evenly spaced spots has n eigenvalues of almost equal modulus, λ exp(2πi j/n).
    Each is double, since the loop can be run either way, and rounding would mix the two at will.
    So a share of the paths, a little above `tol`, is turned round at each spot.
    """
    scale = float(np.linalg.norm(apply(start)) / np.linalg.norm(start))
    if not scale > 0:
        raise SolverError(_UNSETTLED)
    size = len(start)
    operator = LinearOperator(
        (size, size), lambda v: apply(v) / scale + 30 * tol * turn_round(v), dtype=float
    )
    try:
        values, vectors = eigs(
            operator, 1, which="LR", v0=start, ncv=min(size, 40), tol=tol, maxiter=400
        )
    except ArpackError:
        raise SolverError(_UNSETTLED) from None
    vector = vectors[:, 0] * (start @ vectors[:, 0]).conjugate()
    return scale * float(values[0].real), np.ascontiguousarray(vector.real)

"""The operator A = decay + X1 - D ∂²/∂θ² at one spatial frequency k = kx + i ky.

On the harmonics exp(i m θ), m = -M..M, it is tridiagonal:

    (A p)[m] = (decay + D m²) p[m] + (i/2) (conj(k) p[m-1] + k p[m+1])
"""

import numpy as np

from rototrans.model.parameters import Model


def orders(highest: int) -> np.ndarray:
    """The harmonics m = -highest..highest."""
    return np.arange(-highest, highest + 1)


def resolve(model: Model, k: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Replace values[m, frequency] by A⁻¹ values.

    Elimination runs from both ends to m = 0. The pivots are real, positive, and the same at ±m.
    """
    highest = len(values) // 2
    diagonal = (model.decay + model.diffusion * np.arange(highest + 1) ** 2).tolist()
    pairs = [values[highest - m :: max(2 * m, 1)][:2] for m in range(highest + 1)]  # -m and m
    pairs[0] = values[highest]
    inward = 0.5j * np.stack([k.conj(), k])
    outward, coupling = inward[::-1].copy(), (k.real**2 + k.imag**2) / 4
    inverse = np.zeros((highest + 2, len(k)), coupling.dtype)
    for m in range(highest, 0, -1):
        np.reciprocal(diagonal[m] + coupling * inverse[m + 1], out=inverse[m])
        pairs[m] *= inverse[m]
        passed = inward * pairs[m]
        pairs[m - 1] -= passed if m > 1 else passed.sum(axis=0)
    pairs[0] /= diagonal[0] + 2 * coupling * inverse[1]
    for m in range(1, highest + 1):
        pairs[m] -= outward * (pairs[m - 1] * inverse[m])
    return values


def real_blocks(model: Model, k: np.ndarray, highest: int) -> np.ndarray:
    """A at frequencies k along x, as real matrices [k, parity, m, n] for m, n = 0..highest.

    They act on the even and odd parts of q[m] = i^|m| p[m]. The odd part has no harmonic 0, and its
    entry there is uncoupled from the rest.
    """
    m = np.arange(highest + 1)
    coupling = np.stack([np.eye(len(m), k=1) - np.eye(len(m), k=-1)] * 2) / 2
    coupling[0, 0, 1] = 1
    coupling[1, 0, 1] = coupling[1, 1, 0] = 0
    return np.diag(model.decay + model.diffusion * m**2) + k[:, None, None, None] * coupling


def highest_order(model: Model, k: np.ndarray, headroom: np.ndarray, source: np.ndarray) -> int:
    """The harmonic past which the solution has fallen by exp(-headroom), at each frequency |k|.

    `source` holds the magnitudes of the source's harmonics 0, 1, ..., the largest being 1. Away
    from the source, the recurrence damps harmonic m by exp(-asinh((decay + D m²) / |k|)).
    """
    count = 2 * len(source) + 8
    while True:
        diagonal = model.decay + model.diffusion * np.arange(count) ** 2
        damping = np.cumsum(np.arcsinh(diagonal / k[:, None]), axis=1)
        start = np.log(np.pad(source, (0, count - len(source))) + 1e-300)
        level = np.maximum.accumulate(start + damping, axis=1) - damping
        alive = (level > -headroom[:, None]).any(axis=0)
        if not alive[-1]:
            return max(int(np.flatnonzero(alive).max(initial=0)) + 1, 2)
        count *= 2


def decay_reach(model: Model, depth: float) -> float:
    """The distance, in px, over which the whole field falls by exp(-depth).

    The rate is `decay` for straight paths and √(2 D decay) once they have become a diffusion.
    """
    return depth / np.sqrt(model.decay * (model.decay + 2 * model.diffusion))


def beam_reach(model: Model, k: float, depth: float) -> float:
    """The distance, in px, over which the field's detail at frequency k falls by exp(-depth).

    A path of length t with given end directions strays sideways with variance D t³ / 6.
    """
    return min(np.cbrt(12 * depth / (k**2 * model.diffusion)), decay_reach(model, depth))

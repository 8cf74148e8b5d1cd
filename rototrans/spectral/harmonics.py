"""The operator at one spatial frequency k = kx + i ky, on the harmonics exp(i m θ), m = -M..M.

With the speed v, and the diffusions a along the contour and b across it, the matrix is banded:

    (A p)[m] = (rate(m) + |k|² (a + b)/2) p[m]
               + (i v/2) (conj(k) p[m-1] + k p[m+1]) + (a - b)/4 (conj(k)² p[m-2] + k² p[m+2])
"""

import numpy as np

from rototrans.model.operator import Operator
from rototrans.runtime.errors import LimitError
from rototrans.runtime.jit import kernel

MAX_ORDER = 20_000
_LANES = 64  # frequencies that are eliminated side by side


def orders(highest: int) -> np.ndarray:
    """The harmonics m = -highest..highest."""
    return np.arange(-highest, highest + 1)


def require_order(highest: float) -> None:
    """Refuse a number of harmonics that would not fit."""
    if highest > MAX_ORDER:
        raise LimitError(
            f"the spectral solver would need over {MAX_ORDER:,} harmonics in theta, its limit; "
            "raise source_angle, source_width, sigma or decay"
        )


def _frame(operator: Operator) -> tuple[float, float, float]:
    """v, a and b. The operator commutes with rotations, so its terms at θ = 0 decide it."""
    (along, _), (_, across) = operator.spreading(1.0, 0.0)
    return operator.velocity(1.0, 0.0)[0], along, across


def _diagonals(operator: Operator) -> np.ndarray:
    """The factors on |k|², k and k² in the diagonals 0, 1 and 2."""
    speed, along, across = _frame(operator)
    return np.array([(along + across) / 2, 0.5j * speed, (along - across) / 4])


def resolve(operator: Operator, k: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A⁻¹ values[m, frequency], in the precision of `values`, which may be overwritten."""
    values = np.ascontiguousarray(values)
    rates, factors = operator.rate(orders(len(values) // 2)), _diagonals(operator)
    eliminate = _five_diagonals if factors[2] else _three_diagonals
    eliminate(*(np.ascontiguousarray(part, values.dtype) for part in (rates, factors, k)), values)
    return values


@kernel(fastmath=True, inline="always", error_model="numpy")
def _reciprocal(z: np.complex128) -> complex:
    size = np.float32(1) / (z.real * z.real + z.imag * z.imag)
    return complex(z.real * size, -z.imag * size)


@kernel(fastmath=True, error_model="numpy")
def _three_diagonals(
    rates: np.ndarray, factors: np.ndarray, k: np.ndarray, values: np.ndarray
) -> None:
    """Gaussian elimination. The Hermitian part of A is positive, so no rows are exchanged."""
    upper = np.zeros((len(rates), _LANES), values.dtype)
    for start in range(0, len(k), _LANES):
        lanes = slice(start, start + _LANES)
        shift = factors[0] * k[lanes] * k[lanes].conjugate()
        below, above = factors[1] * k[lanes].conjugate(), factors[1] * k[lanes]
        last = np.zeros(len(shift), values.dtype)
        last_upper = last
        for m in range(len(rates)):
            row, row_upper, rate = values[m, lanes], upper[m], rates[m]
            for i in range(len(row)):
                pivot = _reciprocal(rate + shift[i] - below[i] * last_upper[i])
                row[i] = (row[i] - below[i] * last[i]) * pivot
                row_upper[i] = above[i] * pivot
            last, last_upper = row, row_upper
        for m in range(len(rates) - 2, -1, -1):
            row, row_upper = values[m, lanes], upper[m]
            for i in range(len(row)):
                row[i] -= row_upper[i] * last[i]
            last = row


@kernel(fastmath=True, error_model="numpy")
def _five_diagonals(
    rates: np.ndarray, factors: np.ndarray, k: np.ndarray, values: np.ndarray
) -> None:
    """The same where the two diffusions differ. Rows are padded with two of zeros at each end."""
    count = len(rates)
    near, far, right = np.zeros((3, count + 4, _LANES), values.dtype)
    for start in range(0, len(k), _LANES):
        here = k[start : start + _LANES]
        shift = factors[0] * here * here.conjugate()
        below, above = factors[1] * here.conjugate(), factors[1] * here
        far_below, far_above = factors[2] * (here * here).conjugate(), factors[2] * here * here
        for m in range(count):
            row = values[m, start : start + _LANES]
            for i in range(len(here)):
                left = below[i] - far_below[i] * near[m, i]
                pivot = _reciprocal(
                    rates[m] + shift[i] - far_below[i] * far[m, i] - left * near[m + 1, i]
                )
                known = far_below[i] * right[m, i] + left * right[m + 1, i]
                right[m + 2, i] = (row[i] - known) * pivot
                near[m + 2, i] = (above[i] - left * far[m + 1, i]) * pivot
                far[m + 2, i] = far_above[i] * pivot
        for m in range(count + 1, 1, -1):
            row = values[m - 2, start : start + _LANES]
            for i in range(len(here)):
                right[m, i] -= near[m, i] * right[m + 1, i] + far[m, i] * right[m + 2, i]
                row[i] = right[m, i]


def real_blocks(operator: Operator, k: np.ndarray, highest: int) -> np.ndarray:
    """A at frequencies k along x, as real matrices [k, block, row, column].

    They act on the even part of q[m] = i^|m| p[m], and on i times its odd part, for m = 0..highest.
    A mirror-symmetric operator has one block for each part, and any other a single block for both,
    end to end. The odd part has no harmonic 0, and its entry there is uncoupled from the rest.
    """
    m, size = orders(highest), highest + 1
    mean, drift, excess = _diagonals(operator)
    first, second = (np.eye(len(m), k=gap) + np.eye(len(m), k=-gap) for gap in (1, 2))
    powers = np.array(
        [np.diag(operator.rate(m)), drift * first, mean * np.eye(len(m)) + excess * second]
    )
    ahead, behind = np.eye(len(m))[highest:], np.eye(len(m))[highest::-1]
    parts = np.vstack([ahead + behind, 1j * (ahead - behind)]) * 1j ** (abs(m) % 4)
    back = parts.conj().T / np.maximum(np.sum(abs(parts) ** 2, axis=1), 1)
    powers = (parts @ powers @ back).real
    powers[0, size, size] = operator.decay
    if operator.mirror_symmetric:
        powers = np.stack([powers[:, :size, :size], powers[:, size:, size:]], axis=1)
    else:
        powers = powers[:, None]
    return np.tensordot(k[:, None] ** np.arange(3), powers, 1)


def highest_order(
    operator: Operator,
    k: np.ndarray,
    headroom: np.ndarray,
    source: np.ndarray,
    reach: float = np.inf,
) -> int:
    """The harmonic past which the solution has fallen by exp(-headroom), at each frequency |k|.

    `source` holds the magnitudes of the source's harmonics 0, 1, ..., the largest being 1. A field
    that ends within `reach` px has at most k × `reach` harmonics more.
    """
    count = 2 * len(source) + 8
    while True:
        m = np.arange(count)
        damping = np.cumsum(_damping(operator, k[:, None], m), axis=1)
        start = np.log(np.pad(source, (0, count - len(source))) + 1e-300)
        level = np.maximum.accumulate(start + damping, axis=1) - damping
        within = m < len(source) + 1.1 * reach * k[:, None] + headroom[:, None]
        alive = ((level > -headroom[:, None]) & within).any(axis=0)
        if not alive[-1]:
            return max(int(np.flatnonzero(alive).max(initial=0)) + 1, 2)
        require_order(count)
        count *= 2


def _damping(operator: Operator, k: np.ndarray, m: np.ndarray) -> np.ndarray:
    """The log of the factor by which the solution falls from harmonic m to the next.

    It is the least |Im θ| at which the symbol vanishes, a quadratic in cos θ.
    """
    speed, along, across = _frame(operator)
    square, linear, constant = (along - across) * k**2, 1j * abs(speed) * k, across * k**2
    constant = constant + operator.rate(m) + 1e-100
    root = np.sqrt(linear**2 - 4 * square * constant)
    larger = (linear + np.where(root.imag < 0, -root, root)) / 2 + 1e-100
    cosines = constant / larger, larger / (square + 1e-100)
    return np.minimum(np.abs(np.arccosh(cosines).real).min(axis=0), 50)


def beam_reach(operator: Operator, k: float, depth: float) -> float:
    """The distance, in px, over which the field's detail at frequency k falls by exp(-depth).

    Detail across a path becomes the harmonic m = k s, at s px from the path's middle. Turns and
    diffusion across damp it at the rate d, so it fades by λ a px, with a λ² + v λ = d.
    """
    speed, along, across = _frame(operator)
    whole = operator.reach(depth)
    if whole == 0:
        return 0.0
    s = np.append(0, np.geomspace(min(1e-3 / k, whole / 4), whole / 2, 200))
    rate, middles = operator.decay, (s[1:] + s[:-1]) / 2
    reaches = []
    for v, a, b in ((abs(speed), along, across), (0.0, across, along)):  # or it drifts sideways
        if v or a:
            d = rate + operator.turning(k * middles) + b * k**2
            faded = 2 * np.cumsum(2 * d / (v + np.sqrt(v**2 + 4 * a * d)) * np.diff(s))
            reaches.append(2 * np.interp(depth, faded, s[1:]))
    return float(max(reaches))

"""The Green's function applied to a whole field on a lattice, by FFT.

Each node is a source with the model's Gaussian, and the result is the stationary field at the
nodes. The spectrum of the nodes repeats in k and in m, so every repeat that the Gaussian lets
through is solved for, and folded back.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import fft

from rototrans.model.operator import Operator
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, LimitError
from rototrans.runtime.jit import kernel
from rototrans.runtime.memory import available_memory
from rototrans.spectral.bands import Blobs, bands
from rototrans.spectral.harmonics import highest_order, orders, resolve

_RINGS = 8  # of frequencies, each with a number of harmonics of its own
_BATCH = 60_000  # values that are solved for at once, in the processor's cache
_FEW = 200  # frequencies along an axis, up to which a matrix is quicker than a padded FFT
_SINGLE = 11.0  # the depth up to which single precision is enough


class _Ring(NamedTuple):
    """Frequencies k, each with its place in the raveled spectrum and its factor."""

    places: np.ndarray
    k: np.ndarray
    gain: np.ndarray
    blur: np.ndarray  # the source's factor on each harmonic that is solved for


class _Lattice(NamedTuple):
    """Bands of frequencies that share a period. `axes` holds ky and kx, or is None for an FFT."""

    period: tuple[int, ...]
    axes: tuple[np.ndarray, np.ndarray] | None
    rings: list[_Ring]


def propagated(
    model: Model,
    values: np.ndarray,
    depth: float,
    *,
    backward: bool = False,
    half_in: bool = False,
    half_out: bool = False,
) -> np.ndarray:
    """The field [theta, y, x] of real sources with the density values[theta, y, x], in open space.

    The nodes are 1 px apart, and the angles equally spaced from 0. Terms of relative size
    exp(-depth) are left out. With `half_in` the values cover [0, π) and repeat after it. With
    `half_out` so does the result, which is then the mean of the field at θ and θ + π.
    """
    require_ending(model)
    operator = model.operator.adjoint if backward else model.operator
    angles = len(values) * (1 + half_in)
    real = np.float32 if depth < _SINGLE else np.float64
    size = float(max(values.max(), -values.min())) or 1.0
    values = np.divide(values, size, dtype=real)
    field = None
    for part in _plan(model, values.shape[1:], angles, depth):
        spectrum = _analyse(values, part)
        solved = np.zeros((angles // (1 + half_out), *spectrum.shape[1:]), spectrum.dtype)
        source, target = spectrum.reshape(len(spectrum), -1), solved.reshape(len(solved), -1)
        for ring in part.rings:
            _solve_ring(operator, ring, source, 1 + half_in, target, 1 + half_out)
        del spectrum, source
        piece = _synthesise(solved, part, values.shape[1:])
        field = piece if field is None else field + piece
    assert field is not None
    field *= size * len(field) / len(values) / 2
    return field


def require_ending(model: Model) -> None:
    """Refuse a model whose field has no end."""
    if not isinstance(model, Model):
        raise InputError(
            f"model must be a Model, such as a fit's .model; got {type(model).__name__}"
        )
    if model.decay == 0:
        raise InputError(
            "decay is 0: contours that never end would carry a score infinitely far; give a decay "
            "above 0, as with dataclasses.replace(model, decay=0.05)"
        )


def _solve_ring(
    operator: Operator,
    ring: _Ring,
    source: np.ndarray,
    stride_in: int,
    target: np.ndarray,
    stride_out: int,
) -> None:
    m = orders(len(ring.blur) // 2)
    rows_in = np.where(m % stride_in, -1, m // stride_in % len(source))
    rows_out = np.where(m % stride_out, -1, m // stride_out % len(target))
    lanes = (
        max(_BATCH // len(m) // 64, 1) * 64 - 8
    )  # rows a power of 2 apart would evict each other
    for start in range(0, len(ring.k), lanes):
        places, k, gain = (array[start : start + lanes] for array in ring[:3])
        batch = _gather(source, places, gain, rows_in, ring.blur)
        _scatter(resolve(operator, k, batch), places, rows_out, target)


@kernel(fastmath=True)
def _gather(
    source: np.ndarray, places: np.ndarray, gain: np.ndarray, rows: np.ndarray, blur: np.ndarray
) -> np.ndarray:
    batch = np.zeros((len(rows), len(places)), source.dtype)
    for m in range(len(rows)):
        if rows[m] >= 0 and blur[m] > 0:
            row, out = source[rows[m]], batch[m]
            for i in range(len(places)):
                value, factor = row[places[i]], gain[i] * blur[m]
                out[i] = complex(value.real * factor, value.imag * factor)
    return batch


@kernel(fastmath=True)
def _scatter(batch: np.ndarray, places: np.ndarray, rows: np.ndarray, target: np.ndarray) -> None:
    for m in range(len(rows)):
        if rows[m] >= 0:
            row, out = batch[m], target[rows[m]]
            for i in range(len(places)):
                out[places[i]] += row[i]


def _waves(part: _Lattice, shape: Sequence[int], like: np.ndarray) -> Iterator[np.ndarray]:
    """exp(-i k x) as [k, x], along y and then along x."""
    for k, size in zip(part.axes or (), shape, strict=True):
        yield np.exp(-1j * np.outer(k, np.arange(size))).astype(np.result_type(like, np.complex64))


def _analyse(values: np.ndarray, part: _Lattice) -> np.ndarray:
    """The spectrum [m, ky, kx ≥ 0]."""
    if part.axes is None:
        shape = (len(values), part.period[0], part.period[1] // 2 + 1)
        spectrum = np.empty(shape, np.result_type(values, np.complex64))
        for plane, out in zip(values, spectrum, strict=True):  # one at a time stays in the cache
            out[:] = fft.fft(fft.rfft(plane, part.period[1]), part.period[0], 0, overwrite_x=True)
        return fft.fft(spectrum, axis=0, overwrite_x=True)
    up, right = _waves(part, values.shape[1:], values)
    return fft.fft(up @ (values @ right.real.T + 1j * (values @ right.imag.T)), axis=0)


def _synthesise(spectrum: np.ndarray, part: _Lattice, shape: Sequence[int]) -> np.ndarray:
    """The inverse of `_analyse`, which may overwrite the spectrum."""
    if part.axes is None:
        field = np.empty((len(spectrum), *shape), spectrum.real.dtype)
        for plane, out in zip(fft.ifft(spectrum, axis=0, overwrite_x=True), field, strict=True):
            rows = fft.ifft(plane, axis=0, overwrite_x=True)[: shape[0]]
            out[:] = fft.irfft(rows, part.period[1])[:, : shape[1]]
        return field
    up, right = _waves(part, shape, spectrum)
    right[1:] *= 2
    rows = up.conj().T @ fft.ifft(spectrum, axis=0) / float(math.prod(part.period))
    return rows.real.copy() @ right.real + rows.imag.copy() @ right.imag


def _blur(frequency: np.ndarray, width: float, step: float) -> np.ndarray:
    """The transform of a source of this width, on nodes `step` apart.

    A source narrower than the step would let the nodes themselves show. So it keeps its width for
    the detail that they can hold, and is one step wide for what is finer.
    """
    fine = -np.expm1(-((frequency * step / np.pi) ** 6)) if width < step else 0
    return np.exp(-(frequency**2) * (width**2 + fine * (step**2 - width**2)) / 4)


@lru_cache(2)
def _plan(model: Model, shape: tuple[int, ...], angles: int, depth: float) -> list[_Lattice]:
    """Bands that reach far have few frequencies, and get periods of their own."""
    operator, width, step = model.operator, max(model.source_width, 1.0), 2 * np.pi / angles
    m = orders(math.ceil(2 * math.sqrt(depth + 1) / max(model.source_angle, step)))
    blobs = Blobs(np.zeros((1, 2)), _blur(m, model.source_angle, step)[None], width)
    whole = operator.reach(depth) + math.sqrt(depth) * width
    every = list(bands(operator, blobs, depth))
    far = [] if whole < max(shape) / 2 else [b for b in every[1:] if b.reach > max(shape) / 2]

    def rest(k: np.ndarray) -> np.ndarray:
        gain = _blur(k, model.source_width, 1.0)
        for band in far:
            gain[k < band.top] -= band.gain(k[k < band.top])
        return gain

    reach = every[-len(far) - 1].reach if far else whole
    divide = partial(_divide, operator, blobs.profile(), shape, angles, depth)
    return [divide(every[0].top, rest, reach), *(divide(b.top, b.gain, b.reach) for b in far)]


def _divide(
    operator: Operator,
    profile: np.ndarray,
    shape: tuple[int, ...],
    angles: int,
    depth: float,
    top: float,
    gain: Callable[[np.ndarray], np.ndarray],
    reach: float,
) -> _Lattice:
    """The frequencies up to `top` of a period that leaves `reach` px empty, in rings."""
    real, complex_ = (np.float32, np.complex64) if depth < _SINGLE else (np.float64, np.complex128)
    period = tuple(size + math.ceil(reach) for size in shape)
    counts = [math.ceil(top * size / (2 * np.pi)) for size in period]
    if few := top < np.pi / 2 and max(counts) < _FEW:
        ky = 2 * np.pi / period[0] * orders(counts[0])
        kx = 2 * np.pi / period[1] * np.arange(counts[1] + 1)
    else:
        _require_memory(math.prod(period) * (3.0 * angles + 12) * real().itemsize, reach)
        period = tuple(fft.next_fast_len(size, real=True) for size in period)
        ky, kx = 2 * np.pi * fft.fftfreq(period[0]), 2 * np.pi * fft.rfftfreq(period[1])
    repeats = 2 * np.pi * orders(math.floor((top + np.pi) / (2 * np.pi)))
    edges = top * np.linspace(0, 1, _RINGS + 1)
    blurs = []
    for probes in np.linspace(edges[:-1], edges[1:], 4, axis=1)[:, 1:]:
        headroom = depth + np.log(np.maximum(abs(gain(probes)), math.exp(1 - depth)))
        m = np.abs(orders(max(highest_order(operator, probes, headroom, profile, reach), 2)))
        blurs.append(np.pad(profile, (0, len(m)))[m].astype(real))
    rings = []
    for up, right in product(repeats, repeats):
        y, x = (ky + up).astype(real), (kx + right).astype(real)
        if math.hypot(abs(y).min(), abs(x).min()) >= top:
            continue
        radius = np.sqrt(y[:, None] ** 2 + x**2).ravel()
        number = np.minimum(radius * real(_RINGS / top), _RINGS).astype(np.uint8)
        k = (x + complex_(1j) * y[:, None]).ravel()
        for ring, blur in enumerate(blurs):
            if len(at := np.flatnonzero(number == ring)):
                rings.append(
                    _Ring(at.astype(np.uint32), k[at], gain(radius[at]).astype(real), blur)
                )
    return _Lattice(period, (ky, kx) if few else None, rings)


def _require_memory(needed: float, reach: float) -> None:
    if needed > (free := available_memory()):
        raise LimitError(
            f"the score and the {reach:,.0f} px that the model carries it need {needed / 1e9:.3g} "
            f"GB, and {free / 1e9:.3g} GB are free; raise decay, or cut the score into tiles"
        )

"""Q for any image b, in the Gaussian-Fourier basis: Gaussians on a lattice times exp(i m θ)."""

import math

import numpy as np
from scipy import fft

from rototrans.completion.links import angular_blur
from rototrans.completion.modes import Propagator
from rototrans.completion.prior import Prior
from rototrans.completion.spots import Spots
from rototrans.runtime.errors import LimitError
from rototrans.spectral.bands import Blobs, bands
from rototrans.spectral.evolution import Evolution
from rototrans.spectral.harmonics import orders, resolve

MAX_LATTICE = 500_000  # nodes, with the padding
DEPTH = 8.5


def blurred_nodes(b: np.ndarray, prior: Prior) -> Spots:
    """The nodes on which b[x, y], blurred by the model's source, has weight."""
    width = prior.model.source_width
    step, padding = _layout(prior)
    counts = [math.ceil((size + 6 * width) / step) for size in b.shape]
    if (total := math.prod(count + padding for count in counts)) > MAX_LATTICE:
        raise LimitError(
            f"the lattice would have {total:,} nodes, over the limit of {MAX_LATTICE:,}; "
            "raise the model's source_width or decay, or give no model"
        )
    x, y = (step * np.arange(count) - 3 * width for count in counts)
    from_x, from_y = (
        np.exp(-(((nodes[:, None] - np.arange(size)) / width) ** 2)) * step / (np.pi**0.5 * width)
        for nodes, size in zip((x, y), b.shape, strict=True)
    )
    mass = from_x @ b @ from_y.T
    i, j = np.nonzero(mass > 1e-6 * mass.max())
    return Spots(np.column_stack([x[i], y[j]]), mass[i, j])


def _layout(prior: Prior) -> tuple[float, int]:
    """The spacing that makes the basis shiftable, and the empty nodes that stop wrapping round."""
    step = 0.75 * prior.model.source_width
    return step, math.ceil(prior.reach(6) / step)


def lattice_propagator(xy: np.ndarray, prior: Prior) -> Propagator:
    """P between some of the `blurred_nodes`, by FFT in single precision."""
    model, width, blur = prior.model, prior.model.source_width, angular_blur(prior.model)
    step, padding = _layout(prior)
    i, j = np.rint((xy - xy.min(axis=0)) / step).astype(int).T
    blobs = Blobs(np.zeros((1, 2)), blur[np.abs(orders(len(blur) - 1))][None], 2**0.5 * width)
    parts = list(bands(model.operator, blobs, DEPTH, prior.cutoff))
    top, highest = parts[0].top, max(len(blur) - 1, *(band.highest for band in parts))
    evolve = Evolution(model.operator, prior.cutoff, top, highest, DEPTH)
    shape = [fft.next_fast_len(int(index.max()) + padding) for index in (i, j)]
    kx, ky = (2 * np.pi * fft.fftfreq(count, step) for count in shape)
    p, q = np.nonzero((np.hypot(kx[:, None], ky) < top) & (kx[:, None] >= 0))
    by_radius = np.argsort(np.hypot(kx[p], ky[q]))  # the order in which `evolve` works
    p, q = p[by_radius], q[by_radius]
    k = (kx[p] + 1j * ky[q]).astype(np.complex64)
    gain = (np.exp(-((np.abs(k) * width) ** 2) / 2) / step**2 * blur[:, None]).astype(np.float32)
    # The functions are real, so harmonic -m at k is the conjugate of harmonic m at -k.
    plus, minus = highest + np.arange(len(blur)), highest - np.arange(len(blur))

    def propagator(harmonics: np.ndarray) -> np.ndarray:
        planes = np.zeros((len(blur), *shape), k.dtype)
        size = np.abs(harmonics).max()
        planes[:, i, j] = harmonics.T / size
        planes = fft.fft2(planes, overwrite_x=True)
        values = np.zeros((2 * highest + 1, len(k)), k.dtype)
        values[plus], values[minus] = planes[:, p, q] * gain, planes[:, -p, -q].conj() * gain
        values = evolve(k, resolve(model.operator, k, values))[0]
        planes[:] = 0
        planes[:, p, q], planes[:, -p, -q] = values[plus], values[minus].conj()
        arrived = np.ascontiguousarray(fft.ifft2(planes, overwrite_x=True)[:, i, j].T) * (
            size * blur
        )
        arrived[:, 0] = arrived[:, 0].real
        return arrived

    return propagator

"""The propagator between spots. A link's matrix depends on its length alone, in its own frame."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import expm
from scipy.spatial import KDTree
from scipy.special import roots_legendre

from rototrans.completion.prior import Prior
from rototrans.model.parameters import Model
from rototrans.runtime.errors import LimitError
from rototrans.runtime.jit import kernel
from rototrans.spectral.bands import Band, Blobs, bands
from rototrans.spectral.harmonics import orders, real_blocks

MAX_LINKS = (300_000, 150)  # for any input, or else for each spot
MAX_ORDER = 64
DEPTH = 11.0
FAINT = 3e-4  # links weaker than this share of the strongest are left out


def angular_blur(model: Model) -> np.ndarray:
    """The source's factor on the harmonics 0, 1, ... that matter in a link, which has two ends."""
    m = np.arange(min(math.ceil(math.sqrt(2 * DEPTH) / model.source_angle), MAX_ORDER) + 1)
    return np.exp(-((m * max(model.source_angle, math.sqrt(2 * DEPTH) / MAX_ORDER)) ** 2) / 4)


@lru_cache(maxsize=4)
def link_table(prior: Prior, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """Lengths r up to `longest`, and matrices[r, parity, m, n] from (0, 0) to (r, 0).

    Parity 0 maps the real parts of the harmonics, and 1 the imaginary parts. Both ends are blurred
    by the model's source.
    """
    model, blur = prior.model, angular_blur(prior.model)
    m = np.arange(len(blur))
    blobs = Blobs(np.zeros((1, 2)), blur[np.abs(orders(m[-1]))][None], 2**0.5 * model.source_width)
    parts = list(bands(model.operator, blobs, DEPTH, prior.cutoff))
    # Nodes crowd round the front of the shortest paths, which is as sharp as the source.
    front = model.speed * prior.cutoff
    span = np.arcsinh(
        (np.array([0, min(longest, 0.99 * parts[-1].reach)]) - front) / blobs.width / 3
    )
    nodes = np.linspace(span[0], span[1], max(math.ceil(np.ptp(span) * 24), 2))
    lengths = np.maximum(front + 3 * blobs.width * np.sinh(nodes), 0)
    table = np.zeros((len(lengths), 2, len(m), len(m)))
    for band in parts:
        near = lengths < band.reach
        table[near] += _hankel(
            prior, replace(band, highest=max(band.highest, m[-1])), lengths[near]
        )
    return lengths, table * blur * blur[:, None]


def _hankel(prior: Prior, band: Band, lengths: np.ndarray) -> np.ndarray:
    """K[m, n](r) = ∫ i^(m-n) J[m-n](k r) P[m, n](k) k dk / 2π, over one band."""
    size = len(angular_blur(prior.model))
    nodes, weights = roots_legendre(int(0.3 * band.top * (band.reach + lengths[-1])) + 16)
    k = band.top * (nodes + 1) / 2
    weights = weights * band.top / 2 * band.gain(k) * k / (2 * np.pi)
    spectra = np.empty((len(k), 2, size, size))
    for start in range(0, len(k), 32):
        blocks = real_blocks(prior.model.operator, k[start : start + 32], band.highest)
        long = np.linalg.solve(blocks, expm(-prior.cutoff * blocks)[..., :size])
        spectra[start : start + 32] = long[..., :size, :]
    spectra[:, 1, 0, 0] = 0
    even, odd = (spectra * weights[:, None, None, None] / 2).transpose(1, 2, 3, 0)

    # J[l](x) are the Fourier coefficients of exp(i x sin φ): far quicker than one call for each.
    x = np.arange(0, k[-1] * lengths[-1] + 1, 0.2)
    count = 2 ** math.ceil(math.log2(x[-1] + 4 * size + 30))
    phases = np.outer(x, np.sin(2 * np.pi * np.arange(count) / count))
    samples = np.fft.rfft(np.cos(phases) + np.sin(phases))[:, : 2 * size - 1] / count
    bessel = CubicSpline(x, (samples.real - samples.imag).T, axis=1)(np.outer(k, lengths)).copy()

    same, opposite = np.empty((2, size, size, len(lengths)))
    m, n = np.indices((size, size))
    for order, values in enumerate(bessel):
        diagonal, across = abs(m - n) == order, m + n == order
        same[diagonal] = (even[diagonal] + odd[diagonal]) @ values
        opposite[across] = (even[across] - odd[across]) @ values
    same *= ((-1.0) ** np.maximum(n - m, 0))[..., None]
    opposite *= ((-1.0) ** n)[..., None]
    return np.stack([same + opposite, same - opposite]).transpose(3, 0, 1, 2)


class Links(NamedTuple):
    """Pairs of spots, by length: each one's ends, exp(i heading), and place in the table."""

    ends: np.ndarray
    direction: np.ndarray
    place: np.ndarray
    table: np.ndarray  # [r, parity, n, m]
    sizes: np.ndarray  # how many harmonics matter at each r


def link_spots(xy: np.ndarray, prior: Prior) -> Links:
    """Every pair of distinct spots near enough to matter: no spot supports itself."""
    tree = KDTree(xy)
    extent = 2.02 * np.hypot(*(xy - xy.mean(axis=0)).T).max()
    longest = min(extent, 4 * prior.reach(DEPTH))
    lengths, table = link_table(prior, longest)
    table = table.copy()
    strength = np.abs(table[:, 0, 0, 0])
    last = min(np.flatnonzero(strength > FAINT * strength.max())[-1] + 1, len(lengths) - 1)
    table[last] = 0  # so that a link fades out, and rounding cannot switch it on or off
    _refuse_crowds(tree, lengths[last])
    ends = tree.query_pairs(lengths[last], output_type="ndarray")
    offsets = (xy[ends[:, 1]] - xy[ends[:, 0]]) @ [1, 1j]
    order = np.argsort(np.abs(offsets))
    ends, offsets = ends[order], offsets[order]
    place = np.interp(np.abs(offsets), lengths, np.arange(len(lengths))).clip(max=last - 1e-9)
    size = np.abs(table).max(axis=1)
    alive = np.maximum(size.max(axis=1), size.max(axis=2)) > 1e-5 * strength[:, None]
    sizes = np.where(alive, np.arange(alive.shape[1]) + 1, 1).max(axis=1)
    return Links(ends, offsets / np.abs(offsets), place, table.mT.copy(), sizes)


def _refuse_crowds(tree: KDTree, reach: float) -> None:
    count = (tree.count_neighbors(tree, reach) - tree.n) // 2
    if count > (limit := max(MAX_LINKS[0], MAX_LINKS[1] * tree.n)):
        probes = tree.data[:: tree.n // 200 + 1]
        crowds = tree.query_ball_point(probes, reach, return_length=True)
        x, y = probes[crowds.argmax()]
        raise LimitError(
            f"{crowds.max():,} spots crowd within one link ({reach:.3g}) of ({x:.4g}, {y:.4g}), "
            f"which makes {count:,} links, over the limit of {limit:,}; merge them with "
            "resolution, or raise decay"
        )


@kernel(fastmath=True)
def propagate(links: Links, harmonics: np.ndarray) -> np.ndarray:
    """What arrives at each spot when the spots emit harmonics[spot, m ≥ 0] of real functions."""
    arrived = np.zeros_like(harmonics)
    turn = np.ones(harmonics.shape[1], np.complex128)
    sums = np.empty((4, harmonics.shape[1]))
    for link in range(len(links.place)):
        i, j, row = links.ends[link, 0], links.ends[link, 1], int(links.place[link])
        share, size = links.place[link] - row, links.sizes[row]
        for m in range(1, size):
            turn[m] = turn[m - 1] * links.direction[link]
        sums[:] = 0
        for n in range(size):
            out, back = harmonics[i, n] * turn[n], harmonics[j, n] * turn[n] * (1 - 2 * (n & 1))
            for m in range(size):
                even = links.table[row, 0, n, m]
                even += share * (links.table[row + 1, 0, n, m] - even)
                odd = links.table[row, 1, n, m]
                odd += share * (links.table[row + 1, 1, n, m] - odd)
                sums[0, m] += even * out.real
                sums[1, m] += odd * out.imag
                sums[2, m] += even * back.real
                sums[3, m] += odd * back.imag
        for m in range(size):
            undo = turn[m].conjugate()
            arrived[j, m] += complex(sums[0, m], sums[1, m]) * undo
            arrived[i, m] += complex(sums[2, m], sums[3, m]) * undo * (1 - 2 * (m & 1))
    return arrived

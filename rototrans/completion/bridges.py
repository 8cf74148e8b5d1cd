"""The field along given links: for each, the completion field from its start to its end.

The Green's function is solved once in units of a link, and then moved, turned and scaled.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from rototrans.completion.turns import link_walk
from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.jit import kernel
from rototrans.spectral.green import spectral_field

WIDTH = 0.12  # of a link: the narrowest source
_ANGLES = 96
_FAINT = 3e-3  # of the likeliest link: below it the product of two fields is lost in their errors


def add_bridges(
    field: np.ndarray,
    grid: Grid,
    links: np.ndarray,
    flows: np.ndarray,
    model: Model,
    blur: float,
    per_link: bool = False,
) -> None:
    """Add to field[x, y, theta] the density of `flows` contours along links[link, end, (x, y, θ)].

    Sources are at least `blur` wide. `per_link` says that the model is in units of each link. A
    link that the model all but rules out is drawn with twice the sigma, as often as it takes.
    """
    lengths = np.hypot(*(links[:, 1, :2] - links[:, 0, :2]).T)
    widenings = np.ceil(np.log2(blur / WIDTH / lengths).clip(0, 2) * 2 - 1e-6) / 2
    octaves = np.round(np.log2(lengths)) * (not per_link)
    for widening, octave in np.unique(np.column_stack([widenings, octaves]), axis=0):
        left = np.flatnonzero((widenings == widening) & (octaves == octave))
        walk = link_walk(model, 2**octave)
        walk = replace(
            walk, source_width=WIDTH * 2**widening, source_angle=max(walk.source_angle, 0.25)
        )
        while len(left):
            green, step, likeliest = _green(walk)
            masses = np.array([_mass(green, step, walk, link) for link in links[left]])
            sound = masses > _FAINT * likeliest * (walk.diffusion < 2)
            for link, mass in zip(left[sound], masses[sound], strict=True):
                gain = flows[link] / (mass * lengths[link] * (model.speed or 1))
                _add(field, *grid.axes, green, step, _radius(walk), links[link], gain)
            left = left[~sound & (walk.diffusion < 2)]
            walk = replace(walk, sigma=2 * walk.sigma)


def _radius(walk: Model) -> float:
    """Of the disc round a link's middle that holds its field."""
    return 0.75 + 2 * walk.source_width


@lru_cache(maxsize=16)
def _green(walk: Model) -> tuple[np.ndarray, float, float]:
    """The forward field [x, y, theta from 0] round a source, its step, and an arc's mass."""
    step = walk.source_width / 4
    grid = Grid.centred(_radius(walk) + 0.5 + 3 * step, _ANGLES, step)
    values = spectral_field(walk, grid, np.array([[0.0, 0, 0, 1]]), 1e-3)[0]
    values = np.roll(np.maximum(values, 0), -((_ANGLES - 1) // 2), axis=2)
    green = np.pad(values, ((0, 0), (0, 0), (0, 1)), "wrap").astype(np.float32)
    half = walk.curvature / (2 * walk.speed or math.inf)
    return green, step, _mass(green, step, walk, np.array([[0, 0, -half], [1, 0, half]]))


def _mass(green: np.ndarray, step: float, walk: Model, link: np.ndarray) -> float:
    """The integral of a link's product of fields, in its own units and its own frame."""
    heading = math.atan2(link[1, 1] - link[0, 1], link[1, 0] - link[0, 0])
    ends = np.array([[-0.5, 0, link[0, 2] - heading], [0.5, 0, link[1, 2] - heading]])
    across, theta = _lattice(walk.source_width, _radius(walk))
    product = np.zeros((len(across), len(across), len(theta)), np.float32)
    _add(product, across, across, theta, green, step, _radius(walk), ends, 1.0)
    return float(product.sum()) * walk.source_width**2 * theta[1]


@lru_cache
def _lattice(step: float, radius: float) -> tuple[np.ndarray, np.ndarray]:
    count = int(radius / step)
    return (np.arange(-count, count) + 0.5) * step, np.arange(32) * np.pi / 16


@kernel(fastmath=True, inline="always")
def _sample(green: np.ndarray, u: float, v: float, w: float) -> float:
    i, j, k = int(u), int(v), int(w)
    p, q, r, total = u - i, v - j, w - k, 0.0
    for a in range(2):
        for b in range(2):
            value = (1 - r) * green[i + a, j + b, k] + r * green[i + a, j + b, k + 1]
            total += (p if a else 1 - p) * (q if b else 1 - q) * value
    return total


@kernel(fastmath=True)
def _add(
    field: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    theta: np.ndarray,
    green: np.ndarray,
    step: float,
    radius: float,
    link: np.ndarray,
    gain: float,
) -> None:
    """Add `gain` × forward field × backward field. The latter is the former at (-x, y, -θ)."""
    start, end = complex(link[0, 0], link[0, 1]), complex(link[1, 0], link[1, 1])
    middle, length, centre = (start + end) / 2, abs(end - start), (len(green) - 1) / 2
    into_start = complex(math.cos(link[0, 2]), -math.sin(link[0, 2])) / (length * step)
    into_end = complex(math.cos(link[1, 2]), -math.sin(link[1, 2])) / (length * step)
    turned = np.empty((2, len(theta)))
    for k in range(len(theta)):
        turned[0, k] = (theta[k] - link[0, 2]) / (2 * math.pi) % 1 * (_ANGLES - 1e-6)
        turned[1, k] = (link[1, 2] - theta[k]) / (2 * math.pi) % 1 * (_ANGLES - 1e-6)
    for i in range(len(x)):
        if abs(x[i] - middle.real) < radius * length:
            for j in range(len(y)):
                z = complex(x[i], y[j]) - middle
                rim = (z.real**2 + z.imag**2) / (radius * length) ** 2
                if rim < 1:
                    ahead, behind = (z + middle - start) * into_start, (z + middle - end) * into_end
                    fade = gain * (1 - rim**4) ** 2
                    for k in range(len(theta)):
                        field[i, j, k] += (
                            fade
                            * _sample(green, centre + ahead.real, centre + ahead.imag, turned[0, k])
                            * _sample(
                                green, centre - behind.real, centre + behind.imag, turned[1, k]
                            )
                        )

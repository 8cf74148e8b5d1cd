"""Scenes whose sigma is known: Mumford's random walk, as edge lists and as images.

    dx = cos θ ds,  dy = sin θ ds,  dθ = sigma dW

Walks start anywhere in any direction, have exponential lengths, and wrap round the scene's borders,
so that every part of the scene has the same statistics.
"""

import math

import numpy as np
from scipy import fft

from rototrans.histogram.edges import Edges
from rototrans.model.group import wrap_angle
from rototrans.runtime.errors import LimitError, require_choice, require_count, require_positive

MAX_SCENE_PIXELS = 50_000_000
MAX_SCENE_EDGES = 5_000_000
STYLES = ("step", "line")
_SUBSTEPS = 4  # for each px of a walk

Seed = int | np.random.Generator | None


def simulate_edges(
    sigma: float,
    mean_length: float = 50.0,
    *,
    shape: tuple[int, int] = (512, 512),
    density: float = 0.02,
    clutter: float = 0.0,
    rng: Seed = None,
) -> Edges:
    """One scene of random walks, with an edge at a real-valued position for each px of a walk.

    Args:
        sigma: In rad/√px.
        mean_length: In px; the model's decay is its inverse.
        shape: (height, width), in px.
        density: Expected length of contour for each px² of the scene.
        clutter: Expected number of independent random edges for each edge on a contour.
    """
    rng = np.random.default_rng(rng)
    walks, _ = _walks(sigma, mean_length, shape, density, clutter, rng)
    stray = _scatter(rng.poisson(clutter * density * math.prod(shape)), shape, rng)
    x, y, theta = np.hstack([walks[:, ::_SUBSTEPS], stray])
    return Edges(x, y, wrap_angle(theta), shape)


def simulate_image(
    sigma: float,
    mean_length: float = 50.0,
    *,
    shape: tuple[int, int] = (512, 512),
    density: float = 0.03,
    clutter: float = 0.0,
    noise: float = 0.02,
    style: str = STYLES[0],
    fade: float = 4.0,
    rng: Seed = None,
) -> np.ndarray:
    """A grey image of random walks of contrast about 1, around the level 0.

    The arguments are those of `simulate_edges`, and:

    Args:
        clutter: Expected number of spots for each 10 px of contour.
        noise: Standard deviation of each pixel's noise.
        style: "step" makes each walk a step in brightness that fades to both sides, bright on its
            right. "line" draws it as a thin bright line, which has an edge on each side.
        fade: The distance over which a step fades, in px. A wide one tilts the edges near it.
    """
    require_choice("style", style, STYLES)
    require_positive("fade", fade)
    require_positive("noise", noise, or_zero=True)
    rng = np.random.default_rng(rng)
    (x, y, theta), step = _walks(sigma, mean_length, shape, density, clutter, rng)
    ky, kx = 2 * np.pi * fft.fftfreq(shape[0])[:, None], 2 * np.pi * fft.rfftfreq(shape[1])
    square = kx**2 + ky**2
    if style == "line":
        spectrum = 2 * step * _splat(x, y, np.ones(len(x)), shape)
    else:  # the image whose gradient is the walks' normals, screened beyond `fade`
        normal = _splat(x, y, np.sin(theta), shape), _splat(x, y, -np.cos(theta), shape)
        spectrum = -1j * step * (kx * normal[0] + ky * normal[1]) / (square + fade**-2)
    x, y, _ = _scatter(rng.poisson(clutter * density * math.prod(shape) / 10), shape, rng)
    spectrum += 8 * np.exp(-square / 2) * _splat(x, y, rng.choice([-1.0, 1.0], len(x)), shape)
    image = fft.irfft2(spectrum * np.exp(-square / 8), shape)  # optics: a blur of 0.5 px
    return image[::-1] + noise * rng.standard_normal(shape)


def _walks(
    sigma: float,
    mean_length: float,
    shape: tuple[int, int],
    density: float,
    clutter: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Rows x, y and theta of all the walks, end to end, and the length of a step."""
    require_positive("sigma", sigma)
    require_positive("mean_length", mean_length)
    require_positive("density", density, or_zero=True)
    require_positive("clutter", clutter, or_zero=True)
    height, width = (require_count("each side of shape", side) for side in shape)
    if (area := height * width) > MAX_SCENE_PIXELS or (
        area * density * (1 + clutter) > MAX_SCENE_EDGES
    ):
        raise LimitError(
            f"a scene is limited to {MAX_SCENE_PIXELS:,} px and {MAX_SCENE_EDGES:,} edges; "
            "simulate several smaller ones"
        )
    step = 1 / _SUBSTEPS
    count = rng.poisson(density * area) * _SUBSTEPS
    # One long walk, cut at random; each piece is then moved to a random place and direction.
    cuts = rng.random(count) < -math.expm1(-step / mean_length)
    piece = np.cumsum(cuts)
    x, y, turn = _scatter(int(cuts.sum()) + 1, shape, rng)[:, piece]
    theta = turn + np.cumsum(rng.normal(0, sigma * math.sqrt(step), count))
    heading = np.exp(1j * theta)
    path = step * (np.cumsum(heading) - heading / 2)  # the trapezoidal rule
    return np.stack([(x + path.real) % width, (y + path.imag) % height, theta]), step


def _scatter(count: int, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Rows x, y and theta of independent uniform edges."""
    return rng.random((3, count)) * np.array([[shape[1]], [shape[0]], [2 * np.pi]])


def _splat(x: np.ndarray, y: np.ndarray, mass: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The spectrum of masses shared bilinearly among the pixels around them; rows go up."""
    (column, right), (row, up) = np.divmod(x - 0.5, 1), np.divmod(y - 0.5, 1)
    image = np.zeros(shape)
    for i, along in enumerate((1 - right, right)):
        for j, across in enumerate((1 - up, up)):
            pixels = ((row + j) % shape[0]).astype(int), ((column + i) % shape[1]).astype(int)
            np.add.at(image, pixels, mass * along * across)
    return fft.rfft2(image)
